"""What a node reports about a trial."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypedDict

from hoplab.model.wire.base import U16, U32, U64, Wire
from hoplab.model.wire.counters import Claim, Counters
from hoplab.model.wire.failures import Failure, FailureKind
from hoplab.model.wire.programs import FilePiece, LogLine
from hoplab.model.wire.routing import RoutingUse
from hoplab.model.wire.schedule import ScheduleReport
from hoplab.model.wire.sensed import EnergyUse, NodeEnvironment, WifiUse

OF_THE_PACKET_PATH = "is_reply"
"""Only the packet path's samples have this detail. Their time includes the step's delay already."""
Detail = TypeVar("Detail", bound=Mapping[str, object])


# No model, since a trial may have millions.
class Sample(msgspec.Struct, frozen=True, gc=False):
    step: Annotated[U16, msgspec.Meta(ge=0, lt=2**16)]
    metric: str
    sequence: Annotated[U32, msgspec.Meta(ge=0, lt=2**32)]
    time_s: Annotated[
        float, Field(description="Since its task began, which is after the step's delay.")
    ]
    value: Annotated[float | None, Field(description="None for a probe that was lost.")]
    detail: Annotated[dict[str, float], Field(description="Its task says which keys it has.")]

    def read(self, _: type[Detail]) -> Detail:
        # Without cast(), which would cost a call for each of millions.
        return self.detail  # type: ignore[return-value]

    def common_time_s(self, delays: Mapping[int, float]) -> float:
        """Since the start of the measurements that ran together. `delays` are by step."""
        is_delayed = self.step in delays and OF_THE_PACKET_PATH not in self.detail
        return self.time_s + delays[self.step] if is_delayed else self.time_s

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        """In a `Batch`, it is checked and described like the dictionary of its fields."""
        fields = handler(TypedDict("Sample", cls.__annotations__))  # type: ignore[operator]
        return core_schema.no_info_wrap_validator_function(
            lambda given, check: given if isinstance(given, cls) else cls(**check(given)),
            fields,
            serialization=core_schema.plain_serializer_function_ser_schema(msgspec.structs.asdict),
        )


class PassageDetail(TypedDict):
    """Of `residence_ms`: one probe's time in one node of the packet path."""

    is_reply: float
    verifying_ms: float
    signing_ms: float


class Usage(Wire):
    seconds: float
    cpu_seconds: float
    agent_cpu_seconds: float
    instrument_cpu_seconds: float = 0
    """The part of `cpu_seconds` that served hoplab itself."""
    stolen_seconds: float = 0
    """For how long a hypervisor kept a core waiting, on average over the cores."""
    tx_bytes: U64
    rx_bytes: U64
    kernel_forwarded: U64


class StepReport(Wire):
    step: U16
    facts: dict[str, Any]
    """In one of the forms that the step's task names."""
    error: str | None
    error_kind: FailureKind | None = None
    usage: Usage
    draw: EnergyUse | None = None
    wifi: WifiUse | None = None
    stalled_seconds: float = 0
    """For how long the agent did not get to run."""
    routing: RoutingUse | None = None

    @property
    def failure(self) -> Failure | None:
        return Failure.of(self.error_kind, self.error, "peer_failed") if self.error else None


class TrialEnd(Wire):
    error: str | None
    error_kind: FailureKind | None = None
    packets: list[Counters]
    """One entry per step; empty when the agent was not on the packet path."""
    mtu: U16 | None
    surroundings: NodeEnvironment | None = None
    warnings: list[str] = []
    """Each goes on from the node's name."""
    fault: str | None = None
    """What happened to the node, and spoiled the trial. It goes on from the node's name."""
    fault_may_be_shared: bool = False
    """It came at the trial's start or end, where other nodes may have had it unnoticed."""
    schedule: ScheduleReport | None = None
    by_hand: list[str] = []
    """What a user did on the node. Each goes on from the node's name."""

    @property
    def failure(self) -> Failure | None:
        if not self.error:
            return None
        return Failure.of(self.error_kind, self.error, "setup", "out_of_step")


class Batch(Wire):
    protocol: U32
    run: str
    trial: U32
    role: str
    number: U32
    samples: list[Sample]
    steps: list[StepReport]
    claims: list[Claim]
    files: list[FilePiece] = []
    """Pieces of one name follow each other."""
    log: list[LogLine] = []
    end: TrialEnd | None
    """Set on the trial's last batch."""
