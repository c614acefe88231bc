from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from ipaddress import IPv4Address
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hoplab.analysis.statistics import SPREAD, distribution
from hoplab.measurements import base
from hoplab.measurements.base import Column, Evidence, Flow, Site, Summary
from hoplab.measurements.events import Event, phases_of
from hoplab.measurements.rtt import RttTask, late_probes
from hoplab.spec import limits
from hoplab.spec.base import fold
from hoplab.spec.radio import Radio
from hoplab.spec.topology import Topology
from hoplab.spec.units import DURATION, SECOND, Nanoseconds, written
from hoplab.wire.base import U16, U32, Side, Task, Wire
from hoplab.wire.network import Network
from hoplab.wire.results import Sample

_SIZE, _MOST_PROBES = 64, 100_000
_IN_A_ROW = 3
_SLOW_CHANGE_MS = 150
_OF_A_CHANGE = ("recovery_ms", "recovered", "loss", "hops", "in_force_after_ms")


class Phase(Wire):
    from_ms: U32
    until_ms: U32
    network: Network
    stopped: bool
    """The node's routing daemon does not run."""
    news: str


class TimelineTask(Task):
    type: Literal["timeline"] = "timeline"
    port: U16
    phases: list[Phase]
    probe: RttTask | None


def recovery_ms(probes: Sequence[Sample], in_force_s: float) -> float | None:
    """From the first lost probe to the first of three in a row that came back. Both were sent by
    one node, so no clocks are compared."""
    for index, probe in enumerate(probes):
        answered = sum(each.value is not None for each in probes[index : index + _IN_A_ROW])
        if probe.time_s >= in_force_s and answered == _IN_A_ROW:
            first_lost = next((each for each in probes[:index] if each.value is None), probe)
            return (probe.time_s - first_lost.time_s) * 1000
    return None


class Timeline(Flow):
    """Changes the network at set times, and probes a path to time each recovery."""

    type: Literal["timeline"] = "timeline"
    events: Annotated[list[Event], Field(min_length=1, max_length=limits.EVENTS)]
    """In order of time. Changes are a second or more apart."""
    duration: Annotated[Nanoseconds, DURATION.within("2s", "12h")] = written("30s")
    """After it, the topology is put back."""
    interval: Annotated[Nanoseconds, DURATION.within("1ms", "1min")] = written("10ms")
    """From one probe to the next, which is how exact the recovery is."""

    task = TimelineTask
    method = (
        "For {duration}, {from} probed {to} every {interval} while the network changed "
        "({changes}); the links were probed after each change, and recovery ran from the first "
        "lost probe to the first of three that came back in a row."
    )
    figures = ("loss", "sent", "received", *(f"rtt_ms.{name}" for name in SPREAD))
    columns = (
        Column("Lost", "%", ("loss",), 100),
        Column("RTT", "median ms", ("rtt_ms", "median")),
    )

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        times = [*(event.at for event in self.events), self.duration]
        if times[-2] + SECOND > self.duration:
            raise ValueError("duration must be a second or more after the last event.")
        if any(later != earlier and later < earlier + SECOND for earlier, later in pairwise(times)):
            raise ValueError("put events in order, at the same time or a second or more apart.")
        if self.duration // self.interval > _MOST_PROBES or self.interval * 5 > self._shortest:
            raise ValueError(f"interval must give 5 probes a change, and {_MOST_PROBES:,} at most.")
        return self

    @property
    def _shortest(self) -> int:
        times = sorted({*(event.at for event in self.events), self.duration})
        return min(later - earlier for earlier, later in pairwise(times))

    @classmethod
    def columns_in(cls, results: Iterable[Mapping[str, Any]]) -> tuple[Column, ...]:
        changes = [each for result in results for each in (result.get("changes") or {}).items()]

        def own(number: str) -> Iterator[Column]:
            found = [change for key, change in changes if key == number and change["has_route"]]
            names = {change["what"] for change in found}
            what = names.pop() if len(names) == 1 else f"change {number}"
            what += f" ({number})" * any(c["what"] == what and k != number for k, c in changes)
            if found:
                path = ("changes", number, "recovery_ms")
                yield Column(f"Recovery: {what}", "ms", path, headline=True, needs_title=True)
            if not all(change["recovered"] for change in found):
                path = ("changes", number, "recovered")
                yield Column(f"Recovered: {what}", "%", path, 100, headline=True, needs_title=True)

        return (*(column for number in dict(changes) for column in own(number)), *cls.columns)

    @classmethod
    def figures_in(cls, result: Mapping[str, Any]) -> tuple[str, ...]:
        numbers = result.get("changes") or {}
        return (*cls.figures, *(f"changes.{n}.{name}" for n in numbers for name in _OF_A_CHANGE))

    def gives(self, figure: str) -> bool:
        numbers = range(1, len({event.at for event in self.events}) + 1)
        return fold(figure) in self.figures_in({"changes": numbers}) or super().gives(figure)

    @property
    def described(self) -> dict[str, Any]:
        changes = "; ".join(f"{e.words} at {DURATION.format(e.at)}" for e in self.events)
        return super().described | {"changes": changes}

    @property
    def datagram_size(self) -> int:
        return _SIZE

    @property
    def expected_seconds(self) -> float:
        return self.duration / SECOND

    def phases(self, topology: Topology) -> list[base.Phase]:
        return list(phases_of(self.events, topology))

    def misfit(self, topology: Topology, radio: Radio) -> str | None:
        if radio.type == "bluetooth" or radio.bluetooth:
            return "a timeline cannot change Bluetooth links. Use Wi-Fi."
        try:
            self.phases(topology)
        except ValueError as error:
            return str(error)
        return None

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[str]:
        return {"timeline"}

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

    def tasks(self, site: Site) -> dict[str, Task]:
        sides: dict[str, Side] = {self.source: "client", self.to: "server"}
        server, ends = site.addresses[self.to], self._ends([phase for phase, _ in site.phases])

        def task(role: str) -> Task:
            phases = [
                Phase(
                    from_ms=phase.at // 10**6,
                    until_ms=end // 10**6,
                    network=networks[role],
                    stopped=role in phase.stopped,
                    news=phase.news,
                )
                for (phase, networks), end in zip(site.phases, ends, strict=True)
            ]
            probe = self.task_for(sides[role], server, site.port) if role in sides else None
            return TimelineTask(port=site.proof_port, phases=phases, probe=probe)

        return {role: task(role) for role in site.addresses}

    def _ends(self, phases: Sequence[base.Phase]) -> list[int]:
        return [*(phase.at for phase in phases[1:]), self.duration]

    def summarise(self, evidence: Mapping[str, Evidence]) -> Summary:
        own = evidence[self.source]
        probes, times = own.of("rtt_ms"), own.values("rtt_ms")
        phases = self.phases(own.topology) if own.topology else []
        witnessed = [each.facts.get("phases", []) for each in evidence.values()]
        if not probes or any(len(each) != len(phases) for each in witnessed):
            return Summary({"changes": {}}, error="not every node followed the time line")
        changes, warnings = {}, late_probes(probes, self.interval)
        for index, (phase, end) in enumerate(zip(phases, self._ends(phases), strict=True)):
            late_ms = max(each[index]["late_ms"] for each in witnessed)
            during = [probe for probe in probes if phase.at <= probe.time_s * SECOND < end]
            changes[str(index + 1)] = change = self._change(phase, during, late_ms)
            if change["recovered"] == 0:
                then = "so its recovery_ms is null, and a mean leaves this trial out"
                warnings.append(f"the path did not recover from {phase.news} in time, {then}")
            if late_ms > _SLOW_CHANGE_MS:
                warnings.append(f"a node took over {_SLOW_CHANGE_MS} ms to {phase.news}")
        figures = {
            "sent": len(probes),
            "received": len(times),
            "loss": 1 - len(times) / len(probes),
            "rtt_ms": distribution(times),
            "changes": changes,
        }
        return Summary(figures, 2 * _SIZE * len(times), warnings)

    def _change(self, phase: base.Phase, probes: list[Sample], late_ms: float) -> dict[str, Any]:
        has_route = bool(phase.topology.route(self.source, self.to))
        recovery = recovery_ms(probes, phase.at / SECOND + late_ms / 1000) if has_route else None
        replies = [probe for probe in probes if probe.value is not None]
        last = Counter(int(reply.detail["hops_out"]) for reply in replies[-_IN_A_ROW:])
        return {
            "at_s": phase.at / SECOND,
            "what": phase.news,
            "has_route": has_route,
            "recovered": int(recovery is not None) if has_route else None,
            "recovery_ms": recovery,
            "loss": 1 - len(replies) / len(probes) if probes else None,
            "hops": last.most_common(1)[0][0] if recovery is not None else None,
            "in_force_after_ms": late_ms,
        }
