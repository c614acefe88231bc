# yaml-language-server: $schema=../docs/experiment.schema.json
name: moving-routing
description: AODV, Babel and OSPF on 30 moving nodes, at three speeds.
nodes: 30
topology: {range: 250}
mobility: {model: random-waypoint, area: [900, 900], speed: $speed}
medium: {type: 802.11g}
routing: {type: $routing, hello: 1s}
measure:
  - {type: rtt, pairs: {count: 10}, alongside: true, count: 120, interval: 250ms, size: 512}
sweep:
  routing: [aodv, babeld, ospf]
  speed: [1, 5, 20]                     # metres a second
repeat: 3
seed: 1
