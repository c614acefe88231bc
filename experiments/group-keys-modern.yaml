# yaml-language-server: $schema=../docs/experiment.schema.json
name: group-keys-modern
description: Group keys at 128 bits of security, on P-256 and with a modulus of 3072 bits.
nodes: &all [m1, m2, m3, m4, m5, m6, m7, m8, m9, m10, m11, m12, m13, m14, m15, m16]
topology: {full: *all}
medium: {type: 802.11n, burst: low}
measure:
  - &group {type: group_key, scheme: $scheme, level: 256, members: *all, leave: m2, count: 4}
  - {<<: *group, count: 8}
  - {<<: *group, count: 16}
sweep:
  scheme: [gdh, gecdh, tgdh, tgecdh]
repeat: 2
