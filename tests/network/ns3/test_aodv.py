"""Our AODV beside ns-3's. Odd nodes are ours, and even ones are ns-3's.

1 - 2 - 3 - 4 - 5
        |       |
        6 ----- 7       8 hears only 7
"""

import contextlib
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.harness import BIN, PATH, entering, eventually, inside

LINKS = [(1, 2), (2, 3), (3, 4), (4, 5), (3, 6), (6, 7), (7, 5), (7, 8)]
DETOUR = [(3, 6)]
SETTINGS = ["radio/forwarding=1"] + [
    f"{scope}/{key}=0" for scope in ("all", "radio") for key in ("send_redirects", "rp_filter")
]


class Network(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.hub = self._namespace("unshare", "--map-root-user", "--net")
        self._in_hub("ip", "link", "add", "air", "up", "type", "bridge")
        self._in_hub(
            "nft",
            "table bridge air { set links { type ifname . ifname; }; chain forward { "
            "type filter hook forward priority 0; policy drop; "
            "iifname . oifname @links accept; }; }",
        )
        self.nodes = {}
        for number in range(1, 9):
            port = f"tap{number}"
            if number % 2:
                node = self.nodes[number] = self._namespace(*entering(self.hub), "unshare", "--net")
                self._in_hub(*f"ip link add {port} type veth peer name radio netns {node}".split())
                commands = f"address add 10.0.0.{number}/24 dev radio\nlink set radio up"
                inside(node, "ip", "-batch", "-", stdin=commands)
            else:
                self._in_hub("ip", "tuntap", "add", port, "mode", "tap")
            self._in_hub("ip", "link", "set", port, "master", "air", "up")

    def start(self, command, **options):
        process = self.enter_context(subprocess.Popen(command, env={"PATH": PATH}, **options))
        self.callback(process.terminate)
        return process

    def change(self, verb, links):
        ways = (f'"tap{a}" . "tap{b}"' for link in links for a, b in (link, link[::-1]))
        self._in_hub("nft", f"{verb} element bridge air links {{ {', '.join(ways)} }}")

    def hops(self, source, to):
        """Of the first reply to a ping, if one comes within a second."""
        ping = ["ping", "-n", "-c1", "-W1", f"10.0.0.{to}"]
        ttl = re.search(r"ttl=(\d+)", inside(self.nodes[source], *ping, check=False).stdout)
        return ttl and (255 if int(ttl[1]) > 64 else 64) - int(ttl[1]) + 1

    def _in_hub(self, *command):
        inside(self.hub, *command)

    def _namespace(self, *unshare):
        pipe = subprocess.PIPE
        holder = self.start([*unshare, "sh", "-c", "echo; exec cat"], stdin=pipe, stdout=pipe)
        holder.stdout.readline()
        return holder.pid


@pytest.mark.slow
def test_a_chain_that_mixes_both_finds_and_mends_routes(tmp_path):
    modules = [f"-lns3-{name}" for name in ("core", "network", "internet", "aodv", "fd-net-device")]
    source, program = Path(__file__).with_name("nodes.cc"), tmp_path / "nodes"
    subprocess.run(["c++", "-std=c++17", source, "-o", program, *modules], check=True)
    with Network() as network:
        daemons = []
        for number, node in network.nodes.items():
            aodv = [
                BIN / "hoplab-agent",
                "aodv",
                "--interface=radio",
                f"--address=10.0.0.{number}/24",
            ]
            aodv += ["--broadcast=10.0.0.255"]
            assert "Run: sudo sysctl" in inside(node, *aodv, check=False).stderr
            inside(node, "sysctl", *(f"net/ipv4/conf/{each}" for each in SETTINGS))
            daemons.append(network.start([*entering(node), *aodv]))
        network.change("add", set(LINKS) - set(DETOUR))
        network.start([*entering(network.hub), program, "100", "10.0.0.3", "8", "2", "4", "6"])

        # We ask through theirs, and they answer through ours.
        assert eventually(lambda: network.hops(1, 5), seconds=20) == 4
        assert eventually(lambda: network.hops(1, 8), seconds=20) == 6
        # They ask through ours: node 8's datagrams find no socket at node 3.
        counters = ["awk", "/^Udp: [0-9]/ {print $3}", "/proc/net/snmp"]
        eventually(lambda: int(inside(network.nodes[3], *counters).stdout), seconds=20)

        # Our node 3 reports the break to their node 2, which reports it to our node 1.
        # ns-3 notices none of its own while traffic flows, unless a radio tells it.
        network.change("add", DETOUR)
        network.change("delete", [(3, 4)])
        assert eventually(lambda: network.hops(1, 5), seconds=20) == 5

        daemons[0].send_signal(signal.SIGINT)
        assert daemons[0].wait() == 0
        assert inside(network.nodes[1], "ip", "route").stdout.count("\n") == 1
