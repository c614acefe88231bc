# yaml-language-server: $schema=../docs/experiment.schema.json
name: key-establishment-energy
description: >-
  Großschädl, Szekely and Tillich, "The Energy Cost of Cryptographic Key Establishment in Wireless
  Sensor Networks": two rows of WINS nodes, at the lowest and the highest transmit power. In each, a
  gets a key for b, and tN is an authority behind N relays.
nodes:
  lo-b: &low {emulate: {device: wins, tx_power: 0.12mW}}
  lo-a: *low
  lo-t0: *low
  lo-t1: *low
  lo-t2: *low
  lo-t3: *low
  lo-t4: *low
  lo-t5: *low
  lo-t6: *low
  hi-b: &high {emulate: {device: wins, tx_power: 36.3mW}}
  hi-a: *high
  hi-t0: *high
  hi-t1: *high
  hi-t2: *high
  hi-t3: *high
  hi-t4: *high
  hi-t5: *high
  hi-t6: *high
topology:
  grid:
    - [lo-b, lo-a, lo-t0, lo-t1, lo-t2, lo-t3, lo-t4, lo-t5, lo-t6]
    - [hi-b, hi-a, hi-t0, hi-t1, hi-t2, hi-t3, hi-t4, hi-t5, hi-t6]
medium: {type: wins}
measure:
  - &lo {type: key_establishment, scheme: ecmqv, from: lo-a, to: lo-b}
  - {<<: *lo, scheme: ecdh}
  - {<<: *lo, scheme: kerberos, authority: lo-t0}
  - {<<: *lo, scheme: kerberos, authority: lo-t1}
  - {<<: *lo, scheme: kerberos, authority: lo-t2}
  - {<<: *lo, scheme: kerberos, authority: lo-t3}
  - {<<: *lo, scheme: kerberos, authority: lo-t4}
  - {<<: *lo, scheme: kerberos, authority: lo-t5}
  - {<<: *lo, scheme: kerberos, authority: lo-t6}
  - {<<: *lo, scheme: kerberos, authority: lo-t0, mains_authority: true}
  - &hi {type: key_establishment, scheme: ecmqv, from: hi-a, to: hi-b}
  - {<<: *hi, scheme: ecdh}
  - {<<: *hi, scheme: kerberos, authority: hi-t0}
  - {<<: *hi, scheme: kerberos, authority: hi-t1}
  - {<<: *hi, scheme: kerberos, authority: hi-t2}
  - {<<: *hi, scheme: kerberos, authority: hi-t3}
  - {<<: *hi, scheme: kerberos, authority: hi-t4}
  - {<<: *hi, scheme: kerberos, authority: hi-t5}
  - {<<: *hi, scheme: kerberos, authority: hi-t6}
  - {<<: *hi, scheme: kerberos, authority: hi-t0, mains_authority: true}
seed: 2007
