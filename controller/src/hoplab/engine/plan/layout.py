"""Addresses, ports and the order of a trial's steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address

# RFC 2544 sets 198.18.0.0/15 aside for benchmarks, so no house or campus network uses it.
_LINK_NETWORK = IPv4Address("198.18.0.0")
_PATH_NETWORK = IPv4Address("198.19.0.0")

FIRST_MEASUREMENT_STEP = 2

PATH_PORT = 19000
PROBE_PORTS = {"before": 19001, "after": 19002}
PEERS_PORT = 19003
ROUTING_PORT = 19004
TIMELINE_PORT = 19005
STEP_PORTS = range(20000, 30000)


def link_addresses(roles: Iterable[str]) -> dict[str, IPv4Address]:
    """On the radio."""
    return {role: _LINK_NETWORK + number for number, role in enumerate(roles, 1)}


def path_addresses(roles: Iterable[str]) -> dict[str, IPv4Address]:
    """On the agent's packet path."""
    return {role: _PATH_NETWORK + number for number, role in enumerate(roles, 1)}


def lead_seconds(nodes: int) -> float:
    """From the order to measure until virtual nodes begin. Taking that order keeps the machine's
    cores busy, and an emulated frame would be late meanwhile."""
    return 0.003 * nodes


@dataclass(frozen=True)
class StepLayout:
    """The step numbers of a trial: proof, measurements, proof."""

    measurement_count: int

    @property
    def measurements(self) -> range:
        return range(FIRST_MEASUREMENT_STEP, FIRST_MEASUREMENT_STEP + self.measurement_count)

    @property
    def proofs(self) -> dict[str, tuple[int, int]]:
        """The steps that prove the links and the paths."""
        end = self.measurements.stop
        return {"before": (0, 1), "after": (end, end + 1)}

    def port(self, trial: int, step: int) -> int:
        """A fresh one for each step, so that nothing of an earlier flow can answer."""
        steps = self.measurement_count + 4
        return STEP_PORTS[(trial * steps + step) % len(STEP_PORTS)]
