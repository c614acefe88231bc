name: three-hops
nodes: [a, b, c, d]
topology: {chain: [a, b, c, d]}
medium: {type: 802.11g}
measure:
  - {type: rtt, from: a, to: d, interval: 20ms}
  - {type: tcp, from: a, to: d}
