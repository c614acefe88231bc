name: laptop
description: Framework Laptop 13 with a Ryzen AI 5 340, for energy only
source: >-
  Geerling, "Framework 13 - AMD Ryzen AI 5 340", in the GitHub repository sbc-reviews: 2.7 W when
  idle, and 46.7 W under stress. The radio is the Wi-Fi card of Halperin, Greenstein, Sheth and
  Wetherall, "Demystifying 802.11n Power Consumption", with one antenna, as ns-3's
  WifiRadioEnergyModel quotes them.
power:
  # 44 W above idle, for twelve threads.
  cpu: 3667mW
  idle: 820mW
  receiving: 940mW
  sending: {1mW: 1140mW}
  rate: 65Mbit/s
