"""What each node spent on a trial's measurements."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hoplab.analysis.energy import EnergyModel
from hoplab.analysis.reports import NodeReport
from hoplab.analysis.result import Cost, CpuScope, Energy, NodeResult, Packets
from hoplab.analysis.statistics import summed
from hoplab.analysis.timing import by_packet_type
from hoplab.wire.counters import Counters
from hoplab.wire.results import Usage


def total(usages: Sequence[Usage]) -> Usage:
    sums = {name: sum(getattr(usage, name) for usage in usages) for name in Usage.model_fields}
    return Usage.model_validate(sums)


@dataclass(frozen=True)
class Spender:
    report: NodeReport
    virtual: bool
    model: EnergyModel
    device_seconds: Mapping[int, float] | None
    """By step: an emulated device's CPU time, which stands in for the node's."""

    @property
    def cpu_scope(self) -> CpuScope:
        if self.device_seconds is not None:
            return "device_profile"
        return "own_processes" if self.virtual else "machine"

    def usage(self, step: int) -> Usage:
        usage = self.report.steps[step].usage
        if self.device_seconds is None:
            return usage
        return usage.model_copy(update={"cpu_seconds": self.device_seconds[step]})


def cost(nodes: Collection[Spender], step: int) -> Cost | None:
    if not all(step in node.report.steps for node in nodes):
        return None
    return Cost(
        cpu_seconds=sum(node.usage(step).cpu_seconds for node in nodes),
        joules=sum(node.model.joules(node.usage(step)) for node in nodes),
    )


def node_result(node: Spender, steps: range, member: int | None) -> NodeResult:
    """`member` is the node's place on the packet path, or None if the kernel forwards."""
    usages, model = [node.usage(step) for step in steps if step in node.report.steps], node.model
    if not usages:
        return NodeResult(
            cpu_seconds=None,
            agent_cpu_seconds=None,
            cpu_scope=node.cpu_scope,
            tx_bytes=None,
            rx_bytes=None,
            energy=Energy(joules=None, model=model.name),
            packets=None,
            reason="no measurement was taken",
        )
    usage = total(usages)
    counters, by_kernel = list(node.report.counters(steps).values()), usage.kernel_forwarded
    packets = Packets(forwarded=by_kernel) if member is None else _packets(counters, member)
    return NodeResult(
        cpu_seconds=usage.cpu_seconds,
        agent_cpu_seconds=usage.agent_cpu_seconds,
        cpu_scope=node.cpu_scope,
        stolen_share=usage.stolen_seconds / usage.seconds if usage.seconds >= 1 else None,
        tx_bytes=usage.tx_bytes,
        rx_bytes=usage.rx_bytes,
        energy=Energy(
            joules=model.joules(usage),
            model=model.name,
            cpu_joules=model.cpu_joules(usage),
            radio_joules=model.radio_joules(usage),
            exceeds_model_radio=model.airtime_seconds(usage) > usage.seconds,
        ),
        packets=packets,
        timing=by_packet_type(counters),
        reason=None if packets else "the packet path ended without giving its counts",
    )


def _packets(counters: list[Counters], member: int) -> Packets | None:
    if not counters:
        return None
    sessions = [session for step in counters for session in step.sessions]
    rejected = summed(step.rejected for step in counters)
    dropped = summed(step.dropped for step in counters)
    dropped += Counter(unsent=sum(session.unsent for session in sessions))
    return Packets(
        signed=sum(step.signed for step in counters),
        verified=sum(step.verified for step in counters),
        forwarded=sum(s.passed for s in sessions if member not in (s.source, s.destination)),
        rejected=rejected.total(),
        acks_sent=sum(step.acks_sent for step in counters),
        rejected_by_reason=dict(rejected),
        rejected_messages=dict(summed(step.rejected_messages for step in counters)),
        dropped=dropped.total(),
        dropped_by_reason=dict(dropped),
        signatures_made=sum(step.signatures_made for step in counters),
        signatures_checked=sum(step.signatures_checked for step in counters),
    )
