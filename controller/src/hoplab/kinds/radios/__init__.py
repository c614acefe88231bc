"""The registry of real nodes' radios. No I/O."""

from hoplab.kinds.radios.base import Driver, RadioKind
from hoplab.kinds.radios.bluetooth import Bluetooth
from hoplab.kinds.radios.wifi import AdHoc, Existing, Mesh

RADIOS: dict[str, RadioKind] = {
    each.name: each for each in (Existing(), AdHoc(), Mesh(), Bluetooth())
}
DRIVERS: dict[str, Driver] = {kind.driver.name: kind.driver for kind in RADIOS.values()}
