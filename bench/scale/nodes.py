"""Whole runs on many virtual nodes: a chain beside Mininet, and grids of two sizes."""

import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil

from bench.scale.common import new_home, show, span, timed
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


def whole_run(rows: int, columns: int) -> tuple[float, float, float]:
    """The command's seconds, its trial's, and the gigabytes that the machine lost meanwhile."""
    roles = [[f"n{row}-{column}" for column in range(columns)] for row in range(rows)]
    probe = rtt(1, **{"from": roles[0][0], "to": roles[-1][-1]})
    every, runs = [role for row in roles for role in row], []

    def run() -> None:
        runs.append(hoplab.run(nodes=every, topology={"grid": roles}, measure=[probe]))
        await_kernel()

    with new_home() as hoplab, ThreadPoolExecutor() as threads:
        free, running = [psutil.virtual_memory().available], threads.submit(timed, run)
        while wait([running], 0.5).not_done:
            free.append(psutil.virtual_memory().available)
        return running.result(), span(runs[0]), (free[0] - min(free)) / 1e9


def mininet() -> None:
    script = Path(__file__).with_name("mininet_hosts.py")
    command = ["unshare", "--net", "/usr/bin/python3", "-I", script, str(NODES)]
    subprocess.run(command, env={"PATH": PATH}, check=True, capture_output=True)
    await_kernel()


def chain() -> None:
    rounds = [(whole_run(1, NODES)[0], timed(mininet)) for _ in range(ROUNDS)]
    show(f"A whole run on a chain of {NODES}", [own for own, _ in rounds], "s")
    show(f"{NODES} bare Mininet hosts, up and down", [peer for _, peer in rounds], "s")
    show("  ratio", [own / peer for own, peer in rounds])


def grids() -> None:
    few, many = whole_run(10, 10), whole_run(25, 40)
    for place, (what, unit) in enumerate(
        [("A whole run", "s"), ("Its trial", "s"), ("Memory", "GB")]
    ):
        show(f"{what}, on a grid of 100", [few[place]], unit)
        show("  of 1,000", [many[place]], unit)
        show("  ratio", [many[place] / few[place]])


def main() -> None:
    chain()
    grids()
