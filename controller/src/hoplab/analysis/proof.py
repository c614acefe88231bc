"""Whether the topology held, judged from what each node heard."""

from collections.abc import Iterator, Mapping

from hoplab.analysis.radio import cell_faults
from hoplab.analysis.reports import NodeReport
from hoplab.analysis.result import Fault, Proof, ProvenPath, TopologyResult
from hoplab.plan.layout import Script
from hoplab.spec.experiment import Point


def judge_topology(point: Point, reports: Mapping[str, NodeReport]) -> TopologyResult:
    """Verified only if both proofs are complete and neither shows a fault."""
    proofs: dict[str, Proof] = {}
    faults: list[Fault] = []
    networks = {role: report.plan.network for role, report in reports.items()}
    user_space = any(network.user_space for network in networks.values())
    by_address = {str(network.address): role for role, network in networks.items()}
    by_filter = by_address if user_space else {n.mac: role for role, n in networks.items()}
    for moment, (links_step, paths_step) in Script(len(point.measure)).proofs.items():
        facts = {role: report.facts(links_step) for role, report in reports.items()}
        if not all("heard" in known for known in facts.values()):
            continue
        proof = proofs[moment] = Proof(
            heard={role: _by_role(known["heard"], by_address) for role, known in facts.items()},
            dropped={role: _by_role(known["dropped"], by_filter) for role, known in facts.items()},
            paths=list(_paths(point, reports, paths_step)),
        )
        changed = [role for role, known in facts.items() if not known["filter_intact"]]
        faults += cell_faults(point, reports, links_step, moment)
        faults += [*_link_faults(point, proof, moment), *_path_faults(proof, moment)]
        faults += [
            Fault(moment=moment, kind="filter_changed", roles=[role], message=message)
            for role in changed
            for message in [f"the filter of {role} was removed or changed"]
        ]
    complete = len(proofs) == 2 and all(len(p.paths) == len(point.paths) for p in proofs.values())
    return TopologyResult(
        verified=complete and not faults,
        enforcement="neighbour-filter" if user_space else "mac-filter",
        forwarding="agents" if point.protocol.settings else "kernel",
        links=point.topology.pairs,
        before=proofs.get("before"),
        after=proofs.get("after"),
        faults=faults,
    )


def describe_faults(faults: list[Fault]) -> str:
    listed = "; ".join(fault.message for fault in faults[:6])
    more = f"; and {len(faults) - 6} more" if len(faults) > 6 else ""
    return f"the topology did not hold {faults[0].moment} the measurements: {listed}{more}"


def _by_role(counts: Mapping[str, int], roles: Mapping[str, str]) -> dict[str, int]:
    return {roles.get(sender, sender): count for sender, count in counts.items() if count}


def _paths(point: Point, reports: Mapping[str, NodeReport], step: int) -> Iterator[ProvenPath]:
    for source, to in point.paths:
        reached = reports[source].facts(step).get("reached")
        # If the far end could not listen, silence says nothing about the path.
        if reached is not None and "reached" in reports[to].facts(step):
            hops, back = reached.get(str(reports[to].plan.traffic_address), (None, None))
            route = point.topology.route(source, to) or []
            yield ProvenPath(source=source, to=to, route=route, hops=hops, hops_back=back)


def _link_faults(point: Point, proof: Proof, moment: str) -> Iterator[Fault]:
    for listener, heard in proof.heard.items():
        neighbours = point.topology.neighbours(listener)
        for sender in heard:
            if sender not in neighbours:
                message = f"{listener} hears {sender}, which is not its neighbour"
                yield Fault(moment=moment, kind="leak", roles=[listener, sender], message=message)
        for sender in neighbours:
            if sender not in heard:
                message = f"{listener} does not hear its neighbour {sender}"
                pair = [listener, sender]
                yield Fault(moment=moment, kind="dead_link", roles=pair, message=message)


def _path_faults(proof: Proof, moment: str) -> Iterator[Fault]:
    for path in proof.paths:
        pair, planned = [path.source, path.to], len(path.route) - 1
        if path.hops is None:
            message = f"no full-size probe from {path.source} to {path.to} came back"
            yield Fault(moment=moment, kind="broken_path", roles=pair, message=message)
        elif (path.hops, path.hops_back) != (planned, planned):
            message = f"{path.source} to {path.to} took {path.hops} hops out"
            message += f" and {path.hops_back} back, not {planned}"
            yield Fault(moment=moment, kind="wrong_path", roles=pair, message=message)
