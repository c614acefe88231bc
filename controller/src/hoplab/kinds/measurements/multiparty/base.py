"""What contracts, group keys and key establishment share: one task, and its record."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, ClassVar

from pydantic import AfterValidator

from hoplab.kinds.measurements.base import Measurement
from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import UsesCryptography
from hoplab.kinds.measurements.path import LONGEST_SECONDS, SEGMENT, PathModel, timeout_used
from hoplab.model.results.figures import MS, NUMBER, Figures
from hoplab.model.section import Role, rarely
from hoplab.model.topology import distinct
from hoplab.model.units import DURATION, SECOND, Nanoseconds
from hoplab.model.wire.abilities import MULTIPARTY, Ability
from hoplab.model.wire.base import Task
from hoplab.model.wire.multiparty import (
    MultipartyFacts,
    MultipartyPath,
    MultipartyTask,
    Peer,
    Record,
    Subject,
)

Roles = Annotated[list[Role], AfterValidator(distinct)]
_LEAST_DATAGRAM = 24
_WORTH_A_WARNING = 0.05
_USUAL_TIMEOUT_SECONDS = 600
_MOST_TRIES = 30
_TURNS_PER_PARTY = 20


class MultipartyFigures(Figures):
    duration_ms: Annotated[float | None, MS] = None
    computing_ms: Annotated[float | None, MS] = None
    """The computing time of the busiest party."""
    datagrams: Annotated[int | None, NUMBER] = None
    """Fragments of messages that were sent."""
    retries: Annotated[int | None, NUMBER] = None
    """Fragments that were sent again."""
    signals: Annotated[int | None, NUMBER] = None
    """Control messages: offers, requests and acknowledgments."""
    timeout: str | None = None
    """The one that applied, also if the experiment left it out."""


class Transcript:
    """The records of all parties, by role."""

    def __init__(self, step_data: Mapping[str, StepData], roles: list[str]) -> None:
        self._facts = {role: step_data[role].read(MultipartyFacts) for role in roles}
        self.warnings: list[str] = []

    @property
    def absent(self) -> list[str]:
        return [role for role, facts in self._facts.items() if not facts.traffic]

    @cached_property
    def records(self) -> dict[str, Record]:
        return {role: facts.record for role, facts in self._facts.items() if facts.record}

    @property
    def shares_cores(self) -> bool:
        """Parties that run at their own speed on one machine."""
        own_speed = [role for role, record in self.records.items() if not record.device_ns]
        return sum(self._facts[role].virtual for role in own_speed) > 1

    def sent(self, *classes: str) -> tuple[int, int]:
        """Messages, and their payload's bytes."""
        sent = [s for record in self.records.values() for s in record.sent if s.of_class in classes]
        return sum(each.count for each in sent), sum(each.bytes for each in sent)

    def done(self, operation: str) -> int:
        return sum(record.operations.get(operation, 0) for record in self.records.values())

    def digests(self, key: str) -> dict[str, str]:
        return {role: r.digests[key] for role, r in self.records.items() if key in r.digests}

    def milliseconds(self, began: str = "began", ended: str = "ended") -> float | None:
        """From the first party's start to the last one's end."""
        starts, ends = (
            {role: r.marks[mark] for role, r in self.records.items() if mark in r.marks}
            for mark in (began, ended)
        )
        if not starts or not ends:
            return None
        first, last = min(starts, key=starts.__getitem__), max(ends, key=ends.__getitem__)
        span = (ends[last] - starts[first]) / 1e6
        errors = [self._facts[role].clock_within_ms for role in (first, last) if first != last]
        if None in errors:
            self.warnings.append("a node's clock offset is unknown, so there is no duration")
            return None
        if sum(filter(None, errors)) > _WORTH_A_WARNING * span:
            self.warnings.append("the nodes' clock offsets leave the duration over 5% in doubt")
        return span

    def add_traffic(self, figures: MultipartyFigures) -> None:
        traffic = [facts.traffic for facts in self._facts.values() if facts.traffic]
        figures.datagrams = sum(each.pieces for each in traffic)
        figures.retries = sum(each.repairs for each in traffic)
        figures.signals = sum(each.signals for each in traffic)
        figures.computing_ms = max(record.computing_ns for record in self.records.values()) / 1e6


def _silence_seconds(path: PathModel) -> float:
    """Until a request and its answer have both got through, after a burst of pieces."""
    tries = path.tries(path.delivery(0) * path.delivery(SEGMENT), _MOST_TRIES)
    return 2 * path.round_trip(SEGMENT) * tries


class Multiparty(Measurement, UsesCryptography):
    timeout: Annotated[Nanoseconds, DURATION.within("1s", "12h")] | None = rarely(None)
    """The trial fails if it takes longer. Default: 10min beyond what the path needs."""

    task_types = (MultipartyTask,)
    figures: ClassVar[type[MultipartyFigures]]

    @property
    @abstractmethod
    def roles(self) -> list[str]:
        """The parties, in the order in which the agents number them."""

    @abstractmethod
    def subjects(self, context: TaskContext) -> dict[str, Subject]:
        """By role."""

    @abstractmethod
    def judge(
        self, transcript: Transcript, step_data: Mapping[str, StepData]
    ) -> Summary[MultipartyFigures]: ...

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[Ability]:
        return {MULTIPARTY} if role in self.roles else set()

    @property
    def datagram_size(self) -> int:
        return _LEAST_DATAGRAM

    @property
    def expected_seconds(self) -> float:
        return 1

    @property
    def _timeout_seconds(self) -> float:
        return self.timeout / SECOND if self.timeout else _USUAL_TIMEOUT_SECONDS

    def longest_seconds(self, path: PathModel) -> float:
        needed = _TURNS_PER_PARTY * len(self.roles) * _silence_seconds(path)
        return min(self._timeout_seconds + (0 if self.timeout else needed), LONGEST_SECONDS)

    def tasks(self, context: TaskContext) -> dict[str, Task]:
        peers = [Peer(role=role, address=context.addresses[role]) for role in self.roles]
        # A device's time is the party's own, which the timers allow for already.
        subjects, air = self.subjects(context), replace(context.path, per_frame=0, per_byte=0)
        path = MultipartyPath(
            round_trip_ns=round(air.round_trip(SEGMENT) * SECOND),
            datagram_ns=round(air.channel_seconds(SEGMENT) * SECOND),
            silence_ns=round(_silence_seconds(air) * SECOND),
        )

        def costs(role: str) -> dict[str, int]:
            device = context.devices.get(role)
            return device.times(self.operations_of(role)[0]) if device else {}

        return {
            role: MultipartyTask(
                me=me,
                parties=peers,
                port=context.port,
                costs=costs(role),
                subject=subjects[role],
                path=path,
            )
            for me, role in enumerate(self.roles)
        }

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[MultipartyFigures]:
        transcript = Transcript(step_data, self.roles)
        timeout = timeout_used(self.timeout, self.longest_seconds(step_data[self.roles[0]].path))
        if transcript.absent:
            unknown = self.figures(duration_ms=None, timeout=timeout)
            return Summary(unknown, error=f"{transcript.absent[0]} did not report")
        own = self.judge(transcript, step_data)
        own.figures.timeout = timeout
        transcript.add_traffic(own.figures)
        return replace(own, warnings=list(dict.fromkeys([*own.warnings, *transcript.warnings])))
