"""The registry of forwarding protocols. No I/O."""

from hoplab.kinds.protocols.base import Protocol
from hoplab.kinds.protocols.cashnet import Cashnet
from hoplab.kinds.protocols.passthrough import Pass
from hoplab.kinds.protocols.plain import Plain
from hoplab.kinds.protocols.program import OwnProtocol
from hoplab.kinds.protocols.scp import Scp
from hoplab.kinds.protocols.sprite import Sprite
from hoplab.util.registry import by_type

PROTOCOLS: dict[str, type[Protocol]] = by_type([Plain, Pass, Scp, Sprite, Cashnet, OwnProtocol])
