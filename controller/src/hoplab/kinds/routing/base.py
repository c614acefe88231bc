"""What the controller needs to know about a source of routes."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from hoplab.model.programs import Arguments, Environment, Port, Program
from hoplab.model.section import Section, rarely
from hoplab.model.units import DURATION, SECOND, Nanoseconds, written
from hoplab.model.wire.abilities import Ability


class RoutingKeys(Section):
    type: str
    hello: Annotated[Nanoseconds, DURATION.within("100ms", "1min")] = written("4s")
    """The time between a daemon's hellos. Default: 4s for babeld and your own, 2s for ospf, and
    1s for the others."""
    run: Arguments | None = rarely(None)
    """Your daemon and its arguments. It stays in the foreground, and sets the kernel's routes."""
    env: Environment = rarely({})
    """More environment variables for it."""
    port: Port | None = rarely(None)
    """Its UDP port, if it has one. That tells its packets from those of other programs."""
    layer: Annotated[int, Field(ge=2, le=3)] | None = rarely(None)
    """2 if it forwards frames itself, through an interface of its own. Default: 3."""
    hello_loss: Annotated[int, Field(ge=1, le=20)] | None = rarely(None)
    """aodv: a link counts as lost after this many hello intervals of silence. Default: 2."""
    route_timeout: Annotated[Nanoseconds, DURATION.within("500ms", "1h")] | None = rarely(None)
    """aodv: how long an unused route lasts. Default: 3s, or more if hellos are slow."""
    node_traversal: Annotated[Nanoseconds, DURATION.within("1ms", "20s")] | None = rarely(None)
    """aodv: the time for one hop, from which its waits follow. Default: 40ms."""
    warm: bool = rarely(False)
    """aodv: measurements start with the routes that the proof found, and not with a search."""


class RoutingDaemon:
    """A value of `routing.type`. The agent's registry has a daemon of the same name."""

    name: ClassVar[str]
    ability: ClassVar[Ability | None]
    """What each node needs for it. None if no daemon runs, and the plan gives the routes."""
    executable: ClassVar[str | None] = None
    """The system's program that it runs, which the one-machine lab looks for."""
    hello: ClassVar[str | None] = None
    """Its default, if that is not the key's."""
    has_ipv6: ClassVar[bool] = True
    on_demand: ClassVar[bool] = False
    """It looks for a route only when a packet needs it, so it does not converge."""
    own_keys: ClassVar[tuple[str, ...]] = ()
    """Beside `type` and `hello`."""
    wire: ClassVar[dict[str, Any]] = {}
    """How the agent knows its frames: a port, an IP protocol or an EtherType."""

    def check(self, keys: RoutingKeys) -> None:
        """Raises ValueError for keys that do not fit it."""
        return

    def settings(self, keys: RoutingKeys, hops: int) -> dict[str, Any]:
        """What its `DaemonSettings` have of its own. `hops` are those of the longest path."""
        return {"port": keys.port or 0} | self.wire

    def program(self, keys: RoutingKeys) -> Program | None:
        """A user's own, which runs in the sandbox."""
        return None

    def counts_hops(self, keys: RoutingKeys) -> bool:
        """Whether its relays lower a packet's TTL."""
        return True

    def shows_routes(self, keys: RoutingKeys) -> bool:
        """Whether the agent can read its next hops, and tell its messages from traffic."""
        return True

    def discovery_seconds(self, keys: RoutingKeys, hops: int, *, is_lossy: bool) -> float:
        """How long a packet may wait for its route."""
        return 0

    def usual_seconds(self, keys: RoutingKeys) -> float:
        """Until all nodes have their routes, for the scheduler's estimate."""
        return 5 * keys.hello / SECOND

    def quiet_ms(self, keys: RoutingKeys) -> int:
        """A node that has found no further route for this long stops waiting for more."""
        # Three of babeld's full updates, or of OSPF's least times between two of its LSAs.
        return max(12 * keys.hello // 10**6, 15_000)

    def patience_ms(self, keys: RoutingKeys, *, after_loss: bool) -> int:
        """Until a path has a route, at most. `after_loss`: it may have been lost in the trial."""
        # babeld halves a lost route's penalty every 4 s, and needs ten halvings to take it back.
        return 30_000 + 30 * keys.hello // 10**6 + 45_000 * after_loss
