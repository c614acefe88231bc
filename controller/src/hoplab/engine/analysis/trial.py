"""A trial's outcome, from the batches that its nodes signed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hoplab.engine.analysis import nodes
from hoplab.engine.analysis.changing_links import schedule_warnings
from hoplab.engine.analysis.cheats import cheat_results
from hoplab.engine.analysis.conditions import condition_warnings
from hoplab.engine.analysis.emulation import assess
from hoplab.engine.analysis.energy import airtime_of, choose_model, usual_model
from hoplab.engine.analysis.measured import causes_first, errors_in, measured
from hoplab.engine.analysis.metering import meter_warnings
from hoplab.engine.analysis.proof import describe_faults, judge_topology, missing_routes, short_cut
from hoplab.engine.analysis.radio import radio_result
from hoplab.engine.analysis.reports import NodeReport, StoredBatch
from hoplab.engine.analysis.routes import observed_routes
from hoplab.engine.analysis.routing import routing_result
from hoplab.engine.plan.context import as_forwarded
from hoplab.engine.plan.layout import StepLayout
from hoplab.engine.plan.schedule import as_planned
from hoplab.experiment.experiment import Experiment, Point
from hoplab.experiment.plan import Plan
from hoplab.kinds.measurements.interfaces import UsesCryptography
from hoplab.kinds.protocols.settlement.base import SettlementInput
from hoplab.model.device import Device
from hoplab.model.results.packet_path import AirModel, AirTally
from hoplab.model.results.trial import Outcome, OutputFile, Status
from hoplab.model.results.versions import ANALYSIS

_MOST_NAMED = 3


@dataclass(frozen=True)
class NodeTrialData:
    """A node in a trial, and what it reported."""

    plan: Plan
    virtual: bool
    batches: Sequence[StoredBatch]
    device: Device | None = None
    energy_profile: Device | None = None
    """The one that the experiment asks for."""
    hardware: Mapping[str, str] = field(default_factory=dict)


def trial_data(
    experiment: Experiment,
    plans: Mapping[str, Plan],
    virtual: Mapping[str, bool],
    batches: Mapping[str, Sequence[StoredBatch]],
    hardware: Mapping[str, Mapping[str, str]] | None = None,
) -> dict[str, NodeTrialData]:
    return {
        role: NodeTrialData(
            plans[role],
            virtual[role],
            batches[role],
            experiment.devices.get(role),
            experiment.energy_profile,
            hardware[role] if hardware else {},
        )
        for role in experiment.nodes
    }


def judge(
    point: Point,
    node_data: Mapping[str, NodeTrialData],
    air: Sequence[AirTally] | None = None,
    air_model: AirModel | None = None,
) -> Outcome:
    """`node_data` is by role, in the experiment's order."""
    reports = {role: NodeReport(w.plan, w.batches) for role, w in node_data.items()}
    user_space = any(data.plan.network.user_space for data in node_data.values())
    plans = {role: data.plan for role, data in node_data.items()}
    asked, point = point, as_planned(as_forwarded(point, user_space), plans)
    step_layout = StepLayout(len(point.measure))
    topology = judge_topology(point, reports)
    devices = {role: data.device for role, data in node_data.items() if data.device}
    emulated = assess(point, devices, air, reports, air_model)
    usages, medium = {}, point.medium if air is not None else None
    tallies = (
        dict(zip(step_layout.measurements, air or [], strict=False))
        if medium and medium.has_airtime
        else {}
    )
    for station, (role, data) in enumerate(node_data.items()):
        busy, usual = (
            emulated.busy_seconds.get(role),
            usual_model(data.hardware, virtual=data.virtual),
        )
        model = choose_model(data.device if busy else None, data.energy_profile, medium, usual)
        airtime = {step: airtime_of(tally, station) for step, tally in tallies.items()}
        airtime = {} if point.is_wired(role) else airtime
        usages[role] = nodes.NodeUsage(reports[role], data.virtual, model, busy, airtime)

    ends = {role: f for role, r in reports.items() if r.end and (f := r.end.failure)}
    gave_up = any(failure.kind != "out_of_step" for failure in ends.values())
    errors = causes_first(ends)
    radio, warnings = radio_result(point, reports, {r: d.hardware for r, d in node_data.items()})
    measurements, warnings = [], emulated.warnings + warnings
    if topology.sampled:
        topology.sampled.in_air = bool(medium) and point.air_follows_changes
        warnings += schedule_warnings(point, topology.sampled, reports)
    if point.protocol != asked.protocol:
        warnings.append(
            "a node has no privileges, so the agents relayed, as with pass, and not the kernels"
        )
    for message, fails in missing_routes(point, reports, topology):
        (errors if fails else warnings).append(message)
    routes = observed_routes(point, reports)
    topology.routes = routes.listed if routes else []
    for index, (result, own) in enumerate(measured(point, reports, devices, air, routes)):
        step, label = step_layout.measurements[index], f"measure[{index}] ({result.type})"
        if index in emulated.withheld:
            result = result.model_copy(
                update=dict.fromkeys(point.measure[index].traits.timed_figures)
            )
        result.cost = nodes.cost(usages.values(), step)
        is_emulated = emulated.emulation and point.measure[index].traits.is_emulated
        is_paced = isinstance(point.measure[index], UsesCryptography) and bool(devices)
        result.source = "emulated" if is_emulated or is_paced else "measured"
        measurements.append(result)
        warnings += [f"{label}: {warning}" for warning in own]
        errors += [f"{label}: {result.error}"] if result.error else []
        if routes and not (point.phases or point.has_many_changes):
            hops = (result.model_extra or {}).get("hops")
            for path in point.measure[index].paths if isinstance(hops, int) else []:
                topology.faults += short_cut(point, "during", *path, hops or 0)
    topology.verified &= not topology.faults
    routing, own = routing_result(point, reports, measurements, routes, has_air=air is not None)
    warnings += own
    if not topology.verified:
        proof_steps = [step for steps in step_layout.proofs.values() for step in steps]
        causes = [error for step in proof_steps for error in errors_in(reports, step)]
        errors += [f"the proof is incomplete: {'; '.join(causes) or 'a node did not report'}"]

    counters = {role: report.counters(step_layout.measurements) for role, report in reports.items()}
    counted = bool(measurements) and all(counters[point.member_for(role)] for role in counters)
    secrets = {role: data.plan.secret for role, data in node_data.items()}
    wired = [role for role in reports if point.is_wired(role)]
    claims = {role: report.claims for role, report in reports.items()}
    if (
        ledger := point.protocol.settle(SettlementInput(secrets, claims, counters, wired))
        if counted
        else None
    ):
        warnings += [f"the ledger does not balance: {why}" for why in ledger.mismatches]
        warnings += ledger.refused_claims

    periods = [step_layout.measurements[group[0]] for group in point.groups]
    warnings += _node_warnings(usages, periods if measurements else None)
    warnings += [f"{role} {w}" for role, r in reports.items() if r.end for w in r.end.warnings]
    by_hand = [f"{role}: {each}" for role, r in reports.items() if r.end for each in r.end.by_hand]
    warnings += _touched(by_hand)
    knows_bytes = not point.services and all(step.traits.counts_bytes for step in point.measure)
    delivered = sum(each.delivered_bytes for each in measurements) if knows_bytes else 0
    energy = nodes.trial_energy([measurement.cost for measurement in measurements], delivered)
    for taken, result in zip(point.measure, measurements, strict=False):
        result.cost = None if taken.joins else result.cost

    # What makes a trial invalid comes first: it is the likely cause of whatever else went wrong.
    flaws = [describe_faults(topology.faults)] if topology.faults else emulated.failures
    if gave_up and {fault.kind for fault in topology.faults} == {"broken_path"}:
        # Such as a protocol's program that has ended. No path leads through that node then.
        flaws = []
    return Outcome(
        status="invalid" if flaws else "failed" if errors else "succeeded",
        analysis=ANALYSIS,
        error=next(iter(flaws + errors), None),
        warnings=warnings,
        mtu=min((r.end.mtu for r in reports.values() if r.end and r.end.mtu), default=None),
        topology=topology,
        measurements=measurements,
        nodes={
            role: nodes.node_result(
                usage,
                step_layout.measurements,
                member if point.protocol.settings else None,
                delivered,
            )
            for member, (role, usage) in enumerate(usages.items())
        },
        ledger=ledger,
        cheats=cheat_results(point.misbehave, counters) if counted else [],
        emulation=emulated.emulation,
        energy=energy,
        radio=radio,
        routing=routing,
        by_hand=by_hand,
        files=[
            OutputFile(role=role, name=name, bytes=size)
            for role, report in reports.items()
            for name, size in report.file_sizes.items()
        ],
    )


def _touched(by_hand: Sequence[str]) -> list[str]:
    """Changes of links are named first, since they move the figures most."""
    links = [each for each in by_hand if each.partition(": ")[2].startswith(("cut ", "loss "))]
    named = [*links, *(each for each in by_hand if each not in links)][:_MOST_NAMED]
    more = f"; and {len(by_hand) - len(named)} more" * (len(by_hand) > len(named))
    words = f"touched by hand ({'; '.join(named)}{more}), so the file alone may give other figures"
    words += ". The proof and the stretch are of the file's links" * bool(links)
    return [words] if by_hand else []


def _node_warnings(usages: Mapping[str, nodes.NodeUsage], steps: Sequence[int] | None) -> list[str]:
    warnings: dict[str, None] = {}
    for role, node in usages.items():
        name = "the virtual nodes' machine" if node.virtual else role
        warnings |= dict.fromkeys(f"{name} {what}" for what in condition_warnings(node.report))
        if steps and node.energy_source != "model":
            warnings |= dict.fromkeys(
                f"{role} {what}" for what in meter_warnings(node.report, steps)
            )
    if steps and len(sources := {node.energy_source for node in usages.values()}) > 1:
        differ = f"energy comes from sources that differ ({', '.join(sorted(sources))})"
        warnings[f"{differ}, so the nodes' joules cannot be compared"] = None
    return list(warnings)


def verdict(trials: Mapping[int, tuple[Status, str | None]]) -> tuple[Status, str | None]:
    """A run's status and error, from those of its trials by index."""
    for status in ("invalid", "failed"):
        if bad := sorted(index for index, trial in trials.items() if trial[0] == status):
            share = f"{len(bad)} of {len(trials)} trials {status}"
            return status, f"{share}. Trial {bad[0]}: {trials[bad[0]][1]}"
    return "succeeded", None
