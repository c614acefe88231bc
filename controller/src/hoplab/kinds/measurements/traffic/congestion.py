"""The congestion control of a measurement that uses TCP."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

from hoplab.kinds.measurements.path import PathModel, milliseconds
from hoplab.model.problems import quoted
from hoplab.model.section import fold
from hoplab.model.wire.base import U32, Wire

DEFAULT = "cubic"
UNRECORDED = "the host's default"
OF_THE_AGENTS_TCP = "none"


def _algorithm(text: str) -> str:
    if not re.fullmatch("[a-z][a-z0-9_-]{0,14}", name := fold(text)):
        raise ValueError(f"{quoted(text)} is no congestion control. Try cubic, reno or bbr.")
    return name


Congestion = Annotated[str, AfterValidator(_algorithm)]


class TcpOptions(Wire):
    congestion: str | None = None
    """None: CUBIC, or else the node's default if it will not give that."""
    handshake_ms: U32 = 0
    """How long a handshake may take if nothing of it is lost."""


def connection(congestion: str | None, path: PathModel) -> TcpOptions:
    # A flow that runs alone finds the queues empty.
    waiting = path.backlog if path.is_shared else 0
    return TcpOptions(
        congestion=congestion, handshake_ms=milliseconds(1.2 * path.round_trip() + waiting)
    )


def warnings(sender: str, asked: str | None, ran: str | None) -> list[str]:
    if ran == OF_THE_AGENTS_TCP:
        stack = "the agent's own TCP sent, with a window of 64 KiB and no congestion control"
        return [f"{sender} has no privileges, so {stack}"]
    if ran and ran != (asked or DEFAULT):
        why = "an end has no privileges or an earlier agent, or the kernel lacks it"
        return [f"TCP ran with {ran}, not {asked or DEFAULT}: {why}"]
    return []


def kept_in_replay(used: Iterable[str | None]) -> str | None:
    """The one that all trials recorded, unless it is the default anyway."""
    names = set(used) - {None, OF_THE_AGENTS_TCP}
    return names.pop() if len(names) == 1 and names != {DEFAULT} else None
