"""The disk of a private PostgreSQL, with a reserve for starting and deleting once it is full."""

import contextlib
import os
import shutil
from pathlib import Path

REMEDY = "Free some space there, or remove runs with `hoplab delete`."
_LEAST_BYTES = 32 << 20
"""Below it, no trial begins. So runs do not use up the room that deleting them needs."""
_RESERVE_BYTES = 48 << 20
_FULL_BYTES = 20 << 20
"""PostgreSQL's log grows in steps of 16 MiB, and it stops if it cannot."""


class Disk:
    def __init__(self, folder: Path) -> None:
        self._folder, self._reserve = folder, folder / "reserve"

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(self._folder).free

    def problem(self) -> str | None:
        if (free := self.free_bytes) >= _LEAST_BYTES:
            return None
        return f"the disk of {self._folder} is full ({free >> 20} MiB are free)"

    def keep_reserve(self) -> None:
        """On a small disk, it takes only what leaves room for trials."""
        size = min(_RESERVE_BYTES, (self.free_bytes - _LEAST_BYTES) // 2)
        if size >= _FULL_BYTES and not self._reserve.exists():
            with contextlib.suppress(OSError), self._reserve.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, size)

    def use_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def use_reserve_if_full(self) -> None:
        if self.free_bytes < _FULL_BYTES:
            self.use_reserve()

    @property
    def is_tight(self) -> bool:
        """Deleting a run must then be careful with space, and give it back at once."""
        return self.free_bytes < 8 * _LEAST_BYTES
