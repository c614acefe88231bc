"""The range in which each figure must lie. None of it uses hoplab's own model of the path."""

import math

from scipy.stats import binom

from hoplab.model.units import DURATION, RATE
from tests.network.links.draws import CUT_S, FLOW_S, RESTORE_S

_UNLIKELY = 1e-5
_SEGMENT, _TCP_HEADERS, _FIRST_WINDOW = 1448, 52, 10
# What the host may add to a hop, and to the moment of a change.
_HOST_S, _CHANGE_S = 0.001, 0.15


def _share(count, chance):
    """The range of the share that `count` tries give."""
    return [binom.ppf(edge, count, chance) / count for edge in (_UNLIKELY, 1 - _UNLIKELY)]


def _lost(count, chance):
    low, high = _share(count, chance)
    return 1 - high, 1 - low


def _ms(low, high, draw):
    return 1000 * low, 1000 * (1.01 * high + 2 * draw.hops * _HOST_S)


def _outage(draw, times, payload, checked_at, waiting, chance):
    """The range of the loss of packets that are sent at `times`. Each needs the link, or a route
    over it, when it has come so many hops as `checked_at` says. It may wait on its way."""
    hop = draw.delay + draw.airtime(payload)

    def meets(time, hops, surely):
        early, late = time + hops * hop, time + hops * hop + waiting * bool(hops)
        if surely:
            return early >= CUT_S + _CHANGE_S and late < RESTORE_S - 0.02
        return late >= CUT_S - 0.02 and early < RESTORE_S + _CHANGE_S

    fewest, most = (
        sum(not any(meets(time, hops, surely) for hops in checked_at) for time in times)
        for surely in (False, True)
    )
    most_arrive, fewest_arrive = (
        binom.ppf(edge, count, chance) if count else 0
        for count, edge in ((most, 1 - _UNLIKELY), (fewest, _UNLIKELY))
    )
    return 1 - most_arrive / len(times), 1 - fewest_arrive / len(times)


def _waiting(draw):
    """Behind the other packets, while a time line and the UDP flow share the channel."""
    probes = FLOW_S * 1e9 / DURATION.parse(draw.other["interval"])
    each = 2 * draw.hops * draw.airtime(64)
    backlog = probes * each if probes * each > FLOW_S / 2 else 0
    return backlog + each + 2 * draw.hops * draw.airtime(draw.udp["size"])


def _head_start(draw):
    """By this factor a flow can beat the channel's lasting rate, with 1% to spare. The first hops
    work before anything arrives."""
    return 1.01 + (draw.hops - 1) * draw.delay / FLOW_S


def rtt(draw, found):
    ideal, airtime = 2 * draw.one_way(64), 2 * draw.hops * draw.airtime(64)
    yield "loss", _lost(draw.rtt["count"], draw.delivery**2)
    # With a long delay, several probes are under way, and one may wait for another.
    yield "rtt_ms.median", _ms(ideal, ideal + airtime * bool(draw.delay) / 2, draw)
    yield "hops", (draw.hops, draw.hops)


def udp(draw, found):
    size, rate = draw.udp["size"], RATE.parse(draw.udp["rate"])
    gap, airtime = size * 8 / rate, draw.hops * draw.airtime(size)
    count = math.ceil(FLOW_S / gap - 1e-9)
    yield "sent", (0.98 * count, count)
    if draw.kind == "timeline":
        times = [number * gap for number in range(count)]
        lost = _outage(draw, times, size, (0, 1), _waiting(draw), draw.delivery)
    elif airtime > gap and not draw.loss:
        # The source's queue holds 100, and it gets every turn at best and one in `hops` at worst.
        lost = (
            max(0, 1 - (FLOW_S / airtime + 100 * draw.hops + 1) / count),
            max(0, 1 - (FLOW_S / airtime + 95) / count),
        )
    else:
        lost = _lost(count, draw.delivery)
    yield "loss", lost
    if airtime > gap and not draw.loss and draw.kind != "timeline":
        yield (
            "throughput_bps",
            (0.98 * size * 8 / airtime, min(1.001 * rate, _head_start(draw) * size * 8 / airtime)),
        )
    elif found.get("loss") is not None:
        arrived = rate * (1 - found["loss"])
        late = _waiting(draw) if draw.kind == "timeline" else max(count * (airtime - gap), 0)
        yield "throughput_bps", (0.98 * arrived * FLOW_S / (FLOW_S + late), 1.001 * arrived)
    if airtime < gap and draw.kind != "timeline":
        # With a long delay, a datagram may wait at each hop for one frame of another.
        yield "jitter_ms", _ms(0, airtime * bool(draw.delay), draw)


def _tcp_limits(draw):
    """The channel's rate for TCP's payload, and the round trip of a segment."""
    data, ack = draw.airtime(_SEGMENT, _TCP_HEADERS), draw.airtime(0, _TCP_HEADERS)
    return _SEGMENT * 8 / (draw.hops * data), draw.hops * (2 * draw.delay + data + ack)


def tcp(draw, found):
    """Arithmetic bounds TCP, and does not predict it. Under loss it gives only the upper bound."""
    capacity, round_trip = _tcp_limits(draw)
    window = _FIRST_WINDOW * _SEGMENT * 8
    rounds = FLOW_S / (2 * draw.hops * draw.delay) if draw.delay else math.inf
    slow_start = window * (2 ** min(rounds + 1, 60) - 1) / FLOW_S
    least = 0 if draw.loss else 0.85 * min(capacity, window / round_trip)
    # A segment that takes seconds outlasts TCP's timer, and its copy takes the channel's time too.
    if found.get("retransmits") and round_trip > 1:
        least /= 1 + found["retransmits"] * _SEGMENT / max(found["delivered_bytes"], 1)
    yield "throughput_bps", (least, min(_head_start(draw) * capacity, 1.01 * slow_start))


def http(draw, found):
    (capacity, round_trip), size = _tcp_limits(draw), draw.other["size"]
    sending = size * 8 / capacity
    doublings = math.log2(1 + size / _SEGMENT / _FIRST_WINDOW)
    # CUBIC may leave slow start early, and then it takes a few round trips more.
    most = math.inf if draw.loss else 1.15 * sending + (3 + 2 * doublings) * round_trip + 0.05
    # While one segment is under way on a hop, the channel is free for the next.
    one_way = draw.hops * draw.delay
    yield "duration_ms", _ms(3 * one_way + max(one_way, sending + draw.delay), most, draw)
    yield "corrupted_bytes", (0, 0)


def call(draw, found):
    airtime = 2 * draw.hops * draw.airtime(172)
    yield "sent", (50, 50)
    if found.get("received") is not None:
        yield "received", [50 * share for share in _share(50, draw.delivery**2)]
    # It is the worse direction's, which is at least half the loss of both.
    low, high = _lost(50, draw.delivery**2)
    yield "loss", (low / 2, high)
    waiting = 50 * airtime if airtime > 0.016 else airtime
    fastest = [0.06 + draw.one_way(172) + extra for extra in (0, waiting / 2)]
    yield "delay_ms", _ms(*fastest, draw)


def timeline(draw, found):
    interval = DURATION.parse(draw.other["interval"]) / 1e9
    times = [number * interval for number in range(found["sent"])]
    checked_at = (0, 1, *range(draw.hops, 2 * draw.hops + 1))
    yield "loss", _outage(draw, times, 64, checked_at, _waiting(draw), draw.delivery**2)
    yield "rtt_ms.min", _ms(2 * draw.one_way(64), 2 * draw.one_way(64) + _waiting(draw), draw)
    if not draw.loss:
        yield "changes.2.recovery_ms", (0, 1000 * (_CHANGE_S + interval))


def survey(draw, found):
    last, shares = draw.hops, _share(draw.other["count"], 1 - draw.loss)
    yield "heard.n0.n1", shares
    yield f"heard.n{last - 1}.n{last}", shares


def key_establishment(draw, found):
    """A message each way at least, and with its confirmations five of up to 300 bytes at most."""
    most = math.inf if draw.loss else 5 * draw.one_way(300) + 0.1
    yield "duration_ms", _ms(2 * draw.one_way(24), most, draw)
    if not draw.loss:
        yield "retries", (0, 0)


RANGES = {f.__name__: f for f in (rtt, udp, tcp, http, call, timeline, survey, key_establishment)}
