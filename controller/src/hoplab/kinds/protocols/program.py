from collections.abc import Sequence
from typing import Annotated, Any, Literal

from hoplab.kinds.protocols.base import PathProtocol
from hoplab.model.programs import Program
from hoplab.model.section import one_of, rarely
from hoplab.model.units import SIZE, ByteCount
from hoplab.model.wire.base import U16, PathSettings


class ProgramSettings(PathSettings):
    type: Literal["program"] = "program"
    trailer: U16
    start: bool = False
    overhear: bool = False


class OwnProtocol(PathProtocol, Program):
    """Your own program sees each packet at each node, and may change, drop or redirect it."""

    type: Literal["program"] = "program"
    trailer: Annotated[ByteCount, SIZE.within("0", "16KiB")] = 0
    """The most bytes that it puts after a packet. The MTU makes room for them."""
    events: list[Annotated[str, one_of("start", "overhear", what="event")]] = rarely([])
    """What else it is told of: start, and overhear, which needs `medium.overhear`."""

    settings = ProgramSettings

    def translated(self, members: Sequence[str]) -> dict[str, Any]:
        return dict.fromkeys(self.events, True)
