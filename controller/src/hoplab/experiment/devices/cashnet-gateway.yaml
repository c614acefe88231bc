name: cashnet-gateway
description: The CASHnet testbed's gateway, Intel Pentium M at 1.4 GHz
source: >-
  Weyland, Braun, Staub and Latze, "Linux Implementation and Evaluation of a Cooperation Mechanism
  for Hybrid Wireless Networks". Fitted to its packet processing times.
# Passing through user space adds 1 to 2 ms to a round trip of 8 passes.
per_packet: 190us
signatures:
  # An outgoing packet takes 50 ms.
  # Verifying an ACK takes 2 ms.
  rsa-1024: {sign: 50ms, verify: 2ms}
calibrated: [per_packet, signatures]
