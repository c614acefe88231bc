name: babeld-reroute
description: How long babeld takes to route round a cut link, by its hello interval.
nodes: [a, b, c, d, e]
# From a to c it is two hops through b, and three the other way.
topology: {ring: [a, b, c, d, e]}
routing: {type: babeld, hello: $hello}
measure:
  - type: timeline
    from: a
    to: c
    duration: 20s
    events:
      - {at: 8s, cut: [b, c]}
sweep:
  hello: [250ms, 500ms, 1s]
repeat: 5
seed: 1
