name: cubic-and-bbr
description: CUBIC and BBR over one to four hops of 802.11g, and the delay that each causes.
nodes: [a, b, c, d, e]
topology: {chain: [a, b, c, d, e]}
medium: {type: 802.11g}
measure:
  - {type: tcp, name: upload, from: a, to: $to, congestion: $tcp, duration: 8s}
  # Its 50 probes end before the upload does.
  - {type: rtt, name: ping, from: a, to: $to, interval: 100ms, alongside: true, delay: 2s}
sweep:
  tcp: {CUBIC: cubic, BBR: bbr}    # a name for each value, for legends and tables
  to: [b, c, d, e]
repeat: 3
seed: 1
plots:
  - {name: cubic-and-bbr, y: [throughput_bps, rtt_ms.median], x: hops, series: tcp}
