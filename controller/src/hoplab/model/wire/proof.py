"""The tasks that prove a topology, and what nodes report about them."""

from ipaddress import IPv4Address
from typing import Literal

from hoplab.model.wire.base import U8, U16, U32, U64, Facts, Task, Wire
from hoplab.model.wire.sensed import Cell


class LinkFacts(Facts):
    heard: dict[str, U64] | None = None
    """Probes that came through, by the sender's link address."""
    dropped: dict[str, U64] = {}
    """Probes that the filter dropped, by the sender's address in that filter."""
    filter_intact: bool = False
    cell: Cell | None = None


class PhaseFacts(LinkFacts):
    """The links after one change of the topology."""

    late_ms: float
    """How long after its time the change was in force."""


class ChangeFacts(Facts):
    """Of a task that changes the topology."""

    phases: list[PhaseFacts] = []


class PathFacts(Facts):
    reached: dict[str, tuple[U8, U8]] | None = None
    """Hops out and back, by the target's address."""
    converged_ms: float | None = None
    """With a routing daemon: until this node had a route to every other."""
    since_links_up: bool = False
    """That time began when the running daemons could first hear each other."""


class ProveLinks(Task):
    type: Literal["prove_links"] = "prove_links"
    port: U16
    patience_ms: U32

    facts = (LinkFacts,)


class Target(Wire):
    address: IPv4Address
    hops: U8


class ProvePaths(Task):
    type: Literal["prove_paths"] = "prove_paths"
    port: U16
    targets: list[Target]
    patience_ms: U32

    facts = (PathFacts,)
