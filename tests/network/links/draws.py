"""A seed's link, and an experiment that is sized for it."""

import math
import random
from dataclasses import dataclass

KINDS = ("tcp", "http", "call", "timeline", "survey", "key_establishment")
UDP_HEADERS = 28
CUT_S, RESTORE_S, FLOW_S = 1, 2, 3
# More would measure the host, with several labs on it.
_MOST_FRAMES_A_SECOND = 2000


def _log_uniform(dice, low, high):
    return math.exp(dice.uniform(math.log(low), math.log(high)))


@dataclass(frozen=True)
class Draw:
    seed: int
    rate: int
    delay: float
    loss: float
    hops: int
    kind: str
    """What it takes besides `rtt` and `udp`. A time line is an outage during the UDP flow."""
    overloads: bool

    @classmethod
    def of(cls, seed):
        dice = random.Random(seed)
        return cls(
            seed=seed,
            rate=round(_log_uniform(dice, 5e3, 100e6)),
            delay=round(_log_uniform(dice, 0.001, 2), 4) * (dice.random() > 0.2),
            loss=round(dice.uniform(0, 0.5), 3) * (dice.random() > 0.5),
            hops=dice.randint(1, 6),
            kind=KINDS[seed % len(KINDS)],
            overloads=dice.random() < 0.5,
        )

    @property
    def delivery(self):
        """One way."""
        return (1 - self.loss) ** self.hops

    def airtime(self, payload, headers=UDP_HEADERS):
        """On one hop."""
        return (payload + headers) * 8 / self.rate

    def one_way(self, payload):
        return self.hops * (self.delay + self.airtime(payload))

    @property
    def needs_the_host(self):
        """Its figures would show another lab's load on the same cores."""
        return self.delay + self.airtime(0) < 0.01 or (
            self.kind in ("tcp", "http") and self.rate > 3e6
        )

    def _gap(self, payload, share, ways=1):
        """Between packets that take that share of the channel."""
        frames = ways * self.hops
        return max(frames * self.airtime(payload) / share, frames / _MOST_FRAMES_A_SECOND)

    @property
    def rtt(self):
        interval = self._gap(64, 0.4, ways=2)
        wanted = 20 / self.delivery**2
        count = max(3, min(math.ceil(wanted), int(4 / interval)))
        return {"type": "rtt", "count": count, "interval": f"{interval * 1000:.3f}ms"}

    @property
    def udp(self):
        size = 1200 if self.rate / self.hops > 300e3 else 100
        is_heavy = self.overloads and not self.loss and self.kind != "timeline"
        rate = max(1000, round(size * 8 / self._gap(size, 1.5 if is_heavy else 0.4)))
        return {"type": "udp", "size": size, "rate": f"{rate}bit/s", "duration": f"{FLOW_S}s"}

    @property
    def other(self):
        # Over heavy loss a reliable transfer may never end, and the usual timeouts are long.
        patience = {"timeout": f"{30 + 20 * self.one_way(1448):.0f}s"} if self.loss else {}
        size = round(min(max(self.rate / self.hops / 8, 2000), 10_000 if self.loss else 500_000))
        events = [
            {"at": f"{CUT_S}s", "cut": ["n0", "n1"]},
            {"at": f"{RESTORE_S}s", "restore": ["n0", "n1"]},
        ]
        interval = min(max(self._gap(64, 0.2, ways=2), 0.01), 0.2)
        timeline = {
            "duration": f"{FLOW_S}s",
            "interval": f"{interval * 1000:.0f}ms",
            "events": events,
        }
        return {"type": self.kind} | {
            "tcp": {"duration": f"{FLOW_S}s"},
            "http": {"size": size} | patience,
            "call": {"duration": "1s"},
            "timeline": timeline | {"alongside": True},
            "survey": {"count": max(1, min(20, int(3 / self.airtime(1472) / (self.hops + 1))))},
            "key_establishment": patience,
        }[self.kind]

    @property
    def experiment(self):
        roles = [f"n{number}" for number in range(self.hops + 1)]
        ends = {"from": roles[0], "to": roles[-1]}
        steps = [self.rtt, self.udp, self.other]
        return {
            "name": f"draw-{self.seed}",
            "nodes": roles,
            "topology": {"chain": roles},
            "seed": self.seed,
            "medium": {"rate": f"{self.rate}bit/s", "delay": f"{self.delay}s", "loss": self.loss},
            "measure": [step | ({} if step["type"] == "survey" else ends) for step in steps],
        }

    @property
    def is_quick(self):
        """It takes some ten seconds, where others take minutes."""
        may_time_out = self.kind in ("http", "key_establishment") and self.delivery < 0.7
        return self.one_way(1448) < 0.7 and not may_time_out
