"""Which node, if any one alone, spoiled a trial."""

from collections.abc import Mapping

from hoplab.engine.analysis.trial import NodeTrialData
from hoplab.model.results.trial import Outcome


def faulty_node(outcome: Outcome, node_data: Mapping[str, NodeTrialData]) -> dict[str, str]:
    """Its role, and what it did. What several nodes share may be the experiment's fault."""
    unfit = {
        role: failure.message
        for role, data in node_data.items()
        for batch in data.batches
        if batch.head.end and (failure := batch.head.end.failure) and failure.kind == "setup"
    }
    if unfit:
        return unfit if len(unfit) == 1 < len(node_data) else {}
    dead = [fault for fault in outcome.topology.faults if fault.kind == "dead_link"]
    in_all = {role for role in node_data if dead and all(role in fault.roles for fault in dead)}
    return dict.fromkeys(in_all, dead[0].message) if len(in_all) == 1 else {}
