"""The types of results, under the names that programs for earlier releases import."""

from hoplab.model.results.proof import Fault, Proof, ProvenPath, TopologyResult
from hoplab.model.results.run import (
    UNFINISHED,
    NodeSnapshot,
    NodeStatus,
    RunProgress,
    RunResult,
    RunSummary,
    SignedBatch,
    StoredSample,
)
from hoplab.model.results.trial import (
    MeasurementResult,
    Outcome,
    OutputFile,
    Status,
    TrialHead,
    TrialResult,
)
from hoplab.model.results.usage import (
    Cost,
    CpuScope,
    Energy,
    Metered,
    NodeResult,
    Packets,
    TrialEnergy,
)

Player = NodeSnapshot

__all__ = [
    "UNFINISHED",
    "Cost",
    "CpuScope",
    "Energy",
    "Fault",
    "MeasurementResult",
    "Metered",
    "NodeResult",
    "NodeStatus",
    "Outcome",
    "OutputFile",
    "Packets",
    "Player",
    "Proof",
    "ProvenPath",
    "RunProgress",
    "RunResult",
    "RunSummary",
    "SignedBatch",
    "Status",
    "StoredSample",
    "TopologyResult",
    "TrialEnergy",
    "TrialHead",
    "TrialResult",
]
