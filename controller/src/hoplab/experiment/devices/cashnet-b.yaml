name: cashnet-b
description: The CASHnet testbed's laptop B, Intel Pentium M at 1.86 GHz
source: >-
  Weyland, Braun, Staub and Latze, "Linux Implementation and Evaluation of a Cooperation Mechanism
  for Hybrid Wireless Networks". Fitted to its packet processing times.
# Passing through user space adds 1 to 2 ms to a round trip of 8 passes.
per_packet: 190us
signatures:
  # A forwarded packet takes 52 ms, for 1.5 signatures and 1.5 verifications on average.
  # Verifying an ACK takes 2 ms.
  rsa-1024: {sign: 32.7ms, verify: 2ms}
calibrated: [per_packet, signatures]
