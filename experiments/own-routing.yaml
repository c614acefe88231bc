name: own-routing
description: A routing daemon of one's own, while a node moves along a chain.
nodes: [a, b, c, m]
topology: {links: [[a, b], [b, c], [a, m]]}
files: [programs/distance_vector.py]
routing: {type: program, run: [python3, programs/distance_vector.py], port: 7000}
measure:
  - type: timeline
    from: a
    to: m
    duration: 8s
    events:
      - {at: 2s, move: m, to: b}
      - {at: 5s, move: m, to: c}
