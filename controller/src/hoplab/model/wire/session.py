"""What a user does by hand on a node whose trial is held."""

from typing import Annotated, Literal

from pydantic import Field

from hoplab.model.wire.base import U16, U32, U64, Bytes, Wire
from hoplab.model.wire.network import Network
from hoplab.model.wire.programs import ProgramCall

HOLD_BARRIER = 1 << 17
"""The number of the meeting at a hold. No step's barrier has it."""
WINDOW = 256 << 10
"""The most bytes of a session that are under way in each direction."""
TerminalSize = tuple[U16, U16]
"""Rows and columns."""


class Hold(Wire):
    """Where a trial waits for its user."""

    step: U16
    """Nodes meet once more before this step, or after the last."""
    lasts: bool
    """Sessions and the programs' folder go on into the next trial."""


class ProgramJob(Wire):
    type: Literal["program"] = "program"
    program: ProgramCall
    terminal: TerminalSize | None


class CaptureJob(Wire):
    """Its output is pcap."""

    type: Literal["capture"] = "capture"
    snap: U16


class LinksJob(Wire):
    type: Literal["links"] = "links"
    network: Network
    news: str
    """For the log. Empty if the change is not this node's."""


Job = Annotated[ProgramJob | CaptureJob | LinksJob, Field(discriminator="type")]


class Open(Wire):
    type: Literal["open"] = "open"
    run: str
    session: U32
    job: Job


class Input(Wire):
    type: Literal["input"] = "input"
    run: str
    session: U32
    data: Bytes = b""
    ends: bool = False
    """No more data will come."""
    terminal: TerminalSize | None = None
    read: U64
    """The bytes of output that the user has read so far."""


class Close(Wire):
    type: Literal["close"] = "close"
    run: str
    session: U32


class Output(Wire):
    type: Literal["output"] = "output"
    run: str
    session: U32
    stdout: Bytes
    stderr: Bytes
    taken: U64
    """The bytes of input that the program has taken so far."""
    status: Annotated[int, Field(ge=0, lt=256)] | None
    """Set in the last message, as a shell would give it."""
    error: str | None
