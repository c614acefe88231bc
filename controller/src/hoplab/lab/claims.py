"""Which runs the one-machine lab stays up for. Each claim is a file, so it outlasts the lab.

A command locks the claim of a run that is attached to it. If the lock is free, the command is gone
and has abandoned its run. The claim of a detached run needs no lock.
"""

import contextlib
import fcntl
import os
import secrets
import signal
import threading
from pathlib import Path
from typing import Self
from uuid import UUID

from hoplab.errors import HoplabError
from hoplab.util.files import private_folder

_FOLDER, _ATTACHED, _DETACHED = "claims", ".attached", ".detached"
_EVERY_RUN = "all"
_open: list["Claim"] = []


class Claim:
    """A command's side. While it is open, a closed terminal detaches the run."""

    def __init__(self, lab: Path, run: UUID | None) -> None:
        """Without a `run`, it stands for all, such as those from the console."""
        self._folder, self._name = lab / _FOLDER, f"{run or _EVERY_RUN}_{secrets.token_hex(4)}"
        self._lock: int | None = None

    def __enter__(self) -> Self:
        _open.append(self)
        # A program's own handler stays, and so does the effect of nohup.
        if _is_main_thread() and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, _hang_up)
        return self

    def __exit__(self, *_: object) -> None:
        _open.remove(self)
        if not _open and _is_main_thread() and signal.getsignal(signal.SIGHUP) == _hang_up:
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
        if self._lock is not None:
            os.close(self._lock)

    def attach(self) -> None:
        """Call it once the run is queued. The run then fails if this claim closes first."""
        try:
            # The lab must never see it unlocked.
            self._lock = os.open(draft := self._path(".new"), os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            draft.rename(self._path(_ATTACHED))
        except OSError as error:
            raise self._unwritable(error) from None

    def detach(self) -> None:
        try:
            try:
                self._path(_ATTACHED).rename(self._path(_DETACHED))
            except FileNotFoundError:
                self._path(_DETACHED).touch(0o600)
        except OSError as error:
            raise self._unwritable(error) from None

    def _path(self, suffix: str) -> Path:
        return private_folder(self._folder) / f"{self._name}{suffix}"

    def _unwritable(self, error: OSError) -> HoplabError:
        return HoplabError(f"cannot write to {self._folder}: {error.strerror}")


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _hang_up(number: int, _: object) -> None:
    for claim in _open:
        with contextlib.suppress(HoplabError):
            claim.detach()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def listed(lab: Path) -> dict[Path, UUID | None]:
    """The lab's side: each claim with its run, or with None if it stands for all."""
    found: dict[Path, UUID | None] = {}
    with contextlib.suppress(FileNotFoundError):
        for path in (lab / _FOLDER).iterdir():
            name = path.name.partition("_")[0]
            if path.suffix in (_ATTACHED, _DETACHED):
                with contextlib.suppress(ValueError):
                    found[path] = None if name == _EVERY_RUN else UUID(name)
    return found


def is_abandoned(claim: Path) -> bool:
    if claim.suffix != _ATTACHED:
        return False
    try:
        with claim.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError):
        return False
    # The command may have detached the run just before it ended.
    return claim.exists()
