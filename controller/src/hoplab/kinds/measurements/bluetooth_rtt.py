from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Annotated, Literal

from pydantic import Field

from hoplab.kinds.measurements.base import Between
from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import Restricted
from hoplab.kinds.measurements.path import LONGEST_SECONDS, PathModel
from hoplab.kinds.radios.bluetooth import Bluetooth
from hoplab.kinds.radios.section import Radio
from hoplab.model.results.figures import MS, NUMBER, Distribution, Figures, InTable
from hoplab.model.section import one_of
from hoplab.model.statistics import distribution
from hoplab.model.topology import Topology
from hoplab.model.units import DURATION, SECOND, SIZE, ByteCount, Nanoseconds, written
from hoplab.model.wire.base import U16, U32, U64, Facts, Mac, Side, Task, Wire

Socket = Literal["l2cap", "rfcomm"]
_SLOWEST_ROUND_TRIP_SECONDS = 2


class OverBluetooth(Wire):
    socket: Socket
    client: Mac
    server: Mac


class OverTcp(Wire):
    """Stands in on virtual nodes."""

    socket: Literal["tcp"] = "tcp"
    server: IPv4Address
    port: U16


class MessagesFacts(Facts):
    carrier: OverBluetooth | OverTcp | None = None


class MessagesTask(Task):
    type: Literal["messages"] = "messages"
    side: Side
    carrier: OverBluetooth | OverTcp
    size: U16
    count: U32
    pause_ns: U64

    facts = (MessagesFacts,)


class BluetoothRttFigures(Figures):
    rtt_ms: Annotated[
        Distribution | None,
        MS,
        InTable("Bluetooth RTT", "median", headline=True),
        InTable("Bluetooth RTT", "p99"),
    ] = None
    """Round-trip times by the agent's clock, with one message under way at a time."""
    received: Annotated[int | None, NUMBER] = None
    """Replies received."""
    carried_by: str | None = None
    """The kind of socket. Virtual nodes use `tcp`."""


class BluetoothRtt(Between, Restricted):
    """Round trips of messages to a neighbour, straight over L2CAP or RFCOMM."""

    type: Literal["bluetooth_rtt"] = "bluetooth_rtt"
    socket: Annotated[Socket, one_of("l2cap", "rfcomm", what="socket")] = "l2cap"
    """The kind of Bluetooth socket."""
    size: Annotated[ByteCount, SIZE.within("0", "4KiB")] = 64
    """Payload bytes, each way. Two more number the message."""
    count: Annotated[int, Field(ge=1, le=10_000)] = 50
    """How many messages to send."""
    pause: Annotated[Nanoseconds, DURATION.within("0s", "2s")] = written("100ms")
    """The time from a reply to the next message."""

    task_types = (MessagesTask,)
    method = (
        "Round-trip times from {from} to {to} were taken with {count} messages of {size} bytes "
        "over {socket}."
    )
    figures = BluetoothRttFigures

    def incompatibility(self, topology: Topology, radio: Radio) -> str | None:
        kind = radio.kind_between(self.source, self.to)
        if self.to in topology.neighbours(self.source) and isinstance(kind, Bluetooth):
            return None
        fix = "Make them neighbours, and set `radio: bluetooth` or list them in radio.bluetooth."
        return f"{self.source} and {self.to} have no Bluetooth link. {fix}"

    @property
    def expected_seconds(self) -> float:
        return self.count * self.pause / SECOND

    def longest_seconds(self, path: PathModel) -> float:
        each = path.round_trip(self.size, self.size) * path.tries(path.delivery(self.size) ** 2, 4)
        usual = super().longest_seconds(path) + self.count * _SLOWEST_ROUND_TRIP_SECONDS
        return usual + min((self.count + 2) * each, LONGEST_SECONDS)

    def tasks(self, context: TaskContext) -> dict[str, Task]:
        carrier: OverBluetooth | OverTcp
        if client := context.adapters.get((self.source, self.to)):
            server = context.adapters[self.to, self.source]
            carrier = OverBluetooth(socket=self.socket, client=client, server=server)
        else:
            carrier = OverTcp(server=context.link_addresses[self.to], port=context.port)
        sides: dict[str, Side] = {self.source: "client", self.to: "server"}
        return {
            role: MessagesTask(
                side=side, carrier=carrier, size=self.size, count=self.count, pause_ns=self.pause
            )
            for role, side in sides.items()
        }

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[BluetoothRttFigures]:
        times = step_data[self.source].values("rtt_ms")
        used = step_data[self.source].read(MessagesFacts).carrier
        carrier = used.socket if used else None
        figures = BluetoothRttFigures(
            received=len(times),
            rtt_ms=distribution(times),
            carried_by=carrier,
        )
        warnings = ["virtual nodes have no Bluetooth, so TCP stood in"] * (carrier == "tcp")
        error = None if times else "no message came back"
        return Summary(figures, 2 * self.size * len(times), warnings, error)
