"""Users' own programs, and what they leave behind."""

from hoplab.model.wire.base import U16, U32, Bytes, Wire


class ProgramCall(Wire):
    name: str
    """For the log."""
    arguments: list[str]
    environment: dict[str, str]


class ProgramSpec(Wire):
    program: ProgramCall
    timeout_ms: U32
    port: U16 | None
    """A service is ready once it has opened this port."""


class Programs(Wire):
    environment: dict[str, str]
    """For all of them."""
    setup: list[ProgramSpec]
    services: list[ProgramSpec]
    protocol: ProgramCall | None
    members: list[str]
    """For that program: the role of each member of the packet path."""
    routing: ProgramCall | None
    """The user's own routing daemon."""
    overhear: bool = False
    """They may open packet sockets, to watch the frames of others."""
    only_by_hand: bool = False
    """The experiment has no program here. The sandbox is for a held trial's sessions."""


class FilePiece(Wire):
    name: str
    data: Bytes


class LogLine(Wire):
    time_s: float
    """Since the plan came."""
    source: str
    text: str
