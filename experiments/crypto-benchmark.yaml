# yaml-language-server: $schema=../docs/experiment.schema.json
name: crypto-benchmark
description: What old and new schemes cost on one node, idle and loaded.
nodes: [a]
topology: {full: [a]}
measure:
  - type: crypto
    node: a
    schemes: [rsa-512, rsa-1024, rsa-2048, ecdsa-prime192v1, ecdsa-prime256v1, ed25519, ml-dsa-44,
      slh-dsa-sha2-128f, dh-2048, ecdh-prime256v1, ml-kem-768]
    hashes: [md5, sha1, sha224, sha256, sha384, sha512]
    count: 30
    load: $load
sweep:
  load: [false, true]
