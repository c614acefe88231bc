# yaml-language-server: $schema=../docs/experiment.schema.json
name: walk
description: Twenty nodes walk or cycle. How much less does babeld deliver than routes that are always right?
nodes: 20
topology: {range: 120}
mobility: {model: random-waypoint, area: [400, 400], speed: [1, 10], pause: 2s}
medium: {type: 802.11g}
routing: $routing
measure:
  - {type: rtt, from: n1, to: n2, count: 300, interval: 100ms}
sweep:
  routing: [static, {type: babeld, hello: 1s}]
repeat: 3
seed: 1
