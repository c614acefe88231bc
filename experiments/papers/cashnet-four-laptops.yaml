paper: Weyland, Braun, Staub and Latze, "Linux Implementation and Evaluation of a Cooperation
  Mechanism for Hybrid Wireless Networks"
notes:
  - Routes are AODV's, found before the pings begin. As in the paper, the pings end at the gateway.
forms:
  short:
    repeat: 1
    measure: {}
    without: [{from: c}]
  full:
    repeat: 1
    measure: {rtt: {count: 2000, interval: 1s}}
figures:
  - &plain {title: "RTT from A, plain", reference: 2, test: below,
      figure: rtt_ms.mean, measure: {from: a}, where: {protocol: plain}}
  - {<<: *plain, title: "RTT from A, pass less plain", reference: 1.5, test: none, calibrated: true,
      where: {protocol: pass}, minus: {protocol: plain}, note: The paper says 1 to 2 ms.}

  - &rtt
    title: RTT from A, partial
    reference: 239
    figure: breakdown.to_radio_ms
    measure: {from: a}
    where: &partial {protocol: {sign_acks: false}}
    note: Until the reply reaches the source's radio. The paper's processing times add up to 398 ms,
      and to its 358 only without A's handling of the reply, so we infer that ping stamped the reply
      on arrival. That choice rests on the 358. rtt_ms has what an application sees.
  - {<<: *rtt, title: "RTT from A, full", reference: 358, calibrated: true,
      where: &full {protocol: {sign_acks: true, ack_every: 1}}}
  - {<<: *rtt, title: "RTT from A, PCAT 5", reference: 260, where: &pcat5 {protocol: {ack_every: 5}}}
  - {<<: *rtt, title: "RTT from A, PCAT 20", reference: 246, where: {protocol: {ack_every: 20}}}
  - {<<: *rtt, title: "RTT from B, full less partial", reference: 41, test: none,
      measure: {from: b}, where: *full, minus: *partial}
  - {<<: *rtt, title: "RTT from C, full less partial", reference: 0, test: none,
      measure: {from: c}, where: *full, minus: *partial}

  - &stay {title: Outgoing data at A, reference: 36, calibrated: true,
      figure: breakdown.nodes.a.out.total_ms, measure: {from: a}, where: *full}
  - {<<: *stay, title: Outgoing data at the gateway, reference: 50,
      figure: breakdown.nodes.gateway.back.total_ms}
  - &into_a {<<: *stay, title: Incoming data at A, reference: 40,
      figure: breakdown.nodes.a.back.total_ms}
  - &into_gateway {<<: *stay, title: Incoming data at the gateway, reference: 54,
      figure: breakdown.nodes.gateway.out.total_ms}
  - &by_b {<<: *stay, title: Forwarded data at B, reference: 52, figure: breakdown.nodes.b.total_ms}
  - &by_c {<<: *stay, title: Forwarded data at C, reference: 57, figure: breakdown.nodes.c.total_ms}
  - {<<: *into_a, title: "Incoming data at A, PCAT 5", reference: 10, where: *pcat5,
      why_missed: &fifth "The paper's own times at PCAT 1 give 11.2 and 14 ms: two verifications and a
        fifth of a signature."}
  - {<<: *into_gateway, title: "Incoming data at the gateway, PCAT 5", reference: 13, where: *pcat5,
      why_missed: *fifth}
  - {<<: *by_b, title: "Forwarded data at B, PCAT 5", reference: 38, where: *pcat5}
  - {<<: *by_c, title: "Forwarded data at C, PCAT 5", reference: 42, where: *pcat5}
  - {<<: *stay, title: Verifying an ACK, reference: 2,
      figure: nodes.b.timing.incoming_ack.verifying.mean_ms}
