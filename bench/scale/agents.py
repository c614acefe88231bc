"""Thousands of simulated agents that report each second, while users and Prometheus ask."""

import asyncio
import json
import multiprocessing
import re
import resource
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from multiprocessing.synchronize import Event
from statistics import quantiles

from websockets.asyncio.client import connect

from bench.scale.common import peak_megabytes, show
from bench.scale.release import today_and_released
from hoplab.model.wire.messages import Check
from tests.support.harness import BIN, CHAIN, Hoplab, rtt
from tests.support.serving import Identity, Server

SECONDS, REQUESTS_PER_SECOND = 60, 20
GAUGES = ("signatures_made", "signatures_checked", "packets_rejected", "temperature_celsius")


async def _agent(identity: Identity, port: int, everyone: asyncio.Barrier, delay: float) -> None:
    async with connect(
        f"ws://127.0.0.1:{port}/api/v1/agent", proxy=None, open_timeout=120, ping_interval=None
    ) as link:
        await link.send(identity.hello(await link.recv()))
        assert json.loads(await link.recv())["type"] == "welcome"
        await everyone.wait()
        start = time.monotonic() + delay
        for second in range(SECONDS):
            await asyncio.sleep(start + second - time.monotonic())
            totals = {
                "seconds": second,
                "cpu_seconds": second / 7,
                "agent_cpu_seconds": second / 99,
            }
            totals |= dict.fromkeys(("tx_bytes", "rx_bytes", "kernel_forwarded"), second * 1234)
            gauges = dict.fromkeys(GAUGES, second * 1.0) | {"radios_on": 1}
            await link.send(json.dumps({"type": "live", "totals": totals, "gauges": gauges}))


def simulate(count: int, port: int, token: str, ready: Event) -> None:
    """Each has the inventory of a real agent."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    found = json.loads(subprocess.check_output([BIN / "hoplab-agent", "doctor", "--json"]))
    checks = [Check(**check) for check in found]

    async def everyone() -> None:
        barrier = asyncio.Barrier(count + 1)
        agents = [Identity(f"n{number}", token, checks, model="pi4") for number in range(count)]
        running = asyncio.gather(
            *(_agent(a, port, barrier, n / count) for n, a in enumerate(agents))
        )
        await barrier.wait()
        ready.set()
        await running

    asyncio.run(everyone())


def measure(hoplab: Hoplab, count: int) -> float:
    """Gives the 99th percentile."""
    server, times = Server(hoplab), defaultdict(list)
    arguments = (count, server.port, server.token("enrol"), ready := multiprocessing.Event())
    (fleet := multiprocessing.Process(target=simulate, args=arguments)).start()
    assert ready.wait(120)
    server.post("nodes/n0/drain")
    waiting = {"nodes": {"a": {"name": "n0"}, "b": {}, "c": {}, "d": {}}, "measure": [rtt()]}
    run = server.post("runs", source=json.dumps(CHAIN | waiting))["id"]

    def ask(name: str, path: str, due: float) -> None:
        server.admin.get(path).raise_for_status()
        # From when it was due, so that a stall counts for every request that it holds up.
        times[name].append(1000 * (time.perf_counter() - due))

    paths = ["runs", f"runs/{run}", f"runs/{run}/progress", "me", "reservations"]
    for path in ("nodes", *paths):
        server.get(path)
    start, turns = time.perf_counter(), cycle(paths)
    with ThreadPoolExecutor(16) as pool:
        asked = []
        for tick in range((SECONDS - 5) * REQUESTS_PER_SECOND):
            time.sleep(max(0, (due := start + tick / REQUESTS_PER_SECOND) - time.perf_counter()))
            name, path = "other routes", f"/api/v1/{next(turns)}"
            if tick % REQUESTS_PER_SECOND == 0:
                name = path = "/metrics"
            elif tick % (3 * REQUESTS_PER_SECOND) == 10:
                name = path = "/api/v1/nodes"
            asked.append(pool.submit(ask, name, path, due))
    for each in asked:
        each.result()
    fleet.join()
    assert fleet.exitcode == 0
    text = server.admin.get("/metrics").text
    received = sum(map(float, re.findall(r"^hoplab_live_samples_total\S* (\S+)", text, re.M)))
    every = [each for own in times.values() for each in own]
    show(f"{count:,} agents: samples lost, of {count * SECONDS:,}", [count * SECONDS - received])
    show(f"  p99 of all {len(every):,} requests", [p99 := quantiles(every, n=100)[-1]], "ms")
    for name, own in times.items():
        show(f"  {name}", own, "ms")
    show("  the controller's peak memory", [peak_megabytes(server.process.pid)], "MB")
    return p99


def main() -> None:
    with today_and_released() as (own, old):
        print("The release:")
        released = measure(old, 1000)
        old.close()
        print("Today:")
        show("  p99, against the release's", [measure(own, 5000) / released])
