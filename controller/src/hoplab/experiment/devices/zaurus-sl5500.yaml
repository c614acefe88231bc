name: zaurus-sl5500
description: Sharp Zaurus SL-5500G, StrongARM at 206 MHz
source: >-
  Westhoff, Lamparter, Paar and Weimerskirch, "On Digital Signatures in Ad Hoc Networks". The
  signature times are its tables'. The other three are fitted to its demonstrator.
# Plain round trips grow by 2.05 us for each byte and hop. 0.73 of it is airtime, and the hop's two
# ends share the rest.
per_byte: 661ns
# What is then left of the plain round trip of 9.6 ms at 64 bytes, for each of its 12 ends. Its six
# frames find the channel idle, and take 336 us each.
per_frame: 571us
# What signatures and their bytes leave of the 92.3 ms at l = 1, for each of 8 passes.
per_packet: 2.9ms
calibrated: [per_frame, per_byte, per_packet]
signatures:
  ecdsa-sect113r1: {sign: 2.8ms, verify: 7.5ms}
  ecdsa-sect131r1: {sign: 3.8ms, verify: 11.5ms}
  ecdsa-sect163k1: {sign: 5.7ms, verify: 11.7ms}
  ecdsa-sect163r2: {sign: 5.7ms, verify: 17.9ms}
  ecdsa-sect193r1: {sign: 7.6ms, verify: 26.0ms}
  ecdsa-sect233r1: {sign: 10.1ms, verify: 37.3ms}
  rsa-512: {sign: 13.7ms, verify: 1.3ms}
  rsa-704: {sign: 32.4ms, verify: 2.5ms}
  rsa-1024: {sign: 78.0ms, verify: 4.3ms}
  rsa-1536: {sign: 251.9ms, verify: 9.7ms}
  rsa-2240: {sign: 731.8ms, verify: 20.4ms}
