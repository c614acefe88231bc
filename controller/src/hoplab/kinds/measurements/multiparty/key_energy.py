"""The energy of a key establishment, from the operations and bits that its parties counted."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated

from hoplab.model.device import Device, Power
from hoplab.model.results.figures import MJ, Figures
from hoplab.model.topology import Topology
from hoplab.model.wire.multiparty import HEADER_BYTES, Record

_IP_AND_UDP_BYTES = 28


class NodeEnergy(Figures):
    computing_mj: Annotated[float | None, MJ] = 0
    """Null if the profile has no time for an operation."""
    radio_mj: Annotated[float, MJ] = 0
    """For the messages that it sent, relayed and received."""


class EnergyApart(Figures):
    """What the paper's model leaves out."""

    integrity_tags: float = 0
    key_checks: float = 0
    headers: float = 0
    overhearing: float = 0
    idle: float | None = None


class KeyEnergy:
    def __init__(self, devices: Mapping[str, Device], topology: Topology, free: str | None) -> None:
        """`free` is a role on mains power, whose energy does not count."""
        self._devices, self._topology, self._free = devices, topology, free
        self.by_role: dict[str, NodeEnergy] = defaultdict(NodeEnergy)
        self.apart = EnergyApart()
        self.untimed: set[str] = set()

    def _power(self, role: str) -> Power:
        power = self._devices[role].power
        assert power
        return power

    def _radio_mj(self, role: str, size: int, *, sending: bool) -> float:
        power = self._power(role)
        microwatts = next(iter(power.sending.values())) if sending else power.receiving
        return 0 if role == self._free else size * 8 / power.rate * microwatts / 1e3

    def add_computing(self, role: str, scheme: str, record: Record) -> None:
        times = self._devices[role].times(scheme)
        done = {name: count for name, count in record.operations.items() if count}
        self.untimed |= (lacking := done.keys() - times.keys())
        nanoseconds = sum(count * times.get(name, 0) for name, count in done.items())
        spent = 0 if role == self._free else nanoseconds * self._power(role).cpu / 1e12
        self.by_role[role].computing_mj = None if lacking - {"decompress"} else spent

    def add_messages(self, role: str, parties: list[str], record: Record) -> None:
        for sent in (each for each in record.sent if each.of_class in ("messages", "key_checks")):
            for sender, receiver in pairwise(
                self._topology.route(role, parties[sent.to or 0]) or []
            ):
                size = sent.bytes + sent.count * self._power(sender).overhead

                def hop(
                    size: int, ends: tuple[str, str] = (sender, receiver)
                ) -> tuple[float, float]:
                    return self._radio_mj(ends[0], size, sending=True), self._radio_mj(
                        ends[1], size, sending=False
                    )

                if sent.of_class == "key_checks":
                    self.apart.key_checks += sum(hop(size))
                    continue
                for end, spent in zip((sender, receiver), hop(size), strict=True):
                    self.by_role[end].radio_mj += spent
                self.apart.integrity_tags += sum(hop(sent.tag_bytes))
                self.apart.headers += sum(hop(sent.count * (_IP_AND_UDP_BYTES + HEADER_BYTES)))
                bystanders = set(self._topology.neighbours(sender)) - {receiver}
                self.apart.overhearing += sum(
                    self._radio_mj(each, size, sending=False) for each in sorted(bystanders)
                )

    def idle_mj(self, milliseconds: float | None) -> float | None:
        """Of the nodes that took part, had they listened all the while."""
        draws = [self._power(role).idle for role in self.by_role if role != self._free]
        if milliseconds is None or None in draws:
            return None
        return sum(filter(None, draws)) * milliseconds / 1e6
