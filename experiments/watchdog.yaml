name: watchdog
description: Delivery past a relay that drops half of the packets, without and with a watchdog.
# The short way from a to d leads through m.
nodes: [a, b, m, d, x, y, z]
topology: {ring: [a, b, m, d, x, y, z]}
medium: {type: 802.11g, reach: neighbours, overhear: true}
files: [programs/watchdog.py]
protocol: $protocol
misbehave: {m: {drop: 50%}}
measure:
  - {type: rtt, from: a, to: d, count: 250, interval: 20ms, timeout: 500ms}
sweep:
  protocol:
    - pass
    - {type: program, run: [python3, programs/watchdog.py], trailer: 8, events: [start, overhear]}
repeat: 3
seed: 1
