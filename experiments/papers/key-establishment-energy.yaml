paper: Großschädl, Szekely and Tillich, "The Energy Cost of Cryptographic Key Establishment in Wireless Sensor Networks"
notes:
  - Both sides are models with the same costs for a bit and an operation. What is tested is that the
    protocols, as they ran, sent those bits and did those operations.
forms:
  full:
    repeat: 5
    measure: {}
figures:
  - &energy {unit: mJ, counted: true, tolerance: 0.01, title: "Kerberos, radio, 0.12 mW", reference: 39.5,
      figure: radio_mj, measure: {authority: lo-t0, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 0 relays, 0.12 mW", reference: 39.6,
      figure: energy_mj, measure: {authority: lo-t0, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 1 relay, 0.12 mW", reference: 61.5,
      figure: energy_mj, measure: {authority: lo-t1, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 2 relays, 0.12 mW", reference: 83.4,
      figure: energy_mj, measure: {authority: lo-t2, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 3 relays, 0.12 mW", reference: 105.3,
      figure: energy_mj, measure: {authority: lo-t3, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 4 relays, 0.12 mW", reference: 127.2,
      figure: energy_mj, measure: {authority: lo-t4, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 5 relays, 0.12 mW", reference: 149.0,
      figure: energy_mj, measure: {authority: lo-t5, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 6 relays, 0.12 mW", reference: 170.9,
      figure: energy_mj, measure: {authority: lo-t6, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, authority on mains, 0.12 mW", reference: 28.6,
      figure: energy_mj, measure: {authority: lo-t0, mains_authority: true}}
  - {<<: *energy, title: "ECMQV, computing, 0.12 mW", reference: 51.8,
      figure: computing_mj, measure: {scheme: ecmqv, from: lo-a}}
  - {<<: *energy, title: "ECMQV, radio, 0.12 mW", reference: 27.2,
      figure: radio_mj, measure: {scheme: ecmqv, from: lo-a}}
  - {<<: *energy, title: "ECMQV, 0.12 mW", reference: 79.0,
      figure: energy_mj, measure: {scheme: ecmqv, from: lo-a}}
  - {<<: *energy, title: "ECMQV is cheaper from, 0.12 mW", reference: 2, unit: relays, tolerance: 0,
      figure: energy_mj, measure: {scheme: ecmqv, from: lo-a},
      crossover: {along: relays, measure: {scheme: kerberos, from: lo-a, mains_authority: false}}}
  - {<<: *energy, title: "Kerberos, radio, 36.3 mW", reference: 47.5,
      figure: radio_mj, measure: {authority: hi-t0, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 0 relays, 36.3 mW", reference: 47.6,
      figure: energy_mj, measure: {authority: hi-t0, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 1 relay, 36.3 mW", reference: 73.9,
      figure: energy_mj, measure: {authority: hi-t1, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 2 relays, 36.3 mW", reference: 100.3,
      figure: energy_mj, measure: {authority: hi-t2, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 3 relays, 36.3 mW", reference: 126.7,
      figure: energy_mj, measure: {authority: hi-t3, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 4 relays, 36.3 mW", reference: 153.0,
      figure: energy_mj, measure: {authority: hi-t4, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 5 relays, 36.3 mW", reference: 179.4,
      figure: energy_mj, measure: {authority: hi-t5, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, 6 relays, 36.3 mW", reference: 205.7,
      figure: energy_mj, measure: {authority: hi-t6, mains_authority: false}}
  - {<<: *energy, title: "Kerberos, authority on mains, 36.3 mW", reference: 33.4,
      figure: energy_mj, measure: {authority: hi-t0, mains_authority: true}}
  - {<<: *energy, title: "ECMQV, computing, 36.3 mW", reference: 51.8,
      figure: computing_mj, measure: {scheme: ecmqv, from: hi-a}}
  - {<<: *energy, title: "ECMQV, radio, 36.3 mW", reference: 32.8,
      figure: radio_mj, measure: {scheme: ecmqv, from: hi-a}}
  - {<<: *energy, title: "ECMQV, 36.3 mW", reference: 84.6,
      figure: energy_mj, measure: {scheme: ecmqv, from: hi-a}}
  - {<<: *energy, title: "ECMQV is cheaper from, 36.3 mW", reference: 2, unit: relays, tolerance: 0,
      figure: energy_mj, measure: {scheme: ecmqv, from: hi-a},
      crossover: {along: relays, measure: {scheme: kerberos, from: hi-a, mains_authority: false}}}
  - {title: "Kerberos, computing", reference: 0.1, unit: mJ, test: none, figure: computing_mj,
      measure: {authority: lo-t0, mains_authority: false},
      note: "The paper gives one digit, and leaves out the key schedules."}
