"""What each node spent on a trial's measurements."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from hoplab.analysis.energy import WINS
from hoplab.analysis.reports import NodeReport
from hoplab.analysis.result import Cost, Energy, NodeResult, Packets
from hoplab.analysis.timing import by_packet_type
from hoplab.wire.counters import Counters
from hoplab.wire.results import Usage


def total(usages: Sequence[Usage]) -> Usage:
    sums = {name: sum(getattr(usage, name) for usage in usages) for name in Usage.model_fields}
    return Usage.model_validate(sums)


def cost(reports: Sequence[NodeReport], step: int) -> Cost | None:
    if not all(step in report.steps for report in reports):
        return None
    usage = total([report.steps[step].usage for report in reports])
    return Cost(cpu_seconds=usage.cpu_seconds, joules=WINS.joules(usage))


def node_result(
    report: NodeReport, steps: range, *, virtual: bool, member: int | None
) -> NodeResult:
    """`member` is the node's place on the packet path, or None if the kernel forwards."""
    usages = [report.steps[step].usage for step in steps if step in report.steps]
    if not usages:
        return NodeResult(
            cpu_seconds=None,
            agent_cpu_seconds=None,
            cpu_scope="own_processes" if virtual else "machine",
            tx_bytes=None,
            rx_bytes=None,
            energy=Energy(joules=None, model=WINS.name),
            packets=None,
            reason="no measurement was taken",
        )
    usage = total(usages)
    counters, by_kernel = list(report.counters(steps).values()), usage.kernel_forwarded
    packets = Packets(forwarded=by_kernel) if member is None else _packets(counters, member)
    return NodeResult(
        cpu_seconds=usage.cpu_seconds,
        agent_cpu_seconds=usage.agent_cpu_seconds,
        cpu_scope="own_processes" if virtual else "machine",
        tx_bytes=usage.tx_bytes,
        rx_bytes=usage.rx_bytes,
        energy=Energy(
            joules=WINS.joules(usage),
            model=WINS.name,
            cpu_joules=WINS.cpu_joules(usage),
            radio_joules=WINS.radio_joules(usage),
            exceeds_model_radio=WINS.airtime_seconds(usage) > usage.seconds,
        ),
        packets=packets,
        timing=by_packet_type(counters),
        reason=None if packets else "the packet path ended without giving its counts",
    )


def _summed(counts: Iterable[Mapping[str, int]]) -> Counter[str]:
    return sum(map(Counter, counts), Counter[str]())


def _packets(counters: list[Counters], member: int) -> Packets | None:
    if not counters:
        return None
    sessions = [session for step in counters for session in step.sessions]
    rejected = _summed(step.rejected for step in counters)
    dropped = _summed(step.dropped for step in counters)
    dropped += Counter(unsent=sum(session.unsent for session in sessions))
    return Packets(
        signed=sum(step.signed for step in counters),
        verified=sum(step.verified for step in counters),
        forwarded=sum(s.passed for s in sessions if member not in (s.source, s.destination)),
        rejected=rejected.total(),
        acks_sent=sum(step.acks_sent for step in counters),
        rejected_by_reason=dict(rejected),
        rejected_messages=dict(_summed(step.rejected_messages for step in counters)),
        dropped=dropped.total(),
        dropped_by_reason=dict(dropped),
        signatures_made=sum(step.signatures_made for step in counters),
        signatures_checked=sum(step.signatures_checked for step in counters),
    )
