# yaml-language-server: $schema=../docs/experiment.schema.json
name: scp-chain
description: What signing costs on a three-hop chain, with no signatures, one per packet and one per two.
nodes: [a, b, c, d]
topology: {chain: [a, b, c, d]}
protocol: $protocol
measure:
  - {type: rtt, from: a, to: d, size: $size, count: 50, interval: 20ms}
  - {type: tcp, from: a, to: d, duration: 2s}
sweep:
  protocol:
    - {type: plain}
    - {type: scp, signature: ecdsa-sect163k1, sign_every: 1}
    - {type: scp, signature: ecdsa-sect163k1, sign_every: 2}
  size: [64, 1024]
seed: 1
