# yaml-language-server: $schema=../docs/experiment.schema.json
name: contract-signing-modern
description: Incremental contracts with today's signatures, over Bluetooth without the old phones' delays.
nodes: [a, b, c, d, e]
topology: {full: [a, b, c, d, e]}
medium: {type: bluetooth}
measure:
  - &contract {type: contract, parties: [a, b], signature: $signature, schedule: $schedule}
  - {<<: *contract, parties: [a, b, c]}
  - {<<: *contract, parties: [a, b, c, d, e]}
sweep:
  signature: [ed25519, ecdsa-prime256v1, ml-dsa-44]
  schedule: [parallel, semi-sequential]
repeat: 2
