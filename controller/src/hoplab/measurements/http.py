from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Annotated, Literal

from hoplab.measurements.base import Column, Evidence, StreamFlow, Summary
from hoplab.spec.units import DURATION, SECOND, SIZE, ByteCount, Nanoseconds, written
from hoplab.wire.base import U16, U64, Side, Task


class HttpTask(Task):
    type: Literal["http"] = "http"
    side: Side
    server: IPv4Address
    port: U16
    size: U64


class Http(StreamFlow):
    """`from` downloads a file from a web server on `to`."""

    type: Literal["http"] = "http"
    size: Annotated[ByteCount, SIZE.within("1", "100GB")] = 1_000_000
    """Bytes of the file."""
    timeout: Annotated[Nanoseconds, DURATION.within("1s", "12h")] = written("2min")
    """A download that takes longer fails the trial."""

    task = HttpTask
    method = "Node {from} downloaded {size} bytes from {to} over HTTP, timed with connecting."
    figures = ("throughput_bps", "duration_ms", "first_byte_ms", "corrupted_bytes")
    columns = (Column("HTTP", "Mbit/s", ("throughput_bps",), 1e-6, headline=True),)

    @property
    def expected_seconds(self) -> float:
        return 1

    @property
    def timeout_seconds(self) -> float:
        return self.timeout / SECOND

    def task_for(self, side: Side, server: IPv4Address, port: int) -> Task:
        return HttpTask(side=side, server=server, port=port, size=self.size)

    def summarise(self, evidence: Mapping[str, Evidence]) -> Summary:
        if not evidence[self.source].samples:
            return Summary({"throughput_bps": None}, error="the download did not finish")
        [download] = evidence[self.source].samples
        figures = {
            "throughput_bps": download.value,
            "duration_ms": download.detail["seconds"] * 1000,
            "first_byte_ms": download.detail["first_byte_ms"],
            "corrupted_bytes": (corrupted := int(download.detail["corrupted_bytes"])),
        }
        warnings = [f"{corrupted:,} bytes of the download were altered"] if corrupted else []
        return Summary(figures, int(download.detail["bytes"]), warnings)
