"""What is asked, and the form of the answer."""

from dataclasses import dataclass
from typing import Literal

from hoplab.experiment.profiles import built_in
from hoplab.model.device import Device, Power
from hoplab.model.results.base import Result
from hoplab.studies.formulas.strength import ENOUGH_TODAY, strength

Topic = Literal["signatures", "group", "keys", "contract"]
Measure = Literal["time", "bytes", "energy"]


@dataclass(frozen=True)
class Question:
    device: Device
    hops: list[int]
    """Route lengths. One that is listed twice counts twice."""
    group: int
    senders: int
    packets_per_second: float
    level: int
    by: Measure

    @property
    def power(self) -> Power:
        power = self.device.power or built_in("wins").power
        assert power
        return power

    def energy_mj(self, computing_ms: float, bytes_on_air: float) -> float:
        """Each byte is sent once and received once."""
        power = self.power
        radio = next(iter(power.sending.values())) + power.receiving
        return (computing_ms * power.cpu / 1e3 + bytes_on_air * 8 / power.rate * radio) / 1e3

    def milliseconds(self, scheme: str) -> dict[str, float]:
        return {name: time / 1e6 for name, time in self.device.times(scheme).items()}


class Option(Result):
    name: str
    scheme: str
    """The cryptography that it uses."""
    time_ms: float | None
    bytes: float
    energy_mj: float | None
    working: str
    strength: int = 0
    too_weak_today: bool = False
    meets_level: bool = False


class Ranking(Result):
    topic: Topic
    title: str
    model: str
    options: list[Option]
    """The best of those that meet the level comes first."""
    findings: list[str] = []

    @property
    def fit(self) -> list[Option]:
        return [option for option in self.options if option.meets_level]


def ranked(options: list[Option], question: Question) -> list[Option]:
    for option in options:
        option.strength = strength(option.scheme)
        option.too_weak_today = option.strength < ENOUGH_TODAY
        option.meets_level = option.strength >= question.level

    def rank(option: Option) -> tuple[bool, bool, float, float]:
        cost = {"time": option.time_ms, "bytes": option.bytes, "energy": option.energy_mj}[
            question.by
        ]
        return not option.meets_level, cost is None, cost or 0, option.bytes

    return sorted(options, key=rank)


class Advice(Result):
    device: str
    rankings: list[Ranking]
    rsa_cheaper_from_relays: dict[str, int | None]
    """By the curve that it is set against."""
    key_pairs: int
    shared_keys: int
    certificates_cheaper_from_nodes: dict[str, int]
    notes: list[str]
