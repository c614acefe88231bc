name: wins
description: Rockwell WINS sensor node, StrongARM at 133 MHz
source: >-
  Großschädl, Szekely and Tillich, "The Energy Cost of Cryptographic Key Establishment in Wireless
  Sensor Networks". It gives no times for packets.
signatures:
  # Only the point arithmetic: k·P takes 4.25 million cycles, and k·P + l·Q 5.31 million.
  ecdsa-prime256v1: {sign: 31.95ms, verify: 39.92ms}
operations:
  ecdh-prime256v1: {multiply: 31.955ms, multiply_twice: 39.925ms}
  # 670, 2,109 and 2,367 cycles.
  aes-128: {key_schedule: 5038ns, encrypt: 15857ns, decrypt: 17797ns}
power:
  cpu: 360mW
  receiving: 751.6mW
  sending: {0.12mW: 771.1mW, 0.96mW: 787.5mW, 10mW: 910.9mW, 36.3mW: 1080.5mW}
  rate: 100kbit/s
  overhead: 32
  idle: 727.5mW
