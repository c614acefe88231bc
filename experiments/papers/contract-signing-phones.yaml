paper: Stini, Baselt and Mauve, "Feasibility of Incremental Contract Signing"
notes:
  - Exchanges are its Table VII, computing its Table IV, and round trips its Table VI. A time is its
    equation 1, 4 or 5 for each step, with Table IV's inputs, and 600 ms for each exchange.
forms:
  short:
    repeat: 1
    measure: {bluetooth_rtt: {count: 2}}
    without: [{parties: [a, b, c, d]}, {parties: [a, b, c, d, e]}, {from: r}, {from: t}]
  full:
    repeat: 3
    measure: {bluetooth_rtt: {count: 100}}
figures:
  - &count {figure: exchanges, unit: "", counted: true, tolerance: 0,
      title: "Exchanges, parallel, n = 2", reference: 10,
      measure: {parties: [a, b], schedule: parallel, piggyback: false}}
  - {<<: *count, title: "Exchanges, parallel, n = 3", reference: 30,
      measure: {parties: [a, b, c], schedule: parallel, piggyback: false}}
  - {<<: *count, title: "Exchanges, parallel, n = 4", reference: 60,
      measure: {parties: [a, b, c, d], schedule: parallel, piggyback: false}}
  - {<<: *count, title: "Exchanges, parallel, n = 5", reference: 100,
      measure: {parties: [a, b, c, d, e], schedule: parallel, piggyback: false}}
  - {<<: *count, title: "Exchanges, semi-sequential, n = 2", reference: 11,
      measure: {parties: [a, b], schedule: semi-sequential, piggyback: false}}
  - {<<: *count, title: "Exchanges, semi-sequential, n = 3", reference: 41,
      measure: {parties: [a, b, c], schedule: semi-sequential, piggyback: false}}
  - {<<: *count, title: "Exchanges, semi-sequential, n = 4", reference: 81,
      measure: {parties: [a, b, c, d], schedule: semi-sequential, piggyback: false}}
  - {<<: *count, title: "Exchanges, semi-sequential, n = 5", reference: 131,
      measure: {parties: [a, b, c, d, e], schedule: semi-sequential, piggyback: false}}
  - {<<: *count, title: "Exchanges, parallel, piggybacked, n = 2", reference: 20,
      measure: {parties: [a, b], schedule: parallel, piggyback: true}}
  - {<<: *count, title: "Exchanges, parallel, piggybacked, n = 3", reference: 30,
      measure: {parties: [a, b, c], schedule: parallel, piggyback: true}}
  - {<<: *count, title: "Exchanges, parallel, piggybacked, n = 4", reference: 40,
      measure: {parties: [a, b, c, d], schedule: parallel, piggyback: true}}
  - {<<: *count, title: "Exchanges, parallel, piggybacked, n = 5", reference: 50,
      measure: {parties: [a, b, c, d, e], schedule: parallel, piggyback: true}}
  - {<<: *count, title: "Exchanges, semi-sequential, piggybacked, n = 2", reference: 11,
      measure: {parties: [a, b], schedule: semi-sequential, piggyback: true}}
  - {<<: *count, title: "Exchanges, semi-sequential, piggybacked, n = 3", reference: 21,
      measure: {parties: [a, b, c], schedule: semi-sequential, piggyback: true}}
  - {<<: *count, title: "Exchanges, semi-sequential, piggybacked, n = 4", reference: 31,
      measure: {parties: [a, b, c, d], schedule: semi-sequential, piggyback: true}}
  - {<<: *count, title: "Exchanges, semi-sequential, piggybacked, n = 5", reference: 41,
      measure: {parties: [a, b, c, d, e], schedule: semi-sequential, piggyback: true}}
  - &step {figure: computing_ms, scale: 0.1, calibrated: true,
      title: "Computing for a step, n = 2", reference: 388,
      measure: {parties: [a, b], schedule: parallel, piggyback: false}}
  - {<<: *step, title: "Computing for a step, n = 3", reference: 417,
      measure: {parties: [a, b, c], schedule: parallel, piggyback: false}}
  - {<<: *step, title: "Computing for a step, n = 4", reference: 447,
      measure: {parties: [a, b, c, d], schedule: parallel, piggyback: false}}
  - {<<: *step, title: "Computing for a step, n = 5", reference: 475,
      measure: {parties: [a, b, c, d, e], schedule: parallel, piggyback: false}}
  - &time {figure: duration_ms, unit: s, scale: 0.001,
      title: "Time, parallel, n = 2", reference: 9.9, calibrated: true,
      measure: {parties: [a, b], schedule: parallel, piggyback: false}}
  - &bound {<<: *time, test: below, calibrated: false,
      note: "The paper counts a round trip for each hand-over, one after the other, and no computing meanwhile.
        Here they overlap, so its time is a bound.",
      title: "Time, parallel, n = 3", reference: 22.2,
      measure: {parties: [a, b, c], schedule: parallel, piggyback: false}}
  - {<<: *bound, title: "Time, parallel, n = 4", reference: 40.5,
      measure: {parties: [a, b, c, d], schedule: parallel, piggyback: false}}
  - {<<: *bound, title: "Time, parallel, n = 5", reference: 64.8,
      measure: {parties: [a, b, c, d, e], schedule: parallel, piggyback: false}}
  - {<<: *bound, title: "Time, semi-sequential, n = 2", reference: 10.8,
      measure: {parties: [a, b], schedule: semi-sequential, piggyback: false}}
  - {<<: *bound, title: "Time, semi-sequential, n = 3", reference: 29.1,
      measure: {parties: [a, b, c], schedule: semi-sequential, piggyback: false}}
  - {<<: *bound, title: "Time, semi-sequential, n = 4", reference: 53.4,
      measure: {parties: [a, b, c, d], schedule: semi-sequential, piggyback: false}}
  - {<<: *bound, title: "Time, semi-sequential, n = 5", reference: 83.6,
      measure: {parties: [a, b, c, d, e], schedule: semi-sequential, piggyback: false}}
  - {<<: *bound, title: "Time, parallel, piggybacked, n = 2", reference: 15.9,
      measure: {parties: [a, b], schedule: parallel, piggyback: true}}
  - {<<: *bound, title: "Time, parallel, piggybacked, n = 3", reference: 22.8,
      measure: {parties: [a, b, c], schedule: parallel, piggyback: true}}
  - {<<: *bound, title: "Time, parallel, piggybacked, n = 4", reference: 30.2,
      measure: {parties: [a, b, c, d], schedule: parallel, piggyback: true}}
  - {<<: *bound, title: "Time, parallel, piggybacked, n = 5", reference: 38.2,
      measure: {parties: [a, b, c, d, e], schedule: parallel, piggyback: true}}
  - {<<: *bound, title: "Time, semi-sequential, piggybacked, n = 2", reference: 10.5,
      measure: {parties: [a, b], schedule: semi-sequential, piggyback: true}}
  - {<<: *bound, title: "Time, semi-sequential, piggybacked, n = 3", reference: 17.4,
      measure: {parties: [a, b, c], schedule: semi-sequential, piggyback: true}}
  - {<<: *bound, title: "Time, semi-sequential, piggybacked, n = 4", reference: 24.8,
      measure: {parties: [a, b, c, d], schedule: semi-sequential, piggyback: true}}
  - {<<: *bound, title: "Time, semi-sequential, piggybacked, n = 5", reference: 32.8,
      measure: {parties: [a, b, c, d, e], schedule: semi-sequential, piggyback: true}}
  - &rtt {figure: rtt_ms.mean,
      why_missed: "Here each byte takes the same time. The paper's round trips do not grow evenly, and it does not say why.",
      title: "Bluetooth RTT, 6300, 0 kB", reference: 386, calibrated: true,
      measure: {from: p, size: 0}}
  - {<<: *rtt, title: "Bluetooth RTT, 6300, 1 kB", reference: 410, calibrated: false,
      measure: {from: p, size: 1024}}
  - {<<: *rtt, title: "Bluetooth RTT, 6300, 2 kB", reference: 428, calibrated: false,
      measure: {from: p, size: 2048}}
  - {<<: *rtt, title: "Bluetooth RTT, 6300, 4 kB", reference: 432, calibrated: false,
      measure: {from: p, size: 4096}}
  - {<<: *rtt, title: "Bluetooth RTT, M600i, 0 kB", reference: 390, calibrated: true,
      measure: {from: r, size: 0}}
  - {<<: *rtt, title: "Bluetooth RTT, M600i, 1 kB", reference: 533, calibrated: false,
      measure: {from: r, size: 1024}}
  - {<<: *rtt, title: "Bluetooth RTT, M600i, 2 kB", reference: 813, calibrated: false,
      measure: {from: r, size: 2048}}
  - {<<: *rtt, title: "Bluetooth RTT, M600i, 4 kB", reference: 1046, calibrated: true,
      measure: {from: r, size: 4096}}
  - {<<: *rtt, title: "Bluetooth RTT, K800i, 0 kB", reference: 492, calibrated: true,
      measure: {from: t, size: 0}}
  - {<<: *rtt, title: "Bluetooth RTT, K800i, 1 kB", reference: 874, calibrated: false,
      measure: {from: t, size: 1024}}
  - {<<: *rtt, title: "Bluetooth RTT, K800i, 2 kB", reference: 1083, calibrated: false,
      measure: {from: t, size: 2048}}
  - {<<: *rtt, title: "Bluetooth RTT, K800i, 4 kB", reference: 1476, calibrated: true,
      measure: {from: t, size: 4096}}
