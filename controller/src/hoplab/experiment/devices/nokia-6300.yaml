name: nokia-6300
description: Nokia 6300, ARM9 at 238 MHz; it cannot do ECDSA
source: >-
  Stini, Baselt and Mauve, "Feasibility of Incremental Contract Signing". Signing with the
  shortest keys is as measured there, idle and on mains. The other times follow from its mean
  ratios between key lengths, and between verifying and signing. It gives no times for packets.
signatures:
  rsa-512: {sign: 115.3ms, verify: 16.14ms}
  rsa-768: {sign: 366.7ms, verify: 36.67ms}
  rsa-1024: {sign: 829ms, verify: 64.66ms}
  rsa-2048: {sign: 6041ms, verify: 235.6ms}
