"""Whether the topology held, judged from what each node heard."""

from collections.abc import Iterator, Mapping
from typing import Literal

from hoplab.engine.analysis.radio import cell_faults
from hoplab.engine.analysis.reports import NodeReport
from hoplab.engine.analysis.sampled_proof import judge_schedule
from hoplab.engine.plan.layout import StepLayout
from hoplab.experiment.experiment import Point
from hoplab.model.results.proof import Fault, Proof, ProvenPath, TopologyResult
from hoplab.model.topology import Topology
from hoplab.model.wire.proof import ChangeFacts, LinkFacts, PathFacts


def judge_topology(point: Point, reports: Mapping[str, NodeReport]) -> TopologyResult:
    """Verified only if all proofs are complete and none shows a fault."""
    proofs: dict[str, Proof] = {}
    faults: list[Fault] = []
    networks = {role: report.plan.network for role, report in reports.items()}
    user_space = any(network.user_space for network in networks.values())
    by_address = {str(network.address): role for role, network in networks.items()}
    by_filter = by_address if user_space else {n.mac: role for role, n in networks.items()}
    step_layout, during = StepLayout(len(point.measure)), list[Proof]()

    def prove(
        facts: Mapping[str, LinkFacts], topology: Topology, moment: str, when: str = ""
    ) -> Proof:
        proof = Proof(
            heard={role: _by_role(known.heard or {}, by_address) for role, known in facts.items()},
            dropped={role: _by_role(known.dropped, by_filter) for role, known in facts.items()},
            paths=[],
        )
        for kind, roles, message in _link_faults(topology, proof, facts):
            faults.append(Fault(moment=moment, kind=kind, roles=roles, message=when + message))
        return proof

    for moment, (links_step, paths_step) in step_layout.proofs.items():
        facts = {role: report.facts(links_step, LinkFacts) for role, report in reports.items()}
        if all(known.heard is not None for known in facts.values()):
            faults += cell_faults(point, reports, links_step, moment)
            proof = proofs[moment] = prove(facts, point.topology, moment)
            proof.paths = list(_paths(point, reports, paths_step, moment))
            faults += _path_faults(point, proof, moment, _observers(reports, paths_step))
    complete = len(proofs) == 2 and all(
        len(proof.paths) == len(point.proven_paths(moment)) for moment, proof in proofs.items()
    )
    sampled = None
    if point.schedule:
        ends = ((role, report.end and report.end.schedule) for role, report in reports.items())
        if len(followed := {role: own for role, own in ends if own}) == len(reports):
            sampled, found = judge_schedule(point.schedule, point.topology.one_way, followed)
            faults += found
        complete = complete and sampled is not None
    for step in step_layout.measurements:
        seen = {role: report.facts(step, ChangeFacts).phases for role, report in reports.items()}
        for index, phase in enumerate(point.phases if any(seen.values()) else []):
            facts = {role: own[index] for role, own in seen.items() if own[index:]}
            if complete := complete and len(facts) == len(seen):
                during.append(prove(facts, phase.topology, "during", f"after {phase.news}, "))
    return TopologyResult(
        verified=complete and not faults,
        enforcement="neighbour-filter" if user_space else "mac-filter",
        forwarding="agents" if point.protocol.settings else "kernel",
        links=point.topology.pairs,
        one_way=[(sender, listener) for sender, listener in point.topology.one_way],
        before=proofs.get("before"),
        during=during,
        sampled=sampled,
        after=proofs.get("after"),
        faults=faults,
    )


def describe_faults(faults: list[Fault]) -> str:
    listed = "; ".join(fault.message for fault in faults[:6])
    more = f"; and {len(faults) - 6} more" if len(faults) > 6 else ""
    return f"the topology did not hold {faults[0].moment} the measurements: {listed}{more}"


def _by_role(counts: Mapping[str, int], roles: Mapping[str, str]) -> dict[str, int]:
    return {roles.get(sender, sender): count for sender, count in counts.items() if count}


def _paths(
    point: Point, reports: Mapping[str, NodeReport], step: int, moment: str
) -> Iterator[ProvenPath]:
    for source, to in point.proven_paths(moment):
        reached = reports[source].facts(step, PathFacts).reached
        # If the far end could not listen, silence says nothing about the path.
        if reached is not None and reports[to].facts(step, PathFacts).reached is not None:
            hops, back = reached.get(str(reports[to].plan.traffic_address), (None, None))
            route = point.topology.route(source, to) or []
            yield ProvenPath(source=source, to=to, route=route, hops=hops, hops_back=back)


def _link_faults(
    topology: Topology, proof: Proof, facts: Mapping[str, LinkFacts]
) -> Iterator[tuple[Literal["leak", "dead_link", "filter_changed"], list[str], str]]:
    for listener, heard in proof.heard.items():
        neighbours = topology.heard_by(listener)
        for sender in heard:
            if sender not in neighbours:
                message = f"{listener} hears {sender}, which is not its neighbour"
                yield "leak", [listener, sender], message
        for sender in neighbours:
            if sender not in heard:
                message = f"{listener} does not hear its neighbour {sender}"
                yield "dead_link", [listener, sender], message
    for role, known in facts.items():
        if not known.filter_intact:
            yield "filter_changed", [role], f"the filter of {role} was removed or changed"


def _observers(reports: Mapping[str, NodeReport], step: int) -> set[str]:
    """The roles that took any route."""
    return {role for role, report in reports.items() if report.facts(step, PathFacts).observed}


def _path_faults(point: Point, proof: Proof, moment: str, observers: set[str]) -> Iterator[Fault]:
    for path in proof.paths:
        pair, planned = [path.source, path.to], len(path.route) - 1
        takes_any = path.source in observers
        if path.hops is None or path.hops_back is None:
            message = f"no full-size probe from {path.source} to {path.to} came back"
            if not (takes_any and point.daemon):
                yield Fault(moment=moment, kind="broken_path", roles=pair, message=message)
        elif takes_any:
            yield from short_cut(point, moment, path.source, path.to, path.hops)
            yield from short_cut(point, moment, path.to, path.source, path.hops_back)
        elif (path.hops, path.hops_back) != (planned, planned):
            message = f"{path.source} to {path.to} took {path.hops} hops out"
            message += f" and {path.hops_back} back, not {planned}"
            yield Fault(moment=moment, kind="wrong_path", roles=pair, message=message)


def short_cut(point: Point, moment: str, source: str, to: str, hops: int) -> Iterator[Fault]:
    """A fault if the proven links cannot have carried a packet in so few hops."""
    if point.counts_hops and hops < (fewest := point.topology.fewest_hops(source, to) or 0):
        message = f"{source} reached {to} in {hops} of the {fewest} hops that the links need"
        if point.daemon and point.daemon.program:
            message += ". If the daemon forwards frames itself, add layer: 2"
        yield Fault(moment=moment, kind="wrong_path", roles=[source, to], message=message)


def missing_routes(
    point: Point, reports: Mapping[str, NodeReport], topology: TopologyResult
) -> Iterator[tuple[str, bool]]:
    """For each proof that a daemon left without a route: the words, and whether that fails it."""
    steps = StepLayout(len(point.measure)).proofs
    for moment, proof in (("before", topology.before), ("after", topology.after)):
        lost = [path for path in (proof.paths if proof else []) if path.hops is None]
        if not (lost and point.daemon):
            continue
        path, step = lost[0], steps[moment][1]
        if not (facts := reports[path.source].facts(step, PathFacts)).observed:
            continue
        more = f", nor for {len(lost) - 1} more paths" * (len(lost) > 1)
        said = f"Its last lines at {path.source}: {' / '.join(facts.last_lines)}"
        yield (
            f"{point.daemon.title} found no route from {path.source} to {path.to} and back{more} "
            f"in {facts.waited_ms / 1000:.0f} s, {moment} the measurements. "
            f"{said if facts.last_lines else f'It logged nothing at {path.source}'}",
            reports[path.source].failure(step) is not None,
        )
