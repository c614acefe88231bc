# yaml-language-server: $schema=../docs/experiment.schema.json
name: ad-hoc-chain
description: A first run for real nodes. Three hops in an ad hoc cell, with and without signatures.
nodes: [a, b, c, d]
topology: {chain: [a, b, c, d]}
radio: {type: ibss, channel: 6}
protocol: $protocol
measure:
  - {type: rtt, from: a, to: d, count: 50, interval: 50ms}
  - {type: tcp, from: a, to: d, duration: 5s}
sweep:
  protocol: [plain, scp]
repeat: 3
