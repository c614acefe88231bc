"""Joins a session on a node to this command's own streams."""

import contextlib
import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from hoplab.errors import HoplabError

if TYPE_CHECKING:
    from hoplab.standing import Session

_STDIN = 0


def size() -> tuple[int, int] | None:
    """Rows and columns, if a user is typing at a terminal."""
    if not (os.isatty(_STDIN) and sys.stdout.isatty()):
        return None
    columns, rows = os.get_terminal_size(_STDIN)
    return rows or 24, columns or 80


def attach(session: "Session", *, has_terminal: bool) -> int:
    """Until the session ends. Gives its exit status."""

    def pass_input() -> None:
        with contextlib.suppress(OSError):
            while data := os.read(_STDIN, 1 << 17):
                session.write(data)
        session.write(b"", ends=True)

    with _raw(session) if has_terminal else contextlib.nullcontext():
        if _is_in_background():
            session.write(b"", ends=True)
        else:
            _beside(pass_input)
        for pieces in session.output():
            for stream, piece in zip((sys.stdout, sys.stderr), pieces, strict=True):
                stream.buffer.write(piece)
                stream.flush()
    return session.status or 0


def _is_in_background() -> bool:
    """Reading the terminal would then stop the command."""
    with contextlib.suppress(OSError):
        return os.tcgetpgrp(_STDIN) != os.getpgrp()
    return False


def _beside(work: Callable[[], None]) -> None:
    def quietly() -> None:
        # The thread that reads the output says why the session has ended.
        with contextlib.suppress(HoplabError):
            work()

    threading.Thread(target=quietly, daemon=True).start()


@contextlib.contextmanager
def _raw(session: "Session") -> Iterator[None]:
    """Every key goes to the node, Ctrl-C too."""
    before = termios.tcgetattr(_STDIN)
    signal.signal(signal.SIGWINCH, lambda *_: _beside(lambda: session.resize(*size() or (24, 80))))
    tty.setraw(_STDIN, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(_STDIN, termios.TCSADRAIN, before)
