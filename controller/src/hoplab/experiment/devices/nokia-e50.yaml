name: nokia-e50
description: Nokia E50, ARM926 at 235 MHz
source: >-
  Stini, Baselt and Mauve, "Feasibility of Incremental Contract Signing". Signing with the
  shortest keys is as measured there, idle and on mains. The other times follow from its mean
  ratios between key lengths, and between verifying and signing. It gives no times for packets.
signatures:
  rsa-512: {sign: 45.3ms, verify: 6.342ms}
  rsa-768: {sign: 144.1ms, verify: 14.41ms}
  rsa-1024: {sign: 325.7ms, verify: 25.41ms}
  rsa-2048: {sign: 2373ms, verify: 92.56ms}
  ecdsa-prime192v1: {sign: 2023ms, verify: 2610ms}
  ecdsa-prime239v1: {sign: 3318ms, verify: 4280ms}
  ecdsa-prime256v1: {sign: 3925ms, verify: 5063ms}
