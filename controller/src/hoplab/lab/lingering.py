"""The one-machine lab waits a little for the next command, which then need not start it."""

import os
import sys
import time
import zlib
from pathlib import Path

from hoplab.errors import BadInput, printable

_VARIABLE, _USUAL_SECONDS, _MOST_SECONDS = "HOPLAB_LINGER", 10, 3600


def seconds() -> int:
    text = os.environ.get(_VARIABLE, "").strip() or str(_USUAL_SECONDS)
    if not (text.isdecimal() and len(text) < 5 and int(text) <= _MOST_SECONDS):
        wanted = f"a number of seconds from 0 to {_MOST_SECONDS}"
        raise BadInput(f"{_VARIABLE} must be {wanted}, not {printable(text[:40])}")
    return int(text)


def inheritance() -> int:
    """A checksum of what a lab takes over from the command that starts it, and runs depend on."""
    parts = (
        [os.environ.get(name) for name in ("PATH", "HOPLAB_AGENT")],
        (sys.executable, __file__, Path(__file__).stat().st_mtime_ns),
        (os.geteuid(), sorted(os.sched_getaffinity(0)), os.getpriority(os.PRIO_PROCESS, 0)),
        Path("/proc/self/ns/net").stat().st_ino,
    )
    return zlib.crc32(ascii(parts).encode())


class Lingering:
    """The lab's side."""

    def __init__(self, socket: Path) -> None:
        self._socket, self._until, self._inheritance = socket, 0.0, inheritance()

    def begin(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds

    @property
    def goes_on(self) -> bool:
        """Not once its folder has been removed."""
        return time.monotonic() < self._until and self._socket.exists()

    def stands_in_for(self, other: int | None) -> bool:
        """Whether a command would get the same lab by starting one."""
        return not self._until or other == self._inheritance
