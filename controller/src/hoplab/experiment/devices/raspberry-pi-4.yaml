name: raspberry-pi-4
description: Raspberry Pi 4 Model B, for energy only
source: >-
  Geerling, "Raspberry Pi 4 model B", in the GitHub repository sbc-reviews: 1.6 W at the wall when
  idle, and 5.0 W under stress-ng. The radio is not the Pi's own, for which we have no figures by
  state. It is the Wi-Fi card of Halperin, Greenstein, Sheth and Wetherall, "Demystifying 802.11n
  Power Consumption", with one antenna, as ns-3's WifiRadioEnergyModel quotes them.
power:
  # 3.4 W above idle, for four cores.
  cpu: 850mW
  idle: 820mW
  receiving: 940mW
  sending: {1mW: 1140mW}
  rate: 65Mbit/s
