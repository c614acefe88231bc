from hoplab.kinds.routing.base import RoutingDaemon, RoutingKeys
from hoplab.model.programs import Program
from hoplab.model.wire.abilities import Ability


class OwnDaemon(RoutingDaemon):
    """The user's own program sets the kernel's routes."""

    name = "program"
    ability = Ability("routing")

    def check(self, keys: RoutingKeys) -> None:
        if not (keys.run and keys.port):
            raise ValueError("your own daemon needs the keys run and port.")

    def program(self, keys: RoutingKeys) -> Program:
        return Program.model_construct(run=keys.run or [], env=keys.env)
