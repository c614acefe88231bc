name: own-program
description: A client and a server of one's own, across a sweep of reply sizes.
nodes: [a, b, c]
topology: {chain: [a, b, c]}
files: [programs/ask.py, programs/answer.py]
services:
  - {roles: c, run: [python3, programs/answer.py, 8000], port: 8000}
measure:
  - {type: command, role: a, run: [python3, programs/ask.py, $address.c, 8000, $bytes], deadline: 20s}
sweep:
  bytes: [1000, 100000, 1000000]
repeat: 3
seed: 1
