"""The parts of a result that come from real surroundings: radios, routing and nodes' health."""

from typing import Literal

from hoplab.model.results.base import Result


class CellResult(Result):
    """The network that a node's Wi-Fi interface was in. Null is what the driver does not say."""

    mode: str
    """As iw names it."""
    id: str | None
    """The BSSID, or a mesh's name."""
    megahertz: int | None
    tx_power_dbm: float | None
    """As the driver reports it."""
    power_save: bool | None
    width: str | None = None
    """noht, ht20, ht40, or as in 80MHz."""
    driver: str | None = None
    requested_tx_power_dbm: int | None = None
    reason: str | None = None
    """Why `tx_power_dbm` is null, if the driver's word cannot be trusted."""


class LinkUse(Result):
    """As one end's driver saw it during the measurements. Null is what the driver does not say."""

    at: str
    to: str | None
    """Null for an access point."""
    signal_dbm: float | None
    """This and the next are means of the readings at the end of each measurement."""
    bitrate_bps: float | None
    packets: int | None
    retries: int | None
    failed: int | None
    reason: str | None = None
    """Why the figures are null, if the driver's cannot be trusted."""


class RadioResult(Result):
    type: str
    through_access_point: bool
    """Each hop is then two transmissions."""
    bluetooth: list[tuple[str, str]]
    """The links that were Bluetooth PAN."""
    without_controller: bool
    """A node had no other radio, so all kept step over the experiment's links."""
    cells: dict[str, CellResult]
    """By role, at the first proof."""
    links: list[LinkUse]
    channel_busy: dict[str, float | None]
    """By role: the share of time for which the channel was in use, by anyone."""


class RoutingResult(Result):
    type: str
    converged_ms: float | None
    """Until the last node had found a route to every other."""
    since: Literal["links_up", "daemon_start"] = "daemon_start"
    """With links_up, every daemon was running before it could hear any other."""
    by_role: dict[str, float | None]
    mostly_converged_ms: float | None = None
    """Until 95% of all routes had been found."""
    routes_found: float | None = None
    """The share of all routes that had been found when the measurements began."""
    under_medium: bool = False
    """The emulated medium applied while the routes were found."""
    control_packets: int | None = None
    """What all nodes' daemons sent during the measurements."""
    control_bytes: int | None = None
    """Of those packets, with their IP headers."""
    control_bps: float | None = None
    """The same, over the measurements' time."""
    delivery_ratio: float | None = None
    """The share of all datagrams that arrived, and of all probes that came back."""
    rtt_ms: float | None = None
    """The mean over all probes that came back."""
    first_reply_ms: float | None = None
    """The mean over the rtt measurements that got a reply."""
    stretch: float | None = None
    """The hops of the measured paths over the fewest possible, as a mean over their time."""
    route_changes: int | None = None
    """How often a measured path went over to another route."""
    reasons: list[str] = []
    """Why figures are null."""


class NodeConditions(Result):
    """From the start and the end of the trial. Null is what the node cannot read."""

    throttled: bool | None
    under_voltage: bool | None
    temperature_c: float | None
    """The higher of the two."""
    governor: str | None
    power_source: Literal["mains", "battery"] | None
    battery_percent: float | None
    clock_offset_ms: float | None
    """The node's clock less the controller's, give or take the next."""
    clock_within_ms: float | None
