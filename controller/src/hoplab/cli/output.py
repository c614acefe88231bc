"""Writing a file that the user has named."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from hoplab.errors import BadInput


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A file that is there stays whole until the new one is."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield device
            return
        draft = path.resolve().with_name(f".{os.getpid()}.hoplab-draft")
        try:
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path.resolve())
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
