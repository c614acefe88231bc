"""hoplab from a script or a notebook: submit, wait, and get a data frame or a plot."""

from hoplab.model.results.run import ListedRun, NodeStatus, RunResult, RunSummary
from hoplab.model.results.trial import TrialResult
from hoplab.sdk.figures import Runs
from hoplab.sdk.lab import Lab
from hoplab.sdk.network import Network
from hoplab.sdk.run import Run, RunFailed

__all__ = [
    "Lab",
    "ListedRun",
    "Network",
    "NodeStatus",
    "Run",
    "RunFailed",
    "RunResult",
    "RunSummary",
    "Runs",
    "TrialResult",
]
