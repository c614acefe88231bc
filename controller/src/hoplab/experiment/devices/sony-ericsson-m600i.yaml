name: sony-ericsson-m600i
description: Sony Ericsson M600i, ARM9 at 208 MHz
source: >-
  Stini, Baselt and Mauve, "Feasibility of Incremental Contract Signing". Signing with the
  shortest keys is as measured there, idle and on mains. The other times follow from its mean
  ratios between key lengths, and between verifying and signing. It gives no times for packets.
signatures:
  rsa-512: {sign: 55.6ms, verify: 7.784ms}
  rsa-768: {sign: 176.8ms, verify: 17.68ms}
  rsa-1024: {sign: 399.8ms, verify: 31.18ms}
  rsa-2048: {sign: 2913ms, verify: 113.6ms}
  ecdsa-prime192v1: {sign: 2391ms, verify: 3084ms}
  ecdsa-prime239v1: {sign: 3921ms, verify: 5058ms}
  ecdsa-prime256v1: {sign: 4639ms, verify: 5984ms}
