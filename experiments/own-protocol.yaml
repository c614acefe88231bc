name: own-protocol
description: A protocol of one's own, against a relay that tampers with a fifth of the packets.
nodes: [a, b, c, d]
topology: {chain: [a, b, c, d]}
files: [programs/hop_chain.py]
protocol: $protocol
misbehave: {b: {tamper: 20%}}
measure:
  - {type: rtt, from: a, to: d, count: 100, interval: 10ms, timeout: 200ms}
sweep:
  protocol:
    - pass
    - {type: program, run: [python3, programs/hop_chain.py], trailer: 32}
seed: 1
