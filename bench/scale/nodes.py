"""250 virtual nodes: up and down beside Mininet, and as a proven grid."""

import contextlib
import subprocess
from pathlib import Path

from bench.scale.common import new_home, peak_megabytes, show, span, timed
from hoplab.lab.connection import Needs, local_lab
from tests.support.harness import PATH, entering, eventually, inside, rtt
from tests.support.room import Hosts

NODES, ROUNDS = 250, 3


def await_kernel() -> None:
    """It takes namespaces apart after their processes have gone, in order. That time counts."""
    with contextlib.closing(Hosts()) as hosts:
        last = [*entering(hosts.host), "unshare", "--net", "ip", "link", "add", "type", "veth"]
        subprocess.run(
            [*last, "peer", "last", "netns", str(hosts.host)], env={"PATH": PATH}, check=True
        )
        eventually(lambda: inside(hosts.host, "ip", "link").stdout, lambda now: "last" not in now)


def ours(count: int) -> None:
    with local_lab(Needs(nodes=count)):
        pass
    await_kernel()


def mininet() -> None:
    script = Path(__file__).with_name("mininet_hosts.py")
    command = ["unshare", "--net", "/usr/bin/python3", "-I", script, str(NODES)]
    subprocess.run(command, env={"PATH": PATH}, check=True, capture_output=True)
    await_kernel()


def up_and_down() -> None:
    few, many, peer = [], [], []
    for _ in range(ROUNDS):
        for times, count in ((few, NODES // 10), (many, NODES)):
            with new_home():
                times.append(timed(lambda count=count: ours(count)))
        peer.append(timed(mininet))
    show(f"{NODES // 10} nodes with agents, controller and database, up and down", few, "s")
    show(f"{NODES} of them", many, "s")
    show(f"{NODES} bare Mininet hosts", peer, "s")
    show("  ratio", [own / other for own, other in zip(many, peer, strict=True)])


def grid(rows: int, columns: int) -> None:
    roles = [[f"n{row}-{column}" for column in range(columns)] for row in range(rows)]
    probe = rtt(1, **{"from": roles[0][0], "to": roles[-1][-1]})
    every = [role for row in roles for role in row]
    with new_home() as hoplab, local_lab(Needs(nodes=len(every))):
        runs = [
            hoplab.run(nodes=every, topology={"grid": roles}, measure=[probe])
            for _ in range(ROUNDS)
        ]
        assert all(run["trials"][0]["topology"]["verified"] for run in runs)
        show(
            f"A grid of {len(every)}: leased, filtered, proven twice, restored",
            [*map(span, runs)],
            "s",
        )
        show("  the controller's peak memory", [peak_megabytes(hoplab.lab_process().pid)], "MB")


def main() -> None:
    up_and_down()
    grid(5, 5)
    grid(10, 25)
