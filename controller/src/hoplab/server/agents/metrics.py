"""Agents' live samples, as Prometheus metrics. A node that has gone leaves only its absence."""

import asyncio
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from operator import attrgetter

from hoplab.engine.analysis.energy import usual_model
from hoplab.model.wire.messages import readings
from hoplab.server.agents.fleet import Agent, Fleet

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
Values = Iterable[tuple[str, float]]
"""Of one family, each after its labels."""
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
_OF_AN_AGENT = {
    "node_up": "online",
    "node_silent_seconds": "silent_seconds",
    "broken_proofs": "broken_proofs",
    "live_samples": "live_count",
}

FAMILIES = {name: (f"hoplab_{name}", "gauge", text) for name, text in _GAUGES.items()} | {
    name: (f"hoplab_{name}_total", "counter", text) for name, text in _COUNTERS.items()
}
"""Each one's series, type and meaning."""


async def exposition(fleet: Fleet) -> str:
    """In Prometheus' text format. Its client library takes half a second for a thousand nodes."""
    parts = {
        name: [f"# HELP {series} {text}\n# TYPE {series} {kind}\n"]
        for name, (series, kind, text) in FAMILIES.items()
    }
    agents, missing = fleet.shown, list(fleet.missing.values())
    for start in range(0, len(agents), _AT_ONCE):
        some = agents[start : start + _AT_ONCE]
        for name, values in chain(_of_agents(some), _reported(some)):
            parts[name].append(_lines(name, values))
        await asyncio.sleep(0)
    for name, values in _of_the_missing(missing):
        parts[name].append(_lines(name, values))
    return "".join(chain.from_iterable(parts.values()))


def _lines(name: str, values: Values) -> str:
    series = FAMILIES[name][0]
    return "".join([f"{series}{{{labels}}} {float(value)!r}\n" for labels, value in values])


@lru_cache(maxsize=2**15)
def _labels(node: str, *more: tuple[str, str]) -> str:
    pairs = sorted([("node", node), *more])
    return ",".join(f'{key}="{value.translate(_ESCAPES)}"' for key, value in pairs)


def _of_the_missing(nodes: list[tuple[str, datetime]]) -> Iterator[tuple[str, Values]]:
    now = datetime.now(UTC)
    yield "node_up", [(_labels(name), 0) for name, _ in nodes]
    yield "node_silent_seconds", [(_labels(n), (now - seen).total_seconds()) for n, seen in nodes]


def _of_agents(agents: list[Agent]) -> Iterator[tuple[str, Values]]:
    own = [_labels(agent.hello.name) for agent in agents]
    for name, attribute in _OF_AN_AGENT.items():
        yield name, zip(own, map(attrgetter(attribute), agents), strict=True)
    for agent in agents:
        if part := agent.assignment:
            about = ("run", str(part.attempt.run)), ("name", part.run_name), ("role", part.role)
            yield "run_info", [(_labels(agent.hello.name, *about), 1)]


def _reported(agents: list[Agent]) -> Iterator[tuple[str, Values]]:
    found: dict[str, list[tuple[str, float]]] = {name: [] for name in FAMILIES}
    for agent in agents:
        if not agent.live:
            continue
        hello, before, latest = agent.hello, agent.live[0].totals, agent.live[-1]
        now, (own, sent, received, modelled) = latest.totals, _usual_labels(hello.name)
        model = usual_model(hello.inventory.hardware, virtual=hello.virtual)
        found["cpu_seconds"].append((own, now.cpu_seconds))
        found["agent_cpu_seconds"].append((own, now.agent_cpu_seconds))
        found["energy_joules"].append((modelled, model.cpu_joules(now)))
        for labels, earlier, total in (
            (sent, before.tx_bytes, now.tx_bytes),
            (received, before.rx_bytes, now.rx_bytes),
        ):
            found["radio_bytes"].append((labels, total))
            if now.seconds > before.seconds and total >= earlier:
                rate = (total - earlier) * 8 / (now.seconds - before.seconds)
                found["throughput_bits_per_second"].append((labels, rate))
        for name, value in readings(latest.gauges).items():
            if name == "power_watts":
                found[name].append((_labels(hello.name, ("source", latest.meter or "")), value))
            elif name in found:
                found[name].append((own, value))
    yield from found.items()


@lru_cache(maxsize=2**14)
def _usual_labels(node: str) -> tuple[str, ...]:
    more = ("direction", "sent"), ("direction", "received"), ("source", "model")
    return _labels(node), *(_labels(node, each) for each in more)
