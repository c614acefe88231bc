# hoplab plan FILE shows what this would do, and hoplab run FILE does it.
name: first

# Roles. Virtual nodes play them, or those of your lab if HOPLAB_CONTROLLER is set.
nodes: [a, b, c, d]

# Who hears whom. There are also ring, star, full, grid, links, file and random.
topology: {chain: [a, b, c, d]}

# Virtual nodes are as fast as this machine. For a radio's pace, remove the next #.
# medium: {type: 802.11g}

# $name takes each value of the sweep below.
protocol: $protocol

# In this order, in every trial. There are also udp, http, call, timeline and command.
measure:
  - {type: rtt, from: a, to: d, size: $size, count: 50, interval: 10ms}
  - {type: tcp, from: a, to: d, duration: 1s}

# Every combination is run. The first protocol is the baseline of the others.
sweep:
  protocol:
    - plain                             # the kernel forwards
    - {type: scp, signature: ed25519}   # every packet is signed, and verified at each hop
  size: [64, 1024]

# Repetitions give the confidence intervals. The seed decides the order of the trials.
repeat: 3
seed: 1
