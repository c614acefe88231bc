"""Agents' live samples, as Prometheus metrics. A node that has gone leaves only its absence."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain

from hoplab.engine.analysis.energy import usual_model
from hoplab.model.wire.messages import Live, readings
from hoplab.server.agents.fleet import Agent, Fleet

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
Sample = tuple[str, dict[str, str], float]
_AT_ONCE = 200
"""Nodes between which agents and other requests are served."""
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})

_GAUGES = {
    "node_up": "1 while the node's agent is connected.",
    "node_silent_seconds": "Since the node's last word. 0 while it is away on purpose.",
    "run_info": "1 for each node of a running run. Labels: run, name, role.",
    "rtt_seconds": "The last round-trip time that the node measured in this run.",
    "jitter_seconds": "RFC 3550 jitter of the node's last RTT or UDP measurement in this run.",
    "loss_ratio": "The share of lost probes in the node's last RTT measurement in this run.",
    "goodput_bits_per_second": "Goodput of the last flow that the node received in this run.",
    "throughput_bits_per_second": "On the interface, in the last second. Label: direction.",
    "power_watts": "The latest reading of the node's meter, with idle draw. Label: source.",
    "temperature_celsius": "The node's hottest sensor.",
    "battery_ratio": "The charge of the node's battery, from 0 to 1.",
    "on_battery": "1 while the node is unplugged.",
}
_COUNTERS = {
    "cpu_seconds": "CPU time of the node; of its own processes if it is virtual.",
    "agent_cpu_seconds": "CPU time of the agent.",
    "radio_bytes": "Bytes on the node's interface. Label: direction, sent or received.",
    "energy_joules": "Modelled from the node's CPU time alone, above idle. Label: source.",
    "signatures_made": "Signatures that the node's packet path has made.",
    "signatures_checked": "Signatures that the node's packet path has checked.",
    "packets_rejected": "Packets that the node's packet path has rejected.",
    "broken_proofs": "Trials whose proof had a fault that names the node.",
    "live_samples": "Live samples that the controller has received from the node.",
}


FAMILIES = {name: (f"hoplab_{name}", "gauge", text) for name, text in _GAUGES.items()} | {
    name: (f"hoplab_{name}_total", "counter", text) for name, text in _COUNTERS.items()
}
"""Each one's series, type and meaning."""


async def exposition(fleet: Fleet) -> str:
    """In Prometheus' text format. Its client library takes half a second for a thousand nodes."""
    lines = {
        name: [f"# HELP {series} {text}\n# TYPE {series} {kind}\n"]
        for name, (series, kind, text) in FAMILIES.items()
    }
    nodes = [(agent.hello.name, _samples(agent)) for agent in fleet.shown]
    nodes += [(name, _absence(seen)) for name, seen in fleet.missing.values()]
    for count, (node, samples) in enumerate(nodes, 1):
        own = _labels(node)
        for name, more, value in samples:
            labels = _labels(node, *more.items()) if more else own
            lines[name].append(f"{FAMILIES[name][0]}{{{labels}}} {float(value)!r}\n")
        if not count % _AT_ONCE:
            await asyncio.sleep(0)
    return "".join(chain.from_iterable(lines.values()))


@lru_cache(maxsize=2**15)
def _labels(node: str, *more: tuple[str, str]) -> str:
    pairs = sorted([("node", node), *more])
    return ",".join(f'{key}="{value.translate(_ESCAPES)}"' for key, value in pairs)


def _absence(seen: datetime) -> Iterator[Sample]:
    yield "node_up", {}, 0
    yield "node_silent_seconds", {}, (datetime.now(UTC) - seen).total_seconds()


def _samples(agent: Agent) -> Iterator[Sample]:
    yield "node_up", {}, int(agent.online)
    yield "node_silent_seconds", {}, agent.silent_seconds
    yield "broken_proofs", {}, agent.broken_proofs
    yield "live_samples", {}, agent.live_count
    if part := agent.assignment:
        yield (
            "run_info",
            {"run": str(part.attempt.run), "name": part.run_name, "role": part.role},
            1,
        )
    if agent.live:
        yield from _reported(agent.live[0], agent.live[-1])
        model = usual_model(agent.hello.inventory.hardware, virtual=agent.hello.virtual)
        yield "energy_joules", {"source": "model"}, model.cpu_joules(agent.live[-1].totals)


def _reported(previous: Live, latest: Live) -> Iterator[Sample]:
    before, now = previous.totals, latest.totals
    yield "cpu_seconds", {}, now.cpu_seconds
    yield "agent_cpu_seconds", {}, now.agent_cpu_seconds
    for direction, earlier, total in (
        ("sent", before.tx_bytes, now.tx_bytes),
        ("received", before.rx_bytes, now.rx_bytes),
    ):
        yield "radio_bytes", {"direction": direction}, total
        if now.seconds > before.seconds and total >= earlier:
            rate = (total - earlier) * 8 / (now.seconds - before.seconds)
            yield "throughput_bits_per_second", {"direction": direction}, rate
    for name, value in readings(latest.gauges).items():
        if name in FAMILIES:
            yield name, {"source": latest.meter or ""} if name == "power_watts" else {}, value
