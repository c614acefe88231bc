import math
from collections.abc import Iterable, Mapping
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal

from hoplab.kinds.measurements.base import StreamFlow
from hoplab.kinds.measurements.data import Column, StepData, Summary
from hoplab.kinds.measurements.path import LONGEST_SECONDS, SEGMENT, Load, PathModel, timeout_used
from hoplab.kinds.measurements.traffic import congestion as control
from hoplab.kinds.measurements.traffic.flow import TcpOptions, with_fairness
from hoplab.model.section import rarely
from hoplab.model.units import DURATION, SECOND, SIZE, ByteCount, Nanoseconds
from hoplab.model.wire.base import U16, U64, Side, Task

_USUAL_TIMEOUT_SECONDS = 120


class HttpTask(Task):
    type: Literal["http"] = "http"
    side: Side
    server: IPv4Address
    port: U16
    size: U64
    tcp: TcpOptions = TcpOptions()


class Http(StreamFlow):
    """`from` downloads a file from a web server on `to`."""

    type: Literal["http"] = "http"
    size: Annotated[ByteCount, SIZE.within("1", "100GB")] = 1_000_000
    """Bytes of the file."""
    timeout: Annotated[Nanoseconds, DURATION.within("1s", "12h")] | None = rarely(None)
    """A download that takes longer fails the trial. Left out: 2min beyond what the path needs."""
    congestion: control.Congestion | None = rarely(None)
    """The server's congestion control, by its name in Linux. Left out: cubic."""

    task_types = (HttpTask,)
    circumstances = {"congestion_control": control.UNRECORDED}
    method = (
        "Node {from} downloaded {size} bytes from {to} over HTTP, timed with connecting "
        "(congestion control: {congestion_control})."
    )
    figures = ("throughput_bps", "duration_ms", "first_byte_ms", "corrupted_bytes", "fairness")
    columns = (Column("HTTP", "Mbit/s", ("throughput_bps",), 1e-6, headline=True),)

    @classmethod
    def columns_in(cls, results: Iterable[Mapping[str, Any]]) -> tuple[Column, ...]:
        return with_fairness(cls.columns, results)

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

    def offered(self, path: PathModel) -> Load:
        return Load(self.size / SEGMENT + 1, SEGMENT, self.expected_seconds)

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[str]:
        needed = super().abilities(role, on_path=on_path, relayed=relayed)
        return needed | {"flows"} if self.congestion and role == self.to else needed

    def fitted(self, task: Task, path: PathModel) -> Task:
        return task.model_copy(update={"tcp": control.connection(self.congestion, path)})

    def task_for(self, side: Side, server: IPv4Address, port: int) -> Task:
        return HttpTask(side=side, server=server, port=port, size=self.size)

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary:
        client, ran = step_data[self.source], step_data[self.to].facts.get("congestion")
        used = {"congestion_control": ran} | timeout_used(
            self.timeout, self.longest_seconds(client.path)
        )
        if not client.samples:
            return Summary({"throughput_bps": None} | used, error="the download did not finish")
        [download] = client.samples
        figures = used | {
            "throughput_bps": download.value,
            "duration_ms": download.detail["seconds"] * 1000,
            "first_byte_ms": download.detail["first_byte_ms"],
            "corrupted_bytes": (corrupted := int(download.detail["corrupted_bytes"])),
        }
        warnings = [f"{corrupted:,} bytes of the download were altered"] if corrupted else []
        warnings += control.warnings(self.to, self.congestion, ran)
        return Summary(figures, int(download.detail["bytes"]), warnings)
