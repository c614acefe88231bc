"""One node's place in a topology."""

from ipaddress import IPv4Address

from pydantic import ConfigDict, Field

from hoplab.model.wire.base import U16, U32, AddressText, Mac, Wire
from hoplab.model.wire.routing import DaemonSettings as DaemonSettings


class Neighbour(Wire):
    address: IPv4Address
    mac: Mac
    radio: str | None = None
    """The driver of this link, unless it is on the node's own interface."""
    bluetooth: bool = False
    """Says the same to agents that do not know `radio`."""
    loss: float = 0
    """The share of its frames that the filter drops."""


class Route(Wire):
    to: AddressText
    via: AddressText


class Cable(Wire):
    mac: Mac
    """The node's address there. Its own may be in use on the same network."""
    interface: str | None
    """None: its one Ethernet port."""


class Network(Wire):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    address: IPv4Address
    mac: Mac
    mtu: U16
    neighbours: list[Neighbour]
    routes: list[Route]
    blocked: list[Mac]
    unlisted: U16 = 0
    """How many nodes `blocked` leaves out. If any, the filter drops all that it is not to hear."""
    probe_ports: list[U16]
    """The filter counts what it drops on these UDP ports, by sender."""
    strangers: list[IPv4Address] = []
    """In user space: the link addresses of the nodes that are not neighbours."""
    user_space: bool = False
    """Nodes keep their own addresses, and the agent filters and routes."""
    daemon: DaemonSettings | None = Field(None, alias="babel")
    """If set, `routes` only says where routes are to lead. Agents know it as `babel`."""
    one_way: list[Neighbour] = []
    """Nodes that it hears, and that do not hear it. No route leads through them."""
    loss_seed: U32 | None = None
    """Decides which frames a loss takes."""
    wire: Cable | None = None
    """Set at both ends of a real cable."""
    hosts: list[AddressText] = []
    """Wired hosts that it is the gateway for."""
    ipv6: bool = False
    """Traffic and routes use the IPv6 address that each of the plan's addresses stands for: it is
    the last 32 bits of one in 2001:2::/48."""
