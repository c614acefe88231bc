"""Whether virtual nodes that emulate nothing were held back by their machine."""

from collections.abc import Mapping

from hoplab.engine.analysis.reports import NodeReport
from hoplab.engine.analysis.trial import NodeTrialData
from hoplab.engine.plan.layout import StepLayout
from hoplab.model.results.trial import Outcome

_BUSY_SHARE = 0.8
_SHORTEST_SECONDS = 0.5
SATURATED = (
    "the virtual nodes kept their machine's cores busy, so some figures show this machine's limit "
    "and not the protocol's. Give a medium, or use fewer nodes"
)


def is_saturated(outcome: Outcome, node_data: Mapping[str, NodeTrialData], cores: int) -> bool:
    """An emulation has a stricter check of its own."""
    if outcome.emulation or not all(data.virtual for data in node_data.values()):
        return False
    reports = [NodeReport(data.plan, data.batches) for data in node_data.values()]
    for step in StepLayout(len(outcome.measurements)).measurements:
        used = [report.steps[step].usage for report in reports if step in report.steps]
        seconds = max((each.seconds - each.stolen_seconds for each in used), default=0)
        busy = sum(each.cpu_seconds for each in used)
        if seconds > _SHORTEST_SECONDS and busy > _BUSY_SHARE * cores * seconds:
            return True
    return False
