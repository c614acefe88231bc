paper: Westhoff, Lamparter, Paar and Weimerskirch, "On Digital Signatures in Ad Hoc Networks"
notes:
  - The paper names neither the curve nor whether the destination verified. Its signed 64 B figures
    fit sect163k1 and verifying at the relays.
forms:
  short:
    repeat: 2
    measure: {rtt: {count: 10}, http: {size: 300kB}}
    without: [{size: 256}, {size: 512}]
  full:
    repeat: 5
    measure: {rtt: {count: 50}, http: {size: 2MB}}
figures:
  - &rtt {title: "RTT, plain, 64 B", reference: 9.6, calibrated: true,
      figure: rtt_ms.mean, measure: {size: 64}, where: &plain {protocol: plain}}
  - {<<: *rtt, title: "RTT, plain, 1024 B", reference: 21.4, measure: {size: 1024}}
  - {<<: *rtt, title: "RTT, l = 1, 64 B", reference: 92.3, where: &l1 {protocol: {sign_every: 1}}}
  - {<<: *rtt, title: "RTT, l = 1, 1024 B", reference: 105.3, calibrated: false,
      where: *l1, measure: {size: 1024}}
  - {<<: *rtt, title: "RTT, l = 2, 64 B", reference: 61.5, where: &l2 {protocol: {sign_every: 2}}}
  - {<<: *rtt, title: "RTT, l = 2, 128 B", reference: 66.1, calibrated: false,
      where: *l2, measure: {size: 128}}
  - {<<: *rtt, title: "RTT, l = 2, 1024 B", reference: 75.9, calibrated: false,
      where: *l2, measure: {size: 1024}}
  - &download {title: "HTTP, plain", reference: 194.2, unit: kB/s, scale: 0.000125, calibrated: true,
      figure: throughput_bps, where: *plain}
  - &http {<<: *download, title: "HTTP, l = 1", reference: 44.1, calibrated: false, where: *l1}
  - {<<: *http, title: "HTTP, l = 2", reference: 52.3, where: *l2,
      why_missed: "The paper's own costs cannot give its figure if half of all packets are verified. They
        come near it if acknowledgments were always signed; the paper does not say."}
  - {<<: *http, title: "HTTP order: plain less l = 2", reference: 141.9, where: *plain, minus: *l2,
      test: sign}
  - {<<: *http, title: "HTTP order: l = 2 less l = 1", reference: 8.2, where: *l2, minus: *l1,
      test: sign}
