# yaml-language-server: $schema=../docs/experiment.schema.json
name: contract-signing-phones
description: >-
  Stini, Baselt and Mauve, "Feasibility of Incremental Contract Signing": two to five phones sign a
  contract in ten steps with RSA-1024, and three pairs of phones time messages over Bluetooth.
nodes:
  a: {emulate: nokia-5800xm}
  b: {emulate: nokia-5800xm}
  c: {emulate: nokia-5800xm}
  d: {emulate: nokia-5800xm}
  e: {emulate: nokia-5800xm}
  p: {}
  q: {}
  r: {}
  s: {}
  t: {}
  u: {}
topology:
  links: [[a, b], [a, c], [a, d], [a, e], [b, c], [b, d], [b, e], [c, d], [c, e], [d, e],
    [p, q], [r, s], [t, u]]
radio: bluetooth
medium:
  type: bluetooth
  # So that an exchange takes the 600 ms that the paper assumes.
  delay: 296ms
  # Two 6300, two M600i and two K800i. The delays give an empty message the paper's round trip.
  # The paper says that the 6300 has Bluetooth's enhanced data rate. The other phones are far slower
  # than their radios, so their rates are fitted to the paper's round trip at 4 kB.
  links:
    - {between: [p, q], delay: 192ms, rate: 2178100bit/s}
    - {between: [r, s], delay: 188ms, rate: 104kbit/s}
    - {between: [t, u], delay: 236ms, rate: 69kbit/s}
measure:
  - {type: contract, parties: [a, b], schedule: parallel, piggyback: false}
  - {type: contract, parties: [a, b, c], schedule: parallel, piggyback: false}
  - {type: contract, parties: [a, b, c, d], schedule: parallel, piggyback: false}
  - {type: contract, parties: [a, b, c, d, e], schedule: parallel, piggyback: false}
  - {type: contract, parties: [a, b], schedule: semi-sequential, piggyback: false}
  - {type: contract, parties: [a, b, c], schedule: semi-sequential, piggyback: false}
  - {type: contract, parties: [a, b, c, d], schedule: semi-sequential, piggyback: false}
  - {type: contract, parties: [a, b, c, d, e], schedule: semi-sequential, piggyback: false}
  - {type: contract, parties: [a, b], schedule: parallel, piggyback: true}
  - {type: contract, parties: [a, b, c], schedule: parallel, piggyback: true}
  - {type: contract, parties: [a, b, c, d], schedule: parallel, piggyback: true}
  - {type: contract, parties: [a, b, c, d, e], schedule: parallel, piggyback: true}
  - {type: contract, parties: [a, b], schedule: semi-sequential, piggyback: true}
  - {type: contract, parties: [a, b, c], schedule: semi-sequential, piggyback: true}
  - {type: contract, parties: [a, b, c, d], schedule: semi-sequential, piggyback: true}
  - {type: contract, parties: [a, b, c, d, e], schedule: semi-sequential, piggyback: true}
  - {type: bluetooth_rtt, from: p, to: q, size: 0, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: p, to: q, size: 1024, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: p, to: q, size: 2048, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: p, to: q, size: 4096, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: r, to: s, size: 0, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: r, to: s, size: 1024, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: r, to: s, size: 2048, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: r, to: s, size: 4096, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: t, to: u, size: 0, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: t, to: u, size: 1024, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: t, to: u, size: 2048, count: 5, pause: 0s}
  - {type: bluetooth_rtt, from: t, to: u, size: 4096, count: 5, pause: 0s}
seed: 2009
