"""Whether links followed their schedule, judged from the probes that sampled them."""

from collections import Counter
from collections.abc import Iterator, Mapping

from hoplab.model.results.proof import Fault, SampledProof
from hoplab.model.schedule import LinkSchedule
from hoplab.model.wire.schedule import ScheduleReport

# From passing the filter to lying in the socket, even on a node that stalls.
_IN_THE_KERNEL_MS = 100
# Nodes begin a little apart, and a real radio queues a probe behind other frames.
_APART_MS = 250
# A real channel loses single broadcasts, and a full one loses several in a row.
_MISSED_IN_A_ROW = 12
_MOST_FAULTS = 20


def judge_schedule(
    schedule: LinkSchedule, one_way: list[list[str]], reports: Mapping[str, ScheduleReport]
) -> tuple[SampledProof, list[Fault]]:
    """`reports` has every role, in the schedule's order."""
    each = list(reports.values())
    late_ms = max(report.late_ms for report in each)
    offsets = _offsets(each)
    apart_ms = max(map(abs, offsets.values()), default=0)
    margin = late_ms + _APART_MS + apart_ms
    sent = sorted((at, sender) for sender, report in enumerate(each) for at in report.sent)
    counts, faults = Counter[str](), list[Fault]()
    for listener, (role, report) in enumerate(reports.items()):
        faults += (f for f in _leaks(schedule, listener, report) if f.roles[::-1] not in one_way)
        heard, missed = {(at, sender) for sender, at, *_ in report.heard}, Counter[int]()
        for at, sender in sent:
            if sender == listener or at > report.until_ms - margin:
                continue
            is_up = schedule.is_up(sender, listener, at - margin, at + margin)
            if is_up is False:
                counts["blocked"] += (at, sender) not in heard
            elif is_up:
                counts["expected"] += 1
                counts["heard"] += (at, sender) in heard
                # By sender, and under its own place for all senders together.
                for key in (sender, listener):
                    missed[key] = 0 if (at, sender) in heard else missed[key] + 1
                if _MISSED_IN_A_ROW in (missed[sender], missed[listener]):
                    other = schedule.roles[sender]
                    message = f"at {at / 1000:.1f} s, {role} does not hear its neighbour {other}"
                    faults.append(_fault("dead_link", [role, other], message))
        if not report.filter_intact:
            faults.append(
                _fault("filter_changed", [role], f"the filter of {role} was removed or changed")
            )
    until_ms = min(report.until_ms for report in each)
    proof = SampledProof(
        seconds=until_ms / 1000,
        changes=sum(at <= until_ms for at, *_ in schedule.changes),
        in_force_after_ms=late_ms,
        apart_ms=apart_ms if offsets else None,
        probes=len(sent),
        expected=counts["expected"],
        heard=counts["heard"],
        blocked=counts["blocked"],
    )
    first_of_each = {(fault.kind, *fault.roles): fault for fault in reversed(faults)}
    return proof, list(reversed(first_of_each.values()))[:_MOST_FAULTS]


def _fault(kind: str, roles: list[str], message: str) -> Fault:
    return Fault.model_validate(
        {"moment": "during", "kind": kind, "roles": roles, "message": message}
    )


def _offsets(reports: list[ScheduleReport]) -> dict[int, float]:
    """By listener: its time less the senders', as the median probe shows it."""
    lags = (sorted(until - at for _, at, _, until in report.heard) for report in reports)
    return {listener: own[len(own) // 2] for listener, own in enumerate(lags) if own}


def _leaks(schedule: LinkSchedule, listener: int, report: ScheduleReport) -> Iterator[Fault]:
    """Judged by the listener's own clock and filter, so no clocks are compared."""
    role = schedule.roles[listener]
    for sender, _, since, until in report.heard:
        is_up = schedule.is_up(sender, listener, since - _IN_THE_KERNEL_MS, until)
        if sender < len(schedule.roles) and is_up is False:
            other = schedule.roles[sender]
            message = f"at {until / 1000:.1f} s, {role} hears {other}, which is not its neighbour"
            yield _fault("leak", [role, other], message)
