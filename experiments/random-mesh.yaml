name: random-mesh
description: Mostly local traffic in random geometric graphs.
nodes: 20
topology: {random: {radius: 0.35, seed: $graph}}
protocol: scp
measure:
  - type: rtt
    pairs: {count: 10, hops: {1: 50%, 2: 30%, 3: 20%}, seed: $graph}
    alongside: true
    count: 20
    interval: 50ms
sweep:
  graph: [1, 2, 3]
seed: 1
