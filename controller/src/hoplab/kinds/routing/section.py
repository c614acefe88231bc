"""The key `routing` of an experiment."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from hoplab.kinds.routing import ROUTINGS
from hoplab.kinds.routing.base import RoutingDaemon, RoutingKeys
from hoplab.model.programs import Program
from hoplab.model.section import fold, one_of


class Routing(RoutingKeys):
    """Where routes come from. Each trial starts a daemon anew, and times it."""

    type: Annotated[str, one_of(*ROUTINGS, what="routing")] = "static"
    """static: shortest paths. program: your own daemon."""

    @model_validator(mode="before")
    @classmethod
    def _usual_hello(cls, keys: Any) -> Any:
        kind = ROUTINGS.get(fold(str(keys.get("type")))) if isinstance(keys, dict) else None
        return keys | {"hello": kind.hello} if kind and kind.hello and "hello" not in keys else keys

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        for kind in ROUTINGS.values():
            given = [key for key in kind.own_keys if getattr(self, key)]
            if foreign := [key for key in given if key not in self.kind.own_keys]:
                raise ValueError(f"{foreign[0]} is not for {self.type}. Add type: {kind.name}.")
        self.kind.check(self)
        return self

    @property
    def kind(self) -> RoutingDaemon:
        return ROUTINGS[self.type]

    @property
    def program(self) -> Program | None:
        return self.kind.program(self)

    @property
    def counts_hops(self) -> bool:
        return self.kind.counts_hops(self)

    @property
    def shows_routes(self) -> bool:
        return self.kind.shows_routes(self)

    @property
    def title(self) -> str:
        return self.program.title if self.program else self.type
