"""What each real node does with its radios."""

from collections import Counter

from hoplab.engine.plan.context import RunContext
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Point
from hoplab.kinds.radios import Radio
from hoplab.model.wire.plan import NewCell, PanLink, Radios, Wifi
from hoplab.util.seeded_random import draw


def _radio(context: RunContext, point: Point) -> Radio:
    return Radio() if context.virtual else point.radio or Radio()


def wifi_roles(point: Point, roles: list[str]) -> list[str]:
    """All but those whose every link is Bluetooth."""
    radio = point.radio or Radio()

    def bluetooth_only(role: str) -> bool:
        neighbours = point.topology.neighbours(role)
        return radio.type == "bluetooth" or (
            bool(neighbours) and all(radio.is_bluetooth(role, other) for other in neighbours)
        )

    return [role for role in roles if not bluetooth_only(role)]


def bluetooth_pairs(point: Point) -> list[tuple[str, str]]:
    radio = point.radio
    return [pair for pair in point.topology.pairs if radio.is_bluetooth(*pair)] if radio else []


def adapters(context: RunContext, point: Point) -> dict[tuple[str, str], str]:
    """By role and neighbour. A node with several adapters spreads its links over them."""
    chosen, links = {}, Counter[str]()
    for pair in [] if context.virtual else bluetooth_pairs(point):
        for role, other in (pair, pair[::-1]):
            if not (own := context.nodes[role].adapters):
                raise HoplabError(f"the node of role {role} has no Bluetooth adapter now")
            chosen[role, other] = own[links[role] % len(own)]
            links[role] += 1
    return chosen


def leaves_controller(context: RunContext, point: Point) -> bool:
    """Whether a node's way to the controller is the radio that joins the experiment's cell."""
    on_wifi = wifi_roles(point, list(context.nodes))
    own_cell = _radio(context, point).has_own_cell
    return own_cell and any(context.nodes[role].link.manages for role in on_wifi)


def radios(context: RunContext, point: Point, following: Point | None) -> dict[str, Radios]:
    if context.virtual:
        return {}
    radio, ends, pairs = _radio(context, point), adapters(context, point), bluetooth_pairs(point)
    on_wifi = wifi_roles(point, list(context.nodes))
    alike = following and (following.radio, bluetooth_pairs(following)) == (point.radio, pairs)
    keep = bool(following and alike and wifi_roles(following, list(context.nodes)) == on_wifi)
    # A new one for each kind of cell, so that a node never joins what is left of the last.
    bssid = (b"\x02" + draw(f"{context.run}:{radio!r}", 5).to_bytes(5)).hex(":")

    def wifi(role: str) -> Wifi:
        cell = None
        if radio.has_own_cell and (megahertz := radio.megahertz):
            mesh, founder = radio.type == "802.11s", role == on_wifi[0]
            cell = NewCell(mesh=mesh, bssid=bssid, megahertz=megahertz, founder=founder)
        return Wifi(cell=cell, tx_power_dbm=radio.tx_power)

    return {
        role: Radios(
            wifi=wifi(role) if role in on_wifi else None,
            bluetooth=[
                PanLink(adapter=adapter, peer=ends[other, own], calls=(own, other) in pairs)
                for (own, other), adapter in ends.items()
                if own == role
            ],
            keep=keep and not leaves_controller(context, point),
        )
        for role in context.nodes
    }
