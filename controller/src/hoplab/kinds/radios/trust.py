"""What a Wi-Fi driver can be trusted for."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from hoplab.model.wire.sensed import Cell


class Quirk(StrEnum):
    """Where a driver differs from mac80211. The agent has the same names."""

    INTERFACE_TOTALS = "interface-totals"
    ECHOED_POWER = "echoed-power"
    OWN_BSSID = "own-bssid"
    P2P_BLOCKS_IBSS = "p2p-blocks-ibss"
    POWER_NEEDS_UP = "power-needs-up"


@dataclass(frozen=True)
class Trust:
    """Each field is why those figures cannot be had from the driver, or None if they can."""

    no_links: str | None
    no_power: str | None

    @classmethod
    def of(cls, cell: Cell, hardware: Mapping[str, str]) -> Self:
        driver, quirks = cell.driver or "its driver", cell.quirks or []
        # An earlier agent does not name its driver, so the built-in radio must be assumed.
        if cell.quirks is None and hardware.get("model", "").startswith("Raspberry Pi"):
            driver, quirks = "a Raspberry Pi's driver", [Quirk.INTERFACE_TOTALS, Quirk.ECHOED_POWER]
        has_totals = Quirk.INTERFACE_TOTALS in quirks and cell.mode != "managed"
        totals = f"{driver} gives only the whole interface's figures in an ad hoc cell"
        echoed = f"{driver} repeats the power that was asked for, whatever the radio does"
        return cls(totals if has_totals else None, echoed if Quirk.ECHOED_POWER in quirks else None)
