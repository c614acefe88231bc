import math
from collections.abc import Collection, Mapping, Sequence
from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from typing_extensions import TypedDict

from hoplab.kinds.measurements.base import StreamFlow
from hoplab.kinds.measurements.data import StepData, Summary
from hoplab.kinds.measurements.interfaces import Replayable
from hoplab.kinds.measurements.path import LONGEST_SECONDS, SEGMENT, Load, PathModel, timeout_used
from hoplab.kinds.measurements.traffic import congestion as control
from hoplab.kinds.measurements.traffic.congestion import TcpOptions
from hoplab.kinds.measurements.traffic.figures import HttpFigures
from hoplab.model.results.figures import Figures
from hoplab.model.section import rarely
from hoplab.model.units import DURATION, SECOND, SIZE, ByteCount, Nanoseconds
from hoplab.model.wire.abilities import FLOWS, Ability
from hoplab.model.wire.base import U16, U64, Facts, Side, Task

_USUAL_TIMEOUT_SECONDS = 120


class HttpFacts(Facts):
    congestion: str | None = None
    """At the server."""


class DownloadDetail(TypedDict):
    bytes: float
    corrupted_bytes: float
    seconds: float
    first_byte_ms: float


class HttpTask(Task):
    type: Literal["http"] = "http"
    side: Side
    server: IPv4Address
    port: U16
    size: U64
    tcp: TcpOptions = TcpOptions()

    facts = (HttpFacts,)
    details = (DownloadDetail,)


class Http(StreamFlow, Replayable):
    """`from` downloads a file from a web server on `to`."""

    type: Literal["http"] = "http"
    size: Annotated[ByteCount, SIZE.within("1", "100GB")] = 1_000_000
    """Bytes of the file."""
    timeout: Annotated[Nanoseconds, DURATION.within("1s", "12h")] | None = rarely(None)
    """A download that takes longer fails the trial. Default: 2min beyond what the path needs."""
    congestion: control.Congestion | None = rarely(None)
    """The server's congestion control, by its name in Linux. Default: cubic."""

    task_types = (HttpTask,)
    method = (
        "Node {from} downloaded {size} bytes from {to} over HTTP, under {congestion_control} "
        "congestion control. The time includes connecting."
    )
    figures = HttpFigures

    @property
    def expected_seconds(self) -> float:
        return 1

    @property
    def _timeout_seconds(self) -> float:
        return self.timeout / SECOND if self.timeout else _USUAL_TIMEOUT_SECONDS

    def longest_seconds(self, path: PathModel) -> float:
        if self.timeout:
            return self._timeout_seconds
        segments, lost = self.size / SEGMENT + 1, 1 - path.delivery(SEGMENT)
        # Slow start takes a round trip for each doubling, and loss keeps the window small.
        round_trips = 3 + math.log2(segments) + segments * math.sqrt(lost)
        needed = segments * path.channel_seconds(SEGMENT) + round_trips * path.round_trip(SEGMENT)
        return min(self._timeout_seconds + 2 * (needed + path.backlog), LONGEST_SECONDS)

    def as_it_ran(self, results: Sequence[Figures], outdated: Collection[str]) -> Self:
        kept = control.kept_in_replay(
            r.congestion_control for r in results if isinstance(r, HttpFigures)
        )
        is_open = not self.congestion and not {self.source, self.to} & {*outdated}
        return self.model_copy(update={"congestion": kept}) if kept and is_open else self

    def offered(self, path: PathModel) -> Load:
        return Load(self.size / SEGMENT + 1, SEGMENT, self.expected_seconds)

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[Ability]:
        needed = super().abilities(role, on_path=on_path, relayed=relayed)
        return needed | {FLOWS} if self.congestion and role == self.to else needed

    def fitted(self, task: Task, path: PathModel) -> Task:
        return task.model_copy(update={"tcp": control.connection(self.congestion, path)})

    def task_for(self, side: Side, server: IPv4Address, port: int) -> Task:
        return HttpTask(side=side, server=server, port=port, size=self.size)

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[HttpFigures]:
        client, ran = step_data[self.source], step_data[self.to].read(HttpFacts).congestion
        timeout = timeout_used(self.timeout, self.longest_seconds(client.path))
        figures = HttpFigures(throughput_bps=None, congestion_control=ran, timeout=timeout)
        if not client.samples:
            return Summary(figures, error="the download did not finish")
        [download] = client.samples
        detail = download.read(DownloadDetail)
        figures.throughput_bps = download.value
        figures.duration_ms = detail["seconds"] * 1000
        figures.first_byte_ms = detail["first_byte_ms"]
        figures.corrupted_bytes = corrupted = int(detail["corrupted_bytes"])
        warnings = [f"{corrupted:,} bytes of the download were altered"] if corrupted else []
        warnings += control.warnings(self.to, self.congestion, ran)
        return Summary(figures, int(detail["bytes"]), warnings)
