# What `scripts/test-debian-13 --short` runs: each program that the lab takes from the system.
name: debian-13
nodes: [a, b, c, d]
topology: {chain: [a, b, c, d]}
protocol: $protocol
sweep: {protocol: [plain, scp]}
measure:
  - {type: rtt, from: a, to: d, count: 20, interval: 20ms}
  - {type: tcp, from: a, to: d, duration: 1s, tool: iperf3}
  - {type: udp, from: a, to: d, duration: 1s, rate: 200kbit/s, tool: iperf3}
expect:
  - {figure: loss, below: 1%}
  - {figure: throughput_bps, above: 100000}
