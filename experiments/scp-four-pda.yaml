# yaml-language-server: $schema=../docs/experiment.schema.json
name: scp-four-pda
description: >-
  The demonstrator of Westhoff, Lamparter, Paar and Weimerskirch, "On Digital Signatures in Ad Hoc
  Networks": four Zaurus PDAs in a chain on one 802.11b channel.
nodes:
  a: {emulate: zaurus-sl5500}
  b: {emulate: zaurus-sl5500}
  c: {emulate: zaurus-sl5500}
  d: {emulate: zaurus-sl5500}
topology: {chain: [a, b, c, d]}
# Linux 2.4 kept at most 128 KiB of a connection under way, which never fills a queue of 100 frames.
# Today's TCP keeps more, so it takes a longer queue to lose as few.
medium: {type: 802.11b, queue: 1000}
protocol: $protocol
measure:
  - {type: rtt, from: a, to: d, size: 64, count: 20, interval: 150ms}
  - {type: rtt, from: a, to: d, size: 128, count: 20, interval: 150ms}
  - {type: rtt, from: a, to: d, size: 256, count: 20, interval: 150ms}
  - {type: rtt, from: a, to: d, size: 512, count: 20, interval: 150ms}
  - {type: rtt, from: a, to: d, size: 1024, count: 20, interval: 150ms}
  # The paper's PDAs ran Linux 2.4, whose TCP is Reno. CUBIC came with Linux 2.6.
  - {type: http, from: a, to: d, size: 500kB, congestion: reno}
sweep:
  protocol:
    - {type: plain}
    - {type: scp, signature: ecdsa-sect163k1, verify_at: relays, sign_every: 1}
    - {type: scp, signature: ecdsa-sect163k1, verify_at: relays, sign_every: 2}
repeat: 3
seed: 2004
