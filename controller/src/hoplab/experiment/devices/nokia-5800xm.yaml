name: nokia-5800xm
description: Nokia 5800 XpressMusic, ARM11 at 369 MHz
source: >-
  Stini, Baselt and Mauve, "Feasibility of Incremental Contract Signing". Signing with the
  shortest keys is as measured there, idle and on mains. The other times follow from its mean
  ratios between key lengths, and between verifying and signing. It gives no times for packets.
signatures:
  rsa-512: {sign: 48.7ms, verify: 6.818ms}
  rsa-768: {sign: 154.9ms, verify: 15.49ms}
  rsa-1024: {sign: 350.2ms, verify: 27.31ms}
  rsa-2048: {sign: 2551ms, verify: 99.5ms}
  ecdsa-prime192v1: {sign: 1706.5ms, verify: 2201ms}
  ecdsa-prime239v1: {sign: 2799ms, verify: 3610ms}
  ecdsa-prime256v1: {sign: 3311ms, verify: 4271ms}
