# yaml-language-server: $schema=../docs/experiment.schema.json
name: cheating-relay
description: What each protocol catches, and whom it pays, when one relay alters, repeats and drops packets.
nodes: [a, b, c, d]
topology: {chain: [a, b, c, d]}
protocol: $protocol
misbehave:
  b: {tamper: 10%, replay: 5%, drop: 5%}
measure:
  - {type: rtt, from: a, to: d, count: 200, interval: 5ms, timeout: 200ms}
sweep:
  protocol:
    - {type: pass}
    - {type: scp, sign_every: 1}
    - {type: scp, sign_every: 2}
    - {type: sprite}
    - {type: cashnet}
seed: 1
