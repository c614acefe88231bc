from hoplab.kinds.routing.base import RoutingDaemon, RoutingKeys
from hoplab.model.programs import Program
from hoplab.model.wire.abilities import Ability


class OwnDaemon(RoutingDaemon):
    """The user's own program sets the kernel's routes."""

    name = "program"
    ability = Ability("routing")
    own_keys = ("run", "env", "port", "layer")

    def check(self, keys: RoutingKeys) -> None:
        if not keys.run:
            raise ValueError("your own daemon needs the key run.")

    def counts_hops(self, keys: RoutingKeys) -> bool:
        return keys.layer != 2

    def shows_routes(self, keys: RoutingKeys) -> bool:
        return keys.layer != 2

    def quiet_ms(self, keys: RoutingKeys) -> int:
        # It may look for routes only on demand, and would then never have all.
        return max(3 * keys.hello // 10**6, 2_000)

    def program(self, keys: RoutingKeys) -> Program:
        return Program.model_construct(run=keys.run or [], env=keys.env)
