# yaml-language-server: $schema=../docs/experiment.schema.json
name: cashnet-four-laptops
description: >-
  The testbed of Weyland, Braun, Staub and Latze, "Linux Implementation and Evaluation of a
  Cooperation Mechanism for Hybrid Wireless Networks": three laptops and a gateway on 802.11g,
  routed by AODV. The gateway has an Ethernet link to the backbone.
nodes:
  a: {emulate: cashnet-a}
  b: {emulate: cashnet-b}
  c: {emulate: cashnet-c}
  gateway: {emulate: cashnet-gateway}
  backbone: {}
topology: {chain: [a, b, c, gateway]}
backbone: {gateway: gateway, host: backbone, rate: 100Mbit/s}
# Among the paper's 2,000 pings, the one that waited for a route does not show. Among 20 it would.
routing: {type: aodv, warm: true, route_timeout: 30s}
medium: {type: 802.11g}
protocol: $protocol
measure:
  # Twenty pings hold a whole number of ACKs at PCAT 1, 5, 10 and 20.
  - {type: rtt, from: a, to: gateway, size: 56, count: 20, interval: 410ms}
  - {type: rtt, from: b, to: gateway, size: 56, count: 2, interval: 300ms}
  - {type: rtt, from: c, to: gateway, size: 56, count: 2, interval: 300ms}
sweep:
  protocol:
    - {type: plain}
    - {type: pass}
    - &full {type: cashnet, signature: rsa-1024, hash: md5, gateway: gateway, sign_acks: true, ack_every: 1}
    - {<<: *full, sign_acks: false}
    - {<<: *full, ack_every: 5}
    - {<<: *full, ack_every: 10}
    - {<<: *full, ack_every: 15}
    - {<<: *full, ack_every: 20}
repeat: 3
seed: 2006
