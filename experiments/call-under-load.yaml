name: call-under-load
description: A G.711 call and a ping, while cross traffic fills the channel.
nodes: [a, b, c, d]
topology: {chain: [a, b, c, d]}
medium: {type: 802.11b}
measure:
  - {type: udp, from: b, to: d, rate: $load, size: 1200, duration: 7s}
  - {type: call, from: a, to: d, duration: 5s, alongside: true, delay: 1s}
  - {type: rtt, from: a, to: d, count: 50, interval: 100ms, alongside: true, delay: 1s}
sweep:
  # 3 Mbit/s fills the channel. Much more, and no ping may come back, which fails the trial.
  load: [100kbit/s, 2Mbit/s, 3Mbit/s]
seed: 1
