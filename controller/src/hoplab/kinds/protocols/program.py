from typing import Annotated, Literal

from hoplab.kinds.protocols.base import PathProtocol
from hoplab.model.programs import Program
from hoplab.model.units import SIZE, ByteCount
from hoplab.model.wire.base import U16, PathSettings


class ProgramSettings(PathSettings):
    type: Literal["program"] = "program"
    trailer: U16


class OwnProtocol(PathProtocol, Program):
    """Your own program sees each packet at each node, and may change it, add to it or drop it."""

    type: Literal["program"] = "program"
    trailer: Annotated[ByteCount, SIZE.within("0", "16KiB")] = 0
    """The most bytes that it puts after a packet. The MTU makes room for them."""

    settings = ProgramSettings
