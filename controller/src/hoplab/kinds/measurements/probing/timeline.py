from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from ipaddress import IPv4Address
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hoplab.kinds.measurements.data import Phase, StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import ChangesTopology, Restricted
from hoplab.kinds.measurements.probing.events import Event, phases_of, schedule_of
from hoplab.kinds.measurements.probing.probes import (
    ProbeDetail,
    Probing,
    RttFacts,
    RttTask,
    late_probes,
    still_under_way,
)
from hoplab.kinds.measurements.probing.recovery import IN_A_ROW, first_affected, recovery_ms
from hoplab.kinds.measurements.probing.timeline_figures import ChangeFigures, TimelineFigures
from hoplab.kinds.radios.section import Radio
from hoplab.model import limits
from hoplab.model.schedule import TICK_MS, LinkSchedule
from hoplab.model.section import fold
from hoplab.model.statistics import distribution
from hoplab.model.topology import Topology
from hoplab.model.units import DURATION, SECOND, Nanoseconds, written
from hoplab.model.wire.abilities import TIMELINE, Ability
from hoplab.model.wire.base import U16, U32, Side, Task, Wire
from hoplab.model.wire.network import Network
from hoplab.model.wire.proof import ChangeFacts
from hoplab.model.wire.results import Sample

_SIZE, _MOST_PROBES = 64, 100_000
_SLOW_CHANGE_MS = 150
_MOST_SINGLE_EVENTS = 50
_NOTICEABLE_LOSS = 0.02
_EACH_CHANGE = (
    "; the links were probed after each change, and recovery ran from the first lost probe, "
    "counting those in flight, to the first of three that came back in a row."
)


class PhasePlan(Wire):
    from_ms: U32
    until_ms: U32
    network: Network
    stopped: bool
    """The node's routing daemon does not run."""
    news: str


class TimelineFacts(ChangeFacts, RttFacts):
    pass


class TimelineTask(Task):
    type: Literal["timeline"] = "timeline"
    port: U16
    phases: list[PhasePlan]
    probe: RttTask | None
    daemon_turns_ms: list[U32] | None = None
    """Set if the plan's schedule changes the links: when the routing daemon ends, when it starts
    again, and so on in turn."""

    facts = (TimelineFacts,)
    details = (ProbeDetail,)


class Timeline(Probing, Restricted, ChangesTopology):
    """Changes the network at set times, and probes a path to time each recovery."""

    type: Literal["timeline"] = "timeline"
    events: Annotated[list[Event], Field(min_length=1, max_length=limits.EVENTS)]
    """The changes, in order of time. If they are over 50, or any are less than a second apart,
    the result sums them up."""
    duration: Annotated[Nanoseconds, DURATION.within("2s", "12h")] = written("30s")
    """How long the time line lasts. Afterwards the topology is restored."""
    interval: Annotated[Nanoseconds, DURATION.within("1ms", "1min")] = written("10ms")
    """The time between probes, and so the resolution of recovery times."""

    task_types = (TimelineTask,)
    method = (
        "For {duration}, {from} probed {to} every {interval} while the network changed ({changes}"
    )
    figures = TimelineFigures

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        times, tick = [event.at for event in self.events], TICK_MS * 10**6
        if any(later != earlier and later < earlier + tick for earlier, later in pairwise(times)):
            raise ValueError(f"put events in order, at the same time or {TICK_MS}ms or more apart.")
        if times[-1] + (tick if self.is_dense else SECOND) > self.duration:
            least = f"{TICK_MS}ms" if self.is_dense else "a second"
            raise ValueError(f"duration must be {least} or more after the last event.")
        is_coarse = not self.is_dense and self.interval * 5 > self._shortest
        if not 1 <= self.duration // self.interval <= _MOST_PROBES or is_coarse:
            raise ValueError(f"interval must give 5 probes a change, and {_MOST_PROBES:,} at most.")
        return self

    @cached_property
    def is_dense(self) -> bool:
        times = sorted({0, *(event.at for event in self.events)})
        is_close = any(later < earlier + SECOND for earlier, later in pairwise(times))
        return is_close or len(self.events) > _MOST_SINGLE_EVENTS

    @property
    def _shortest(self) -> int:
        times = sorted({*(event.at for event in self.events), self.duration})
        return min(later - earlier for earlier, later in pairwise(times))

    def gives(self, figure: str) -> bool:
        numbers = [str(n + 1) for n in range(len({event.at for event in self.events}))]
        match fold(figure).split("."):
            case ["changes", number, _] if self.is_dense or number not in numbers:
                return False
        return super().gives(figure)

    @property
    def described(self) -> dict[str, Any]:
        changes = "; ".join(f"{e.words} at {DURATION.format(e.at)}" for e in self.events)
        if self.is_dense:
            course = f"{len(self.events):,} events), and the links were sampled meanwhile."
        else:
            course = f"{changes}){_EACH_CHANGE}"
        return super().described | {"changes": course}

    @property
    def datagram_size(self) -> int:
        return _SIZE

    @property
    def expected_seconds(self) -> float:
        return self.duration / SECOND

    def phases(self, topology: Topology) -> list[Phase]:
        return [] if self.is_dense else list(phases_of(self.events, topology))

    def schedule(self, topology: Topology, roles: Sequence[str]) -> LinkSchedule:
        return schedule_of(self.events, topology, roles, self.delay)

    def incompatibility(self, topology: Topology, radio: Radio) -> str | None:
        for use in radio.uses(topology, topology.roles):
            if not use.kind.driver.own_interface:
                return f"a timeline cannot change {use.kind.name.title()} links. Use Wi-Fi."
        try:
            named = (role for event in self.events for role in event.roles)
            self.schedule(topology, list(dict.fromkeys([*topology.roles, *named])))
        except ValueError as error:
            return str(error)
        return None

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[Ability]:
        return {TIMELINE}

    def task_for(self, side: Side, server: IPv4Address, port: int) -> RttTask:
        return RttTask(
            side=side,
            server=server,
            port=port,
            size=_SIZE,
            count=self.duration // self.interval,
            interval_ns=self.interval,
            patience_ms=1000,
        )

    def tasks(self, context: TaskContext) -> dict[str, Task]:
        sides: dict[str, Side] = {self.source: "client", self.to: "server"}
        server, ends = (
            context.addresses[self.to],
            self._ends([phase for phase, _ in context.phases]),
        )

        def task(role: str) -> Task:
            phases = [
                PhasePlan(
                    from_ms=phase.at // 10**6,
                    until_ms=end // 10**6,
                    network=networks[role],
                    stopped=role in phase.stopped,
                    news=phase.news,
                )
                for (phase, networks), end in zip(context.phases, ends, strict=True)
            ]
            probe = self.task_for(sides[role], server, context.port) if role in sides else None
            fitted = probe and self.fitted(probe, context.path)
            turns = [e.at // 10**6 for e in self.events if role in (e.stop, e.start)]
            return TimelineTask(
                port=context.proof_port,
                phases=phases,
                probe=fitted,
                daemon_turns_ms=turns if self.is_dense else None,
            )

        return {role: task(role) for role in context.addresses}

    def _ends(self, phases: Sequence[Phase]) -> list[int]:
        return [*(phase.at for phase in phases[1:]), self.duration][: len(phases)]

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[TimelineFigures]:
        own = step_data[self.source]
        probes, times = own.of("rtt_ms"), own.values("rtt_ms")
        phases = self.phases(own.topology) if own.topology else []
        followed = [each.read(TimelineFacts).phases for each in step_data.values()]
        if not probes or any(len(each) != len(phases) for each in followed):
            return Summary(
                TimelineFigures(changes={}), error="not every node followed the time line"
            )
        changes, warnings = {}, late_probes(probes, self.interval)
        if isinstance(own.task, TimelineTask):
            warnings += still_under_way(replace(own, task=own.task.probe), probes)
        lates = [max(each[index].late_ms for each in followed) for index in range(len(phases))]
        starts = self._starts(own, probes, phases, lates)
        if phases:
            warnings += self._warnings(own, probes[: starts[0]], phases, max(times, default=0))
        for index, (phase, late_ms) in enumerate(zip(phases, lates, strict=True)):
            during = probes[starts[index] : starts[index + 1]]
            changes[str(index + 1)] = change = self._change(phase, during, late_ms)
            change.hops = change.hops if own.counts_hops else None
            if change.recovered == 0:
                then = "so its recovery_ms is null, and a mean leaves this trial out"
                warnings.append(f"the path did not recover from {phase.news} in time, {then}")
            if late_ms > _SLOW_CHANGE_MS:
                warnings.append(f"a node took over {_SLOW_CHANGE_MS} ms to {phase.news}")
        figures = TimelineFigures(
            sent=len(probes),
            received=len(times),
            loss=1 - len(times) / len(probes),
            rtt_ms=distribution(times),
            changes=changes,
        )
        return Summary(figures, 2 * _SIZE * len(times), warnings)

    def _starts(
        self, own: StepData, probes: list[Sample], phases: Sequence[Phase], lates: list[float]
    ) -> list[int]:
        """The place of each change's first probe, and then the end."""
        round_trip = 2 * own.path.delay if own.path.is_emulated else 0
        starts, working_since = [], 0
        for phase, end, late_ms in zip(phases, self._ends(phases), lates, strict=True):
            at, until = phase.at / SECOND, end / SECOND
            starts.append(first_affected(probes, at, working_since, round_trip))
            # Probes that an earlier outage loses are not in flight at the next change.
            following = [n for n, probe in enumerate(probes) if at <= probe.time_s < until]
            answered = (
                n for n in following if probes[n].value and probes[n].time_s >= at + late_ms / 1000
            )
            working_since = next(answered, following[-1] + 1 if following else len(probes))
        return [*starts, len(probes)]

    def _warnings(
        self, own: StepData, before: list[Sample], phases: Sequence[Phase], longest_ms: float
    ) -> list[str]:
        warnings = []
        lost = sum(probe.value is None for probe in before) / len(before) if before else 0
        if own.path.is_emulated:
            lost = max(lost, 1 - own.path.delivery(_SIZE) ** 2)
            longest_ms = max(longest_ms, 2000 * own.path.delay)
        if lost > _NOTICEABLE_LOSS:
            chance = "so recovery_ms includes losses that no change caused"
            warnings.append(f"the path loses probes even without a change, {chance}")
        gaps = [later.at - earlier.at for earlier, later in pairwise(phases)]
        if gaps and min(gaps) < longest_ms * 10**6:
            warnings.append("changes are less than a round trip apart, so their losses overlap")
        return warnings

    def _change(self, phase: Phase, probes: list[Sample], late_ms: float) -> ChangeFigures:
        has_route = bool(phase.topology.route(self.source, self.to))
        recovery = recovery_ms(probes, phase.at / SECOND + late_ms / 1000) if has_route else None
        replies = [probe for probe in probes if probe.value is not None]
        last = Counter(int(reply.read(ProbeDetail)["hops_out"]) for reply in replies[-IN_A_ROW:])
        return ChangeFigures(
            at_s=phase.at / SECOND,
            what=phase.news,
            has_route=has_route,
            recovered=int(recovery is not None) if has_route else None,
            recovery_ms=recovery,
            loss=1 - len(replies) / len(probes) if probes else None,
            hops=last.most_common(1)[0][0] if recovery is not None else None,
            in_force_after_ms=late_ms,
        )
