from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from hoplab.kinds.measurements.changing_links import Course
from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import Replayable
from hoplab.kinds.measurements.path import SEGMENT, Load, PathModel, greedy_load, milliseconds
from hoplab.kinds.measurements.traffic import congestion as control
from hoplab.kinds.measurements.traffic.facts import IperfFacts, TcpFacts
from hoplab.kinds.measurements.traffic.figures import TcpFigures
from hoplab.kinds.measurements.traffic.flow import (
    CUT_SHORT,
    FlowTask,
    TcpTransport,
    TimedFlow,
    too_short,
    window,
)
from hoplab.kinds.measurements.traffic.iperf import IperfTcp, Totals
from hoplab.model.results.figures import Figures
from hoplab.model.section import rarely
from hoplab.model.wire.abilities import FILTER

_CONNECT_SECONDS, _MOST_HANDSHAKES, _SHORTEST_HANDSHAKE_SECONDS = 5, 8, 0.25
_SMALL_BLOCK, _USUAL_BLOCK = 4096, 128 * 1024
_LEAST_BLOCKS, _MOST_PAIRS = 200, 8
_SLOW_START_ROUND_TRIPS = 10
# With less in flight than this, no buffer of Linux's is the limit.
_LARGE_WINDOW_BYTES = 2**20


class Tcp(TimedFlow, Replayable):
    """TCP as fast as it goes, counted at the receiver."""

    type: Literal["tcp"] = "tcp"
    congestion: control.Congestion | None = rarely(None)
    """The sender's congestion control, by its name in Linux. Default: cubic."""
    streams: Annotated[int, Field(ge=1, le=64, exclude_if=lambda count: count == 1)] = 1
    """Connections at the same time. The goodput is their sum."""

    method = (
        "TCP ran from {sender} to {receiver} for {duration} under {congestion_control} congestion "
        "control, and {tool} measured its goodput at the receiver."
    )
    method_extras = {
        "streams": (1, "Each TCP flow had {streams} streams."),
        "dscp": (0, "TCP's packets were marked with DSCP {dscp}."),
    }
    figures = TcpFigures

    @property
    def has_new_keys(self) -> bool:
        return super().has_new_keys or bool(self.congestion) or self.streams > 1

    @property
    def described(self) -> dict[str, Any]:
        return super().described | {"streams": self.streams}

    def as_it_ran(self, results: Sequence[Figures], outdated: Collection[str]) -> Self:
        kept = control.kept_in_replay(
            r.congestion_control for r in results if isinstance(r, TcpFigures)
        )
        is_open = not self.congestion and not {self.source, self.to} & {*outdated}
        return self.model_copy(update={"congestion": kept}) if kept and is_open else self

    def offered(self, path: PathModel) -> Load:
        return greedy_load(path, self.expected_seconds, self.streams)

    def transport(self, path: PathModel) -> TcpTransport:
        connection = control.connection(self.congestion, path)
        each = max(connection.handshake_ms / 1000, _SHORTEST_HANDSHAKE_SECONDS)
        seconds = _CONNECT_SECONDS + each * path.tries(path.delivery(0) ** 2, _MOST_HANDSHAKES)
        # A time line may keep the path down for all that time.
        seconds += self.expected_seconds if path.changes else 0
        return TcpTransport(
            streams=self.streams, connect_ms=milliseconds(seconds), connection=connection
        )

    def prefers_iperf3(self, context: TaskContext) -> bool:
        path = context.path
        # What is behind a lost segment at iperf3's end is never counted, and that may be a queue.
        has_long_queue = path.queue * path.channel_seconds(SEGMENT) > self.expected_seconds / 4
        is_unfit = self.is_hard_on_iperf3(path) or path.is_crowded or has_long_queue
        is_unfit |= self._block(context) == SEGMENT
        return not is_unfit and self._is_privileged(context, *self.ends)

    def _is_privileged(self, context: TaskContext, *roles: str) -> bool:
        return all(FILTER in context.abilities.get(role, ()) for role in roles)

    def iperf3_tcp(self, context: TaskContext) -> IperfTcp | None:
        # iperf3 sets the congestion control at the receiver too, and fails if that may not.
        if not (self._is_privileged(context, self.ends[1]) or self.congestion or self.streams > 1):
            return None
        block = self._block(context)
        return IperfTcp(congestion=self.congestion, streams=self.streams, block_bytes=block)

    def _block(self, context: TaskContext) -> int:
        """Small enough that the last one, which iperf3 may not count, does not matter."""
        if not (each := context.path.channel_seconds(SEGMENT)):
            # Small blocks would limit a flow of gigabits, which only bare virtual nodes reach.
            return _USUAL_BLOCK if context.virtual and not context.signs else _SMALL_BLOCK
        # Linux acknowledges a block's end at once. With blocks of one segment, the added
        # acknowledgments would take an eighth of a shared channel.
        pairs = int(self.expected_seconds / each / self.streams / _LEAST_BLOCKS / 2)
        return SEGMENT * max(2 * min(pairs, _MOST_PAIRS), 1)

    def course(self, step_data: Mapping[str, StepData]) -> Course | None:
        sender, receiver = (step_data[role] for role in self.ends)
        sent = sender.read(TcpFacts).sent if isinstance(sender.task, FlowTask) else None
        began = sent.began_s if sent else 0
        return Course(began, self.expected_seconds, None, self.silences(receiver, began, 0))

    def summarise_own(self, sender: StepData, receiver: StepData) -> Summary[TcpFigures] | None:
        sent, got, path = sender.read(TcpFacts).sent, receiver.read(TcpFacts).received, sender.path
        if not (sent and got):
            return None
        sending = max(sent.seconds, self.expected_seconds)
        seconds = window(path, sending, got.seconds, got.ended_s - sent.began_s)
        figures = TcpFigures(
            throughput_bps=got.bytes * 8 / seconds,
            seconds=seconds,
            retransmits=sent.retransmits,
            congestion_control=sent.congestion,
        )
        warnings = control.warnings(self.ends[0], self.congestion, sent.congestion)
        warnings += too_short(path, got.bytes / SEGMENT, SEGMENT, sending, seconds)
        round_trip = (sent.least_rtt_ms or 0) / 1000
        if not sent.streams:
            warnings.append("the path lost every attempt to connect, so the goodput is 0")
        elif not got.bytes:
            warnings.append("the path lost the first segment each time, so the goodput is 0")
        elif (lacking := self.streams - sent.streams + sent.broken) > 0:
            warnings.append(f"{lacking} of {self.streams} streams did not connect, or broke")
        if path.changes and sent.began_s > 1 + 2 * round_trip:
            waited = f"it connected only after {sent.began_s:.1f} s"
            warnings.append(f"{waited}, and its time and goodput count from then")
        warnings += self._slow_start(round_trip) if got.bytes else []
        in_flight = got.bytes / seconds * round_trip / self.streams
        if (sent.buffer_limited_seconds or 0) > sending / 4 and in_flight > _LARGE_WINDOW_BYTES:
            fix = "Raise net.ipv4.tcp_rmem and tcp_wmem, or add streams"
            warnings.append(f"the nodes' TCP buffers limited the flow, and not the path. {fix}")
        return Summary(figures, got.bytes, warnings + [CUT_SHORT] * got.cut_short)

    def summarise_iperf3(
        self, step_data: Mapping[str, StepData], totals: Totals
    ) -> Summary[TcpFigures]:
        sender = step_data[self.ends[0]]
        facts = sender.read(IperfFacts)
        seen = facts.round_trip_ms / 1000
        round_trip = 2 * sender.path.delay if sender.path.is_emulated else seen
        seconds = max(totals.sent.seconds, totals.received.seconds - round_trip)
        ran = facts.end.sender_tcp_congestion if facts.end else None
        figures = TcpFigures(
            throughput_bps=totals.received.bytes * 8 / seconds,
            seconds=seconds,
            retransmits=totals.sent.retransmits,
            congestion_control=ran,
        )
        warnings = control.warnings(self.ends[0], self.congestion, ran) + self._slow_start(
            round_trip
        )
        blocks, rest = divmod(totals.received.bytes, _USUAL_BLOCK)
        if blocks < 50 and not rest:
            why = "this iperf3 counted only whole blocks of 128 KiB"
            warnings.append(f"{why}, so the goodput may be {1 / (blocks + 1):.0%} too low")
        return Summary(figures, totals.received.bytes, warnings)

    def _slow_start(self, round_trip: float) -> list[str]:
        if self.expected_seconds >= _SLOW_START_ROUND_TRIPS * round_trip:
            return []
        lasted = f"the flow lasted under {_SLOW_START_ROUND_TRIPS} round trips"
        return [f"{lasted}, so it shows TCP's slow start more than the path's rate"]
