"""Agents' live samples, as Prometheus metrics. A node that has gone leaves only `node_up`."""

from collections.abc import Iterator

from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from hoplab.analysis.energy import WINS
from hoplab.fleet.agents import Agent, Fleet

_GAUGES = {
    "node_up": "1 while the node's agent is connected.",
    "run_info": "1 for each node of a running run.",
    "rtt_seconds": "The last round-trip time that the node measured in this run.",
    "jitter_seconds": "RFC 3550 jitter of the node's last RTT or UDP measurement in this run.",
    "goodput_bits_per_second": "Goodput of the last flow that the node received in this run.",
    "throughput_bits_per_second": "Bits on the node's interface over the last second.",
    "power_watts": "The latest reading of the node's meter, with idle draw.",
    "temperature_celsius": "The node's hottest sensor.",
    "battery_ratio": "The charge of the node's battery, from 0 to 1.",
    "on_battery": "1 while the node is unplugged.",
}
_COUNTERS = {
    "cpu_seconds": "CPU time of the node; of its own processes if it is virtual.",
    "agent_cpu_seconds": "CPU time of the agent.",
    "radio_bytes": "Bytes on the node's interface.",
    "energy_joules": "Energy that the WINS model gives for the node's CPU time and bytes.",
}
_SET_BY_AGENT = (
    "rtt_seconds",
    "jitter_seconds",
    "goodput_bits_per_second",
    "temperature_celsius",
    "battery_ratio",
    "on_battery",
)


class FleetCollector(Collector):
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def collect(self) -> Iterator[Metric]:
        families = {
            name: Metric(f"hoplab_{name}", text, kind)
            for kind, texts in (("gauge", _GAUGES), ("counter", _COUNTERS))
            for name, text in texts.items()
        }
        for agent in self._fleet.agents.values():
            for name, labels, value in _samples(agent):
                series = families[name].name + ("_total" if name in _COUNTERS else "")
                families[name].add_sample(series, {"node": agent.hello.name} | labels, value)
        yield from families.values()


def _samples(agent: Agent) -> Iterator[tuple[str, dict[str, str], float]]:
    yield "node_up", {}, int(agent.online)
    if part := agent.engagement:
        yield "run_info", {"run": part.run, "name": part.run_name, "role": part.role}, 1
    if not agent.live:
        return
    before, now = agent.live[0].totals, agent.live[-1].totals
    yield "cpu_seconds", {}, now.cpu_seconds
    yield "agent_cpu_seconds", {}, now.agent_cpu_seconds
    yield "energy_joules", {"source": "model"}, WINS.joules(now)
    for direction, earlier, total in (
        ("sent", before.tx_bytes, now.tx_bytes),
        ("received", before.rx_bytes, now.rx_bytes),
    ):
        yield "radio_bytes", {"direction": direction}, total
        if now.seconds > before.seconds and total >= earlier:
            rate = (total - earlier) * 8 / (now.seconds - before.seconds)
            yield "throughput_bits_per_second", {"direction": direction}, rate
    for name, value in agent.live[-1].gauges.items():
        if name in _SET_BY_AGENT:
            yield name, {}, value
        elif name == "power_watts":
            yield name, {"source": agent.live[-1].meter or ""}, value
