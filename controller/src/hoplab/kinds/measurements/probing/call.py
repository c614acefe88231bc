from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Annotated, Literal

from hoplab.kinds.measurements.changing_links import ChangingLinkFigures
from hoplab.kinds.measurements.data import StepData, Summary
from hoplab.kinds.measurements.probing import e_model
from hoplab.kinds.measurements.probing.probes import (
    Probing,
    RttFacts,
    RttTask,
    by_arrival,
    late_probes,
    may_lose_all,
    still_under_way,
)
from hoplab.model.results.figures import MS, NUMBER, SHARE, Distribution, InTable
from hoplab.model.statistics import distribution, interarrival_jitter
from hoplab.model.units import DURATION, SECOND, Nanoseconds, written
from hoplab.model.wire.base import Side

_FRAME_MS = 20
# 160 bytes of speech, and an RTP header.
_PACKET_BYTES = 172


class CallFigures(ChangingLinkFigures):
    mos: Annotated[float | None, NUMBER, InTable("Call", unit="MOS", headline=True)] = None
    """The E-model's mean opinion score, from 1 to 4.5."""
    r_factor: Annotated[float | None, NUMBER, InTable("Call", unit="R")] = None
    """The E-model's rating, from 0 to 100."""
    delay_ms: Annotated[float | None, MS, InTable("Call delay")] = None
    """From mouth to ear: one frame, half the fastest round trip, and the jitter buffer."""
    loss: Annotated[float | None, SHARE, InTable("Call lost")] = None
    """Packets lost in the worse direction."""
    late: Annotated[float | None, SHARE, InTable("Call late")] = None
    """Packets that were too late for the jitter buffer."""
    jitter_ms: Annotated[float | None, MS] = None
    """As for `rtt`."""
    sent: Annotated[int | None, NUMBER] = None
    """Packets sent."""
    received: Annotated[int | None, NUMBER] = None
    """Packets that came back."""
    rtt_ms: Annotated[Distribution | None, MS] = None
    """Round-trip times of those packets."""
    score_source: str | None = None
    """Always `model`."""


class Call(Probing):
    """The packets of a G.711 call in both directions, and its E-model score."""

    type: Literal["call"] = "call"
    duration: Annotated[Nanoseconds, DURATION.within("1s", "30min")] = written("10s")
    """How long the call lasts."""
    jitter_buffer: Annotated[Nanoseconds, DURATION.within("1ms", "1s")] = written("40ms")
    """Adds to the delay. A packet that is this much slower than the fastest is lost."""

    task_types = (RttTask,)
    method = (
        "A G.711 call between {from} and {to} lasted {duration}; its score was modelled with the "
        "E-model (ITU-T G.107), for a fixed jitter buffer of {jitter_buffer} and random loss."
    )
    figures = CallFigures

    @property
    def datagram_size(self) -> int:
        return _PACKET_BYTES

    @property
    def expected_seconds(self) -> float:
        return self.duration / SECOND

    def task_for(self, side: Side, server: IPv4Address, port: int) -> RttTask:
        return RttTask(
            side=side,
            server=server,
            port=port,
            size=_PACKET_BYTES,
            count=self.duration // (_FRAME_MS * 10**6),
            interval_ns=_FRAME_MS * 10**6,
            patience_ms=3000,
        )

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[CallFigures]:
        own, reflected = step_data[self.source], step_data[self.to].read(RttFacts).reflected
        sent = own.of("rtt_ms")
        times = [reply.value or 0 for reply in by_arrival(sent)]
        warnings = late_probes(sent, _FRAME_MS * 10**6) + still_under_way(own, sent)
        if sent and not times and may_lose_all(own):
            # No delay could make up for that, so the score is the model's lowest.
            figures = CallFigures(
                mos=1,
                r_factor=0,
                score_source="model",
                delay_ms=None,
                loss=1,
                late=None,
                jitter_ms=None,
                sent=len(sent),
                received=0,
                rtt_ms=distribution([]),
            )
            warnings.append("the path lost every packet, so there is no delay or jitter")
            return Summary(figures, _PACKET_BYTES * min(reflected or 0, len(sent)), warnings)
        if not times or not reflected:
            return Summary(CallFigures(mos=None, r_factor=None), error="no packet came back")
        # A relay may replay packets.
        arrived = max(min(reflected, len(sent)), len(times))
        loss = max(1 - arrived / len(sent), 1 - len(times) / arrived)
        # Round trips cannot tell which way a packet was held up, so all of it counts for one.
        fastest, buffer_ms = min(times), self.jitter_buffer / 10**6
        late = sum(time > fastest + buffer_ms for time in times) / len(times)
        delay_ms = _FRAME_MS + fastest / 2 + buffer_ms
        rating = e_model.rating(delay_ms, 1 - (1 - loss) * (1 - late))
        figures = CallFigures(
            mos=e_model.opinion(rating),
            r_factor=rating,
            score_source="model",
            delay_ms=delay_ms,
            loss=loss,
            late=late,
            jitter_ms=interarrival_jitter(times),
            sent=len(sent),
            received=len(times),
            rtt_ms=distribution(times),
        )
        delivered = _PACKET_BYTES * (arrived + len(times))
        return Summary(figures, delivered, warnings)
