"""The key `radio` of an experiment."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from hoplab.kinds.radios import RADIOS
from hoplab.kinds.radios.base import RadioKeys, RadioKind, RadioUse
from hoplab.kinds.radios.bluetooth import Bluetooth
from hoplab.model.section import fold, one_of
from hoplab.model.topology import Topology


def _usual_name(value: Any) -> Any:
    alike = (name for name, kind in RADIOS.items() if fold(str(value)) in kind.other_names)
    return next(alike, value)


class Radio(RadioKeys):
    """What real nodes do with their radios. Virtual nodes have none."""

    type: Annotated[str, one_of(*RADIOS, what="radio"), BeforeValidator(_usual_name)] = "existing"
    """existing: the network that the nodes are in. ibss: ad hoc. 802.11s: mesh. bluetooth: PAN."""

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        self.kind.check(self)
        return self

    @property
    def kind(self) -> RadioKind:
        return RADIOS[self.type]

    @property
    def has_own_cell(self) -> bool:
        """The nodes' own interfaces leave the network that they are in."""
        return self.kind.own_network and self.kind.driver.own_interface

    @property
    def megahertz(self) -> int | None:
        return self.kind.megahertz(self)

    def kind_between(self, one: str, other: str) -> RadioKind:
        is_listed = [one, other] in self.bluetooth or [other, one] in self.bluetooth
        return RADIOS[Bluetooth.name] if is_listed else self.kind

    def uses(self, topology: Topology, roles: Iterable[str]) -> list[RadioUse]:
        """One for each kind of radio that some role uses."""
        pairs: dict[RadioKind, list[tuple[str, str]]] = {self.kind: []}
        for pair in topology.radio_pairs:
            pairs.setdefault(self.kind_between(*pair), []).append(pair)
        roles = list(roles)
        unlinked = set(roles) - {role for pair in topology.radio_pairs for role in pair}

        def use(kind: RadioKind) -> RadioUse:
            users = {role for pair in pairs[kind] for role in pair}
            users |= unlinked if kind.driver.own_interface else set()
            return RadioUse(kind, self, pairs[kind], [role for role in roles if role in users])

        return [each for each in map(use, pairs) if each.roles]
