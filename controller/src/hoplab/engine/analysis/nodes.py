"""What each node spent on a trial's measurements."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from hoplab.engine.analysis.conditions import conditions_of
from hoplab.engine.analysis.energy import Airtime, EnergyModel
from hoplab.engine.analysis.metering import above_idle, metered
from hoplab.engine.analysis.reports import NodeReport
from hoplab.engine.analysis.timing import by_packet_type
from hoplab.model.results.usage import Cost, CpuScope, Energy, NodeResult, Packets, TrialEnergy
from hoplab.model.statistics import summed
from hoplab.model.wire.counters import Counters
from hoplab.model.wire.results import Usage

_BLIND = "this node may not read its interface's counters"
_NO_AIRTIME = "there is no meter and no record of the radio's airtime, so this is the CPU's alone"
_NO_RADIO = "the profile has no figures for this kind of radio, so this is the CPU's alone"


def total(usages: Sequence[Usage]) -> Usage:
    sums = {name: sum(getattr(usage, name) for usage in usages) for name in Usage.model_fields}
    return Usage.model_validate(sums)


@dataclass(frozen=True)
class NodeUsage:
    report: NodeReport
    virtual: bool
    model: EnergyModel
    device_seconds: Mapping[int, float] | None
    """By step: an emulated device's CPU time, which stands in for the node's."""
    airtime: Mapping[int, Airtime | None] = field(default_factory=dict)
    """By step, on an emulated radio."""

    @property
    def cpu_scope(self) -> CpuScope:
        if self.device_seconds is not None:
            return "device_profile"
        around = self.report.surroundings
        return (
            "own_processes"
            if self.virtual or (around and not around.sees_machine_cpu)
            else "machine"
        )

    @property
    def sees_traffic(self) -> bool:
        return not (around := self.report.surroundings) or around.sees_traffic

    @property
    def energy_source(self) -> str:
        """A meter would measure the node, and not the device that it emulates."""
        around = self.report.surroundings if self.device_seconds is None else None
        return around.meter.source if around and around.meter else "model"

    def modelled(self, steps: Sequence[int]) -> Energy:
        usage, model = total([self.usage(step) for step in steps]), self.model
        cpu, known = model.cpu_joules(usage), [a for step in steps if (a := self.airtime.get(step))]
        energy = Energy(joules=cpu, model=model.name, cpu_joules=cpu)
        if model.by_bits and not self.sees_traffic:
            return Energy(joules=None, model=model.name, reason=_BLIND)
        if model.by_bits:
            energy.radio_joules = model.radio_joules(usage)
            energy.exceeds_model_radio = model.airtime_seconds(usage) > usage.seconds
        elif len(known) < len(steps) or not model.fits_medium:
            energy.reason = _NO_RADIO if len(known) == len(steps) else _NO_AIRTIME
        else:
            airtime = Airtime(sum(a.sending for a in known), sum(a.receiving for a in known))
            energy.radio_joules = model.airtime_joules(airtime)
            energy.sending_seconds, energy.receiving_seconds = airtime.sending, airtime.receiving
        energy.joules = cpu + (energy.radio_joules or 0)
        return energy

    def energy(self, steps: Sequence[int]) -> Energy:
        energy = self.modelled(steps)
        if self.energy_source != "model":
            energy.source, found = self.energy_source, metered(self.report, steps)
            if isinstance(found, str):
                energy.joules, energy.reason = None, found
            else:
                energy.joules, energy.reason, energy.meter = above_idle(found), None, found
        return energy

    def usage(self, step: int) -> Usage:
        usage = self.report.steps[step].usage
        own = max(usage.cpu_seconds - usage.instrument_cpu_seconds, 0)
        seconds = own if self.device_seconds is None else self.device_seconds[step]
        return usage.model_copy(update={"cpu_seconds": seconds})


def cost(nodes: Collection[NodeUsage], step: int) -> Cost | None:
    if not all(step in node.report.steps for node in nodes):
        return None
    sources = {node.energy_source for node in nodes}
    modelled = "model" in sources
    each = [n.modelled([step]) if modelled else n.energy([step]) for n in nodes]
    return Cost(
        cpu_seconds=sum(node.usage(step).cpu_seconds for node in nodes),
        joules=_sum([energy.joules for energy in each]),
        energy_source="model" if modelled else "+".join(sorted(sources)),
    )


def _sum(joules: list[float | None]) -> float | None:
    return None if None in joules else sum(filter(None, joules), 0.0)


def _per_byte(joules: float | None, delivered: int) -> float | None:
    return joules / delivered if delivered and joules is not None else None


def trial_energy(costs: Sequence[Cost | None], delivered: int) -> TrialEnergy | None:
    if not (known := [cost for cost in costs if cost]) or len(known) < len(costs):
        return None
    joules, source = _sum([cost.joules for cost in known]), known[0].energy_source
    return TrialEnergy(joules=joules, joules_per_byte=_per_byte(joules, delivered), source=source)


def node_result(node: NodeUsage, steps: range, member: int | None, delivered: int) -> NodeResult:
    """`member` is the node's place on the packet path, or None if the kernel forwards."""
    taken = [step for step in steps if step in node.report.steps]
    usages, model = [node.usage(step) for step in taken], node.model
    if not usages:
        return NodeResult(
            cpu_seconds=None,
            agent_cpu_seconds=None,
            cpu_scope=node.cpu_scope,
            tx_bytes=None,
            rx_bytes=None,
            energy=Energy(joules=None, model=model.name),
            packets=None,
            conditions=conditions_of(node.report),
            reason="no measurement was taken",
        )
    usage, energy = total(usages), node.energy(taken)
    energy.joules_per_byte = _per_byte(energy.joules, delivered)
    counters, by_kernel = list(node.report.counters(steps).values()), usage.kernel_forwarded
    packets = Packets(forwarded=by_kernel) if member is None else _packets(counters, member)
    return NodeResult(
        cpu_seconds=usage.cpu_seconds,
        agent_cpu_seconds=usage.agent_cpu_seconds,
        instrument_cpu_seconds=usage.instrument_cpu_seconds,
        cpu_scope=node.cpu_scope,
        stolen_share=usage.stolen_seconds / usage.seconds if usage.seconds >= 1 else None,
        tx_bytes=usage.tx_bytes if node.sees_traffic else None,
        rx_bytes=usage.rx_bytes if node.sees_traffic else None,
        energy=energy,
        packets=packets,
        timing=by_packet_type(counters),
        conditions=conditions_of(node.report),
        reason=(None if node.sees_traffic else _BLIND)
        if packets
        else "the packet path ended without giving its counts",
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
