"""The proof that a trial had the topology it asked for."""

from typing import Literal

from pydantic import Field

from hoplab.model.results.base import Result


class ProvenPath(Result):
    source: str = Field(alias="from")
    to: str
    route: list[str]
    """As planned."""
    hops: int | None
    """As measured. Null if no probe came back."""
    hops_back: int | None


class Proof(Result):
    heard: dict[str, dict[str, int]]
    """By listener, then by sender: probes that came through."""
    dropped: dict[str, dict[str, int]]
    """By listener, then by sender: probes that the filter dropped."""
    paths: list[ProvenPath]


class Fault(Result):
    moment: str
    kind: Literal[
        "leak",
        "dead_link",
        "filter_changed",
        "broken_path",
        "wrong_path",
        "split_cell",
        "wrong_channel",
    ]
    roles: list[str]
    message: str


class SampledProof(Result):
    """Of links that follow movement, or a time line of many changes."""

    seconds: float
    changes: int
    """Links that came or went in that time."""
    in_force_after_ms: float
    """How long the slowest node took to make a change."""
    apart_ms: float | None
    """How far a node's time was from its neighbours', as the probes show it."""
    probes: int
    """Broadcasts of all nodes."""
    expected: int
    """Times that a probe had a link to a node, well before and after it was sent."""
    heard: int
    """Of those."""
    blocked: int
    """Times that it had none, and did not come through."""
    in_air: bool = False
    """The emulated air followed the changes too. If not, a filtered frame still took airtime."""


class ObservedRoute(Result):
    """The way that the nodes' next hops gave packets, from one moment on."""

    measurement: int
    source: str = Field(alias="from")
    to: str
    at_s: float
    """Since the common start of the measurements that ran together."""
    route: list[str]
    """As far as packets got. In a loop, it ends with the role that came twice."""
    arrives: bool


class TopologyResult(Result):
    verified: bool = False
    enforcement: str = "mac-filter"
    """Or the weaker "neighbour-filter". Either is logical: filtered frames still take airtime."""
    forwarding: Literal["kernel", "agents"] | None = None
    links: list[tuple[str, str]] = []
    one_way: list[tuple[str, str]] = []
    """The second hears the first, and is not heard."""
    before: Proof | None = None
    during: list[Proof] = []
    """After each change of a time line."""
    sampled: SampledProof | None = None
    after: Proof | None = None
    faults: list[Fault] = []
    routes: list[ObservedRoute] = []
    """Of the measured paths, if a daemon or the user's protocol decided them."""
