"""What the controller needs to know about a source of routes."""

from typing import Annotated, ClassVar

from hoplab.model.programs import Arguments, Environment, Port, Program
from hoplab.model.section import Section, rarely
from hoplab.model.units import DURATION, SECOND, Nanoseconds, written
from hoplab.model.wire.abilities import Ability


class RoutingKeys(Section):
    type: str
    hello: Annotated[Nanoseconds, DURATION.within("100ms", "1min")] = written("4s")
    """babeld's hello interval. Any daemon has 30 s and 30 of these to find its routes."""
    run: Arguments | None = rarely(None)
    """Your daemon and its arguments. It stays in the foreground, and sets the kernel's routes."""
    env: Environment = rarely({})
    """More environment variables for it."""
    port: Port | None = rarely(None)
    """The UDP port on which it speaks, so that the filter can keep strangers from it."""


class RoutingDaemon:
    """A value of `routing.type`. The agent's registry has a daemon of the same name."""

    name: ClassVar[str]
    ability: ClassVar[Ability | None]
    """What each node needs for it. None if no daemon runs, and the plan gives the routes."""
    executable: ClassVar[str | None] = None
    """The system's program that it runs, which the one-machine lab looks for."""

    def check(self, keys: RoutingKeys) -> None:
        """Raises ValueError for keys that do not fit it."""
        if keys.run or keys.env or keys.port:
            raise ValueError("run, env and port are for your own daemon. Add type: program.")

    def program(self, keys: RoutingKeys) -> Program | None:
        """A user's own, which runs in the sandbox."""
        return None

    def usual_seconds(self, keys: RoutingKeys) -> float:
        """Until all nodes have their routes, for the scheduler's estimate."""
        return 5 * keys.hello / SECOND

    def patience_ms(self, keys: RoutingKeys, *, after_loss: bool) -> int:
        """Likewise at most. `after_loss`: routes may have been lost during the trial."""
        # babeld halves a lost route's penalty every 4 s, and needs ten halvings to take it back.
        return 30_000 + 30 * keys.hello // 10**6 + 45_000 * after_loss
