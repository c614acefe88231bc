"""A wired host behind a gateway."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from hoplab.model.medium import Delay
from hoplab.model.section import Role, Section
from hoplab.model.units import RATE, BitsPerSecond

WIRE = "wire"
"""As a neighbour's `radio`."""
WIRE_INTERFACE = "hoplab-wire"


class Backbone(Section):
    """A cable from one role to a host that has no radio."""

    gateway: Role
    """It offers routes to the host, and runs the protocol for it."""
    host: Role
    """A role that the topology does not name. It runs no routing daemon and no protocol."""
    rate: Annotated[BitsPerSecond, RATE.within("1kbit/s", "100Gbit/s")] | None = None
    """Of each direction, on virtual nodes. Default: no limit."""
    delay: Delay | None = None
    """Added each way, on virtual nodes."""
    interface: Annotated[str, Field(pattern=r"^[\w.-]{1,15}$")] | None = None
    """The port at both ends, on real nodes. Default: each node's one Ethernet port with a cable."""

    @model_validator(mode="after")
    def _two_roles(self) -> Self:
        if self.gateway == self.host:
            raise ValueError("gateway and host are the same role.")
        return self

    def joins(self, *roles: str) -> bool:
        return set(roles) == {self.gateway, self.host}


def mac_on_wire(mac: str) -> str:
    """Locally administered, and never the node's own, which may be in use on the same network."""
    return f"{(int(mac[:2], 16) | 0x02) ^ 0x80:02x}{mac[2:]}"
