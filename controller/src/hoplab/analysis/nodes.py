"""What each node spent on a trial's measurements."""

from collections import Counter
from collections.abc import Sequence

from hoplab.analysis.energy import WINS
from hoplab.analysis.reports import NodeReport
from hoplab.analysis.result import Cost, Energy, NodeResult, Packets
from hoplab.wire.results import Counters, Usage


def total(usages: Sequence[Usage]) -> Usage:
    sums = {name: sum(getattr(usage, name) for usage in usages) for name in Usage.model_fields}
    return Usage.model_validate(sums)


def cost(reports: Sequence[NodeReport], step: int) -> Cost | None:
    if not all(step in report.steps for report in reports):
        return None
    usage = total([report.steps[step].usage for report in reports])
    return Cost(cpu_seconds=usage.cpu_seconds, joules=WINS.joules(usage))


def node_result(report: NodeReport, steps: range, *, virtual: bool, on_path: bool) -> NodeResult:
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
    counters = report.end.packets[steps.start : steps.stop] if report.end else []
    packets = _packets(counters) if on_path else Packets(forwarded=usage.kernel_forwarded)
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
        reason=None if packets else "the packet path ended without giving its counts",
    )


def _packets(counters: list[Counters]) -> Packets | None:
    if not counters:
        return None
    rejected = sum((Counter(step.rejected) for step in counters), Counter[str]())
    return Packets(
        signed=sum(step.signed for step in counters),
        verified=sum(step.verified for step in counters),
        forwarded=sum(step.forwarded for step in counters),
        rejected=rejected.total(),
        rejected_by_reason=dict(rejected),
        unsent=sum(step.unsent for step in counters),
    )
