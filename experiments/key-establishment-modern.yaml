# yaml-language-server: $schema=../docs/experiment.schema.json
name: key-establishment-modern
description: >-
  ML-KEM beside Kerberos and P-256, on a sensor's radio. For ML-KEM's computing energy, emulate a
  device that `hoplab profile` has measured.
nodes: [b, a, relay, t]
topology: {chain: [b, a, relay, t]}
medium: {type: wins}
measure:
  - {type: key_establishment, scheme: $scheme, from: a, to: b, authority: t}
sweep:
  scheme: [kerberos, ecdh, ecmqv, ml-kem]
repeat: 2
