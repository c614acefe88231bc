"""A routing daemon's settings, and what a node saw of its routes."""

from hoplab.model.wire.base import U8, U16, U32, U64, AddressText, Mac, Wire


class AodvSettings(Wire):
    hello_loss: U8
    route_timeout_ms: U32
    node_traversal_ms: U32
    net_diameter: U8
    warm: bool
    """The measurements may use the routes that the proof has found."""
    discovery_ms: U32
    """How long the packet path keeps a packet that has no route yet."""


class DaemonSettings(Wire):
    port: U16
    """0 if it has none."""
    hello_ms: U32
    name: str | None = None
    """In the agent's registry. Earlier plans lack it, and mean babeld or the user's program."""
    ip_protocol: U8 | None = None
    """This and the next are how else to know its frames."""
    ether_type: U16 | None = None
    aodv: AodvSettings | None = None
    nodes: list[tuple[AddressText, Mac]] = []
    """All nodes, for a daemon that knows them only by MAC address."""


class NextHop(Wire):
    """From then on, packets for `to` go to `via`. Nodes are named by link address."""

    at_ms: U32
    """Since the step began."""
    source: AddressText | None
    """Set if the protocol chose it for that node's packets. Without `via`, the route applies."""
    to: AddressText
    via: AddressText | None


class RoutingUse(Wire):
    """During one step."""

    seconds: float
    control_packets: U64
    """What the daemon sent."""
    control_bytes: U64
    missed: U64
    """Frames that could not be looked at in time."""
    next_hops: list[NextHop] | None
    """None if they were too many."""
    aliases: list[AddressText]
    """The last 32 bits of this node's addresses, by which a daemon may name it."""
