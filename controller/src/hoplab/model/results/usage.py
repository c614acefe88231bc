"""What nodes spent on a trial: CPU time, energy and packets."""

from typing import Literal

from hoplab.model.results.base import Result
from hoplab.model.results.environment import NodeConditions
from hoplab.model.results.packet_path import PacketTiming

CpuScope = Literal["own_processes", "machine", "device_profile"]


class Metered(Result):
    covers: str
    seconds: float
    gross_joules: float
    idle_watts: float
    idle_seconds: float
    resolution_joules: float
    """What one step of the meter comes to over these measurements."""
    interval_seconds: float
    """Between the meter's fresh readings."""


class Energy(Result):
    joules: float | None
    """Above idle. From a meter, noise can make it negative."""
    source: str = "model"
    """Or the meter's kind."""
    joules_per_byte: float | None = None
    """Of the payload that the trial delivered. Null if not all of that is known."""
    reason: str | None = None
    """Why `joules` is null, or leaves the radio out."""
    meter: Metered | None = None
    model: str
    """This and the rest are the model's, also where there is a meter."""
    cpu_joules: float | None = None
    radio_joules: float | None = None
    sending_seconds: float | None = None
    """This and the next are the radio's time on the emulated air."""
    receiving_seconds: float | None = None
    exceeds_model_radio: bool = False
    """The node moved more bits than the WINS node's radio could have in that time."""


class Packets(Result):
    signed: int = 0
    verified: int = 0
    forwarded: int = 0
    rejected: int = 0
    acks_sent: int = 0
    rejected_by_reason: dict[str, int] = {}
    rejected_messages: dict[str, int] = {}
    """By reason: the protocol's own, such as ACKs."""
    dropped: int = 0
    """Lost in this node through no fault of their own, as under overload."""
    dropped_by_reason: dict[str, int] = {}
    signatures_made: int = 0
    """This and the next count every operation, also for the protocol's own messages."""
    signatures_checked: int = 0


class NodeResult(Result):
    """Sums over the trial's measurements. Set-up and proofs are not counted."""

    cpu_seconds: float | None
    agent_cpu_seconds: float | None
    instrument_cpu_seconds: float | None = None
    """Spent on hoplab's own helper programs and on iperf3's waiting, and not in `cpu_seconds`."""
    cpu_scope: CpuScope
    stolen_share: float | None = None
    """Of the time, for which a hypervisor withheld the cores. Null under a second."""
    tx_bytes: int | None
    rx_bytes: int | None
    energy: Energy
    packets: Packets | None
    timing: dict[str, PacketTiming] = {}
    """By type of packet. Empty if the kernel forwards."""
    conditions: NodeConditions | None = None
    reason: str | None = None
    """Why figures are null."""


class Cost(Result):
    """Of one measurement, summed over all nodes."""

    cpu_seconds: float
    joules: float | None
    energy_source: str = "model"
    """Unless every node has a meter. A model is never added to a measurement."""


class TrialEnergy(Result):
    """The sum of the measurements' costs."""

    joules: float | None
    joules_per_byte: float | None
    source: str
