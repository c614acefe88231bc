name: signatures-by-hops
description: What Ed25519 and ML-DSA-44 add to a round trip over one to six hops of 802.11g.
nodes: [a, b, c, d, e, f, g]
topology: {chain: [a, b, c, d, e, f, g]}
medium: {type: 802.11g}
protocol: $protocol
measure:
  - {type: rtt, from: a, to: $to, size: 64, count: 25, interval: 40ms}
sweep:
  protocol:
    - pass
    - {type: scp, signature: ed25519}
    - {type: scp, signature: ml-dsa-44}
  to: [b, c, d, e, f, g]
repeat: 5
seed: 1
