"""The parts of a result that come from the packet path: ledger, cheats, times, emulation."""

from typing import Any, Literal

from hoplab.model.results.base import Result


class WalletResult(Result):
    """A CASHnet node's accounts at the end."""

    traffic_credits: int
    helper_credits: int
    bought: int
    exchanged: int
    visits: int
    """To the service station, for credit or a new certificate."""


class Account(Result):
    sent: int = 0
    """This and the next two are packets as the node counted them."""
    forwarded: int = 0
    delivered: int = 0
    packets_paid: int = 0
    packets_rewarded: int = 0
    paid: int = 0
    """Credits, as is the next."""
    earned: int = 0
    wallet: WalletResult | None = None


class Ledger(Result):
    balanced: bool
    """What was paid and earned agrees with the packets that the nodes counted."""
    accounts: dict[str, Account]
    provider: int
    """All that was paid, less all that was earned."""
    mismatches: list[str]
    refused_claims: dict[str, int]


class CheatResult(Result):
    """What became of the packets of one way of cheating."""

    cheat: str
    injected: dict[str, int]
    """By cheating role."""
    rejected: dict[str, dict[str, int]]
    """By role, then by reason."""
    delivered: dict[str, int]
    """By role: what got through to an application."""


class Times(Result):
    count: int
    mean_ms: float
    median_ms: float
    """This and the next are the middle of a bucket, so within about 6%."""
    p99_ms: float
    max_ms: float
    buckets: list[tuple[float, float, int]]
    """From ms, up to ms, count. Empty ones are left out."""


class PacketTiming(Result):
    """One type of packet at one node. A time is null if no packet had that step."""

    packets: int
    bytes: int
    """Of whole frames, without the hop's IP and UDP headers."""
    signature_bytes: int
    queueing: Times | None
    verifying: Times | None
    signing: Times | None
    sending: Times | None


class NodeDelay(Result):
    role: str
    direction: Literal["out", "back"]
    total_ms: float
    queueing_ms: float
    verifying_ms: float
    signing_ms: float


class LinkDelay(Result):
    between: list[str]
    """Two roles; or all, if the reply took another way."""
    round_trip_ms: float


class Breakdown(Result):
    """Means over the probes that every node traced. The parts add up to `rtt_ms`."""

    probes: int
    rtt_ms: float
    nodes: list[NodeDelay]
    links: list[LinkDelay]
    to_radio_ms: float
    """Until the reply reached the source's radio: `rtt_ms` less its stay in the source."""
    ends_ms: float
    """Between the applications and the agents, at both ends."""


class StationTally(Result):
    """One node's radio during one measurement."""

    attempts: int
    collisions: int
    """Attempts that failed because another node sent at the same time."""
    retries: int
    lost: int
    """Frames that it gave up on."""
    receiving: int
    """For how many nanoseconds it heard others."""


class AirTally(Result):
    """The emulated air during one measurement. Counts are frames, and times nanoseconds."""

    delivered: int
    retries: int
    lost: int
    queue_full: int
    airtime: int
    busy: list[int]
    """By role: what an emulated device spent on frames, if the kernel forwards."""
    modelled: int
    """From sending to delivery, as the model has it, summed over frames."""
    lateness: int
    """How much later than that the host delivered, likewise."""
    late_frames: int
    overflowed: int
    sending: list[int] | None = None
    """By role: for how long its radio sent, acknowledgments included."""
    held_back: int = 0
    """The delay that frames gained by keeping their order, summed over frames."""
    unfinished: int = 0
    """Frames that were still waiting or under way at the end."""
    collisions: int | None = None
    """This and the next are null under the first version of the model."""
    stations: list[StationTally] | None = None
    """By role."""
    untimed: int = 0
    """Of those delivered: broadcasts under a routing daemon, whose lateness does not count."""

    @property
    def timed(self) -> int:
        return self.delivered - self.untimed


class AirModel(Result):
    """What the air computed with. A later release may read the same `medium` differently."""

    version: int
    parameters: dict[str, Any]
    """Of the medium's type: timing in nanoseconds, windows, limits and rates."""


class Emulation(Result):
    medium: dict[str, Any] | None
    devices: dict[str, str]
    """By role."""
    air: list[AirTally] | None
    """One for each measurement. Those that run together are all in the first one's."""
    kept_up: bool
    """If false, the figures show the host's limits, and the trial is invalid."""
    host_added: float
    """The host's lateness, as a share of the emulated time, in the worst measurement."""
    model: AirModel | None = None
    """Null without an air, and under its first version."""

    @property
    def air_version(self) -> int | None:
        return self.model.version if self.model else None if self.air is None else 1
