from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from hoplab.analysis.statistics import SPREAD, distribution
from hoplab.measurements.base import Column, Evidence, Measurement, Site, Summary
from hoplab.protocols.schemes import Signing
from hoplab.spec.base import Role
from hoplab.spec.units import DURATION, SECOND, SIZE, ByteCount, Nanoseconds, written
from hoplab.wire.base import U32, Scheme, Task

_METRICS = ("sign_ms", "verify_ms")


class CryptoTask(Task):
    type: Literal["crypto"] = "crypto"
    scheme: Scheme
    size: U32
    count: U32


class Crypto(Signing, Measurement):
    """How long one node takes to sign and to verify."""

    type: Literal["crypto"] = "crypto"
    node: Role
    """The role that does it."""
    size: Annotated[ByteCount, SIZE.within("1", "16MiB")] = 64
    """Bytes of each message."""
    count: Annotated[int, Field(ge=1, le=100_000)] = 50
    """How many messages to sign and verify."""
    timeout: Annotated[Nanoseconds, DURATION.within("1s", "12h")] = written("5min")
    """A slower node fails the trial."""

    task = CryptoTask
    is_emulated = False
    method = "Node {node} signed and verified {count} messages of {size} bytes with {signature}."
    figures = tuple(f"{metric}.{name}" for metric in _METRICS for name in SPREAD)
    columns = (
        Column("Sign", "median ms", ("sign_ms", "median"), headline=True),
        Column("Verify", "median ms", ("verify_ms", "median"), headline=True),
    )

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[str]:
        return {"crypto"} if role == self.node else set()

    @property
    def paths(self) -> list[tuple[str, str]]:
        return []

    @property
    def expected_seconds(self) -> float:
        return 1

    @property
    def timeout_seconds(self) -> float:
        return self.timeout / SECOND

    def tasks(self, site: Site) -> dict[str, Task]:
        return {self.node: CryptoTask(scheme=self.scheme, size=self.size, count=self.count)}

    def summarise(self, evidence: Mapping[str, Evidence]) -> Summary:
        times = {metric: evidence[self.node].values(metric) for metric in _METRICS}
        error = None if all(times.values()) else "nothing was signed"
        return Summary({metric: distribution(each) for metric, each in times.items()}, error=error)
