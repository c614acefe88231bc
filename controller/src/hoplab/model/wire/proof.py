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
    observed: bool = False
    """It took any route. Earlier agents demand a shortest one."""
    waited_ms: float = 0
    found_ms: list[U32] = []
    """When it first had a route to each node, in order."""
    not_found: U32 = 0
    """Nodes that its links lead to, and to which it had none."""
    last_lines: list[str] = []
    """Of the daemon's log, if a target was not reached."""


class ProveLinks(Task):
    type: Literal["prove_links"] = "prove_links"
    port: U16
    patience_ms: U32

    facts = (LinkFacts,)


class Target(Wire):
    address: IPv4Address
    hops: U8


class Observation(Wire):
    quiet_ms: U32
    """A daemon that has found no further route for this long has found all that it will."""
    settling_ms: U32
    """How long a detour gets to give way to a shortest route."""
    may_fail: bool
    """The links are so bad that no route is a result too."""


class ProvePaths(Task):
    type: Literal["prove_paths"] = "prove_paths"
    port: U16
    targets: list[Target]
    patience_ms: U32
    observation: Observation | None = None
    """Set if any route will do."""

    facts = (PathFacts,)
