"""The registry of forwarding protocols. No I/O."""

from hoplab.protocols.base import Protocol
from hoplab.protocols.cashnet import Cashnet
from hoplab.protocols.passthrough import Pass
from hoplab.protocols.plain import Plain
from hoplab.protocols.program import OwnProtocol
from hoplab.protocols.scp import Scp
from hoplab.protocols.sprite import Sprite
from hoplab.util.registry import by_type

PROTOCOLS: dict[str, type[Protocol]] = by_type([Plain, Pass, Scp, Sprite, Cashnet, OwnProtocol])
