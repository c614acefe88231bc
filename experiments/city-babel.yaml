# yaml-language-server: $schema=../docs/experiment.schema.json
name: city-babel
description: How fast Babel converges on a community mesh of 210 nodes, and what that costs.
# programs/city_map.py drew this map, with the size and the link qualities of Freifunk Leipzig.
topology: {file: city.netjson, use: quality}
# A fifth of the links are tunnels, which do not collide as the frames of 802.11 would.
medium: {type: ideal, rate: 20Mbit/s, delay: 1ms, retries: 6}
routing: {type: babeld, hello: $hello}
measure:
  # Long enough for four of the slowest full updates, which come every four hellos.
  - {type: rtt, pairs: {count: 10}, alongside: true, count: 64, interval: 500ms}
sweep:
  hello: [1s, 2s]
repeat: 3
seed: 1
