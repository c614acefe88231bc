"""Wi-Fi: the network that the nodes are in, an ad hoc cell, or an 802.11s mesh."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from hoplab.kinds.radios.base import Band, Driver, RadioKeys, RadioKind, RadioUse
from hoplab.model.wire.abilities import WIDTH, Ability
from hoplab.model.wire.base import U8, U16, Mac, Wire
from hoplab.model.wire.messages import Ready
from hoplab.util.seeded_random import draw

_DEFAULT_CHANNEL = 6
_Width = Literal["noht", "ht20", "ht40_above", "ht40_below"]


class NewCell(Wire):
    mesh: bool
    bssid: Mac
    megahertz: U16
    founder: bool
    """The others wait until they see this node's beacons."""
    width: _Width | None = None


class Wifi(Wire):
    cell: NewCell | None
    """None: the interface stays in its network."""
    tx_power_dbm: U8 | None


class Existing(RadioKind):
    name, title, label = "existing", "an existing network", "Wi-Fi"
    ability = Ability("wifi")
    driver = Driver(
        "wifi",
        Wifi | None,
        None,
        own_interface=True,
        band=Band(2400, 7125),
        band_title="Wi-Fi on an unstated channel",
    )
    own_network = False

    def check(self, keys: RadioKeys) -> None:
        if keys.width:
            raise ValueError("an existing network has its own width. Use ibss or 802.11s.")

    def needs(self, keys: RadioKeys) -> set[Ability]:
        # A cable or a phone will do, unless something is to be set or checked.
        return {self.ability} if keys.channel or keys.tx_power is not None else set()

    def megahertz(self, keys: RadioKeys) -> int | None:
        return _centre(keys.channel) if keys.channel else None

    def band(self, keys: RadioKeys) -> Band:
        return _around(_centre(keys.channel)) if keys.channel else self.driver.band

    def settings(self, use: RadioUse, nodes: Mapping[str, Ready], run: str) -> dict[str, Wifi]:
        return dict.fromkeys(use.roles, Wifi(cell=None, tx_power_dbm=use.keys.tx_power))


class AdHoc(RadioKind):
    name, title, label = "ibss", "ad hoc Wi-Fi", "ad hoc"
    ability = Ability("ibss")
    other_names: ClassVar[tuple[str, ...]] = ("ad hoc", "ad-hoc", "adhoc")
    driver = Existing.driver

    def check(self, keys: RadioKeys) -> None:
        if keys.width == "ht40" and keys.channel == 14:
            raise ValueError("channel 14 has no second channel for ht40. Use another.")

    def needs(self, keys: RadioKeys) -> set[Ability]:
        return {self.ability, WIDTH} if keys.width else {self.ability}

    def megahertz(self, keys: RadioKeys) -> int:
        return _centre(keys.channel or _DEFAULT_CHANNEL)

    def band(self, keys: RadioKeys) -> Band:
        low, high = _around(self.megahertz(keys))
        width = _width(keys)
        return Band(low - 20 * (width == "ht40_below"), high + 20 * (width == "ht40_above"))

    def settings(self, use: RadioUse, nodes: Mapping[str, Ready], run: str) -> dict[str, Wifi]:
        # A new one for each kind of cell, so that a node never joins what is left of the last.
        bssid = (b"\x02" + draw(f"{run}:{use.keys!r}", 5).to_bytes(5)).hex(":")

        def wifi(role: str) -> Wifi:
            cell = NewCell(
                mesh=isinstance(self, Mesh),
                bssid=bssid,
                megahertz=self.megahertz(use.keys),
                founder=role == use.roles[0],
                width=_width(use.keys),
            )
            return Wifi(cell=cell, tx_power_dbm=use.keys.tx_power)

        return {role: wifi(role) for role in use.roles}


class Mesh(AdHoc):
    name, title, label = "802.11s", "802.11s mesh", "802.11s"
    ability = Ability("802.11s")
    other_names = ("mesh",)


def _width(keys: RadioKeys) -> _Width | None:
    if keys.width != "ht40":
        return "ht20" if keys.width == "ht20" else "noht" if keys.width else None
    channel = keys.channel or _DEFAULT_CHANNEL
    # At 5 GHz the pairs are fixed: 36 with 40, 44 with 48, and again from 149.
    is_lower = channel <= 7 if channel < 36 else channel // 4 % 2 == 1
    return "ht40_above" if is_lower else "ht40_below"


def _centre(channel: int) -> int:
    return 2484 if channel == 14 else (2407 if channel < 14 else 5000) + 5 * channel


def _around(centre: int) -> Band:
    half = 11 if centre < 5000 else 10
    return Band(centre - half, centre + half)
