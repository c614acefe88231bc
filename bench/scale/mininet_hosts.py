"""The peer: bare Mininet hosts on a Linux bridge, up and down. For the system's Python."""

import sys

from mininet.net import Mininet
from mininet.nodelib import LinuxBridge
from mininet.topo import SingleSwitchTopo

network = Mininet(SingleSwitchTopo(int(sys.argv[1])), switch=LinuxBridge, controller=None)
network.start()
network.stop()
