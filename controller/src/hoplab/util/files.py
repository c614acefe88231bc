"""State on disk: where it lives, and writing it so that a crash leaves no half of it."""

import contextlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

from hoplab.errors import HoplabError

log = logging.getLogger(__name__)


def home() -> Path:
    if chosen := os.environ.get("HOPLAB_HOME"):
        return Path(chosen).expanduser().absolute()
    data = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (data if data.is_absolute() else Path.home() / ".local" / "share") / "hoplab"


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        hint = "Set HOPLAB_HOME to a folder that you can write to."
        raise HoplabError(f"cannot make {path}: {error.strerror}. {hint}") from None
    if path.stat().st_uid != os.geteuid():
        raise HoplabError(f"{path} belongs to another user. Run as that user, or set HOPLAB_HOME.")
    return path


def _draft(path: Path, content: bytes) -> Path:
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
    return draft


def sync_folder(path: Path) -> None:
    """Makes new names in it outlast a power cut, where the file system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_private(path: Path, content: bytes) -> None:
    _draft(path, content).replace(path)
    sync_folder(path.parent)


def read_or_create(path: Path, make: Callable[[], bytes]) -> bytes:
    """Of two processes that make it at once, both get what the first made."""
    if not path.exists():
        draft = _draft(path, make())
        try:
            path.hardlink_to(draft)
        except FileExistsError:
            pass
        except OSError:
            draft.replace(path)
        draft.unlink(missing_ok=True)
        sync_folder(path.parent)
    return path.read_bytes()


def read_or_mend(path: Path, make: Callable[[], bytes], is_sound: Callable[[bytes], bool]) -> bytes:
    """Like `read_or_create`, and keeps a copy, from which it mends a damaged file. A file that its
    owner has removed is made anew."""
    content, copy, spare = read_or_create(path, make), path.with_name(f"{path.name}.copy"), b""
    with contextlib.suppress(OSError):
        spare = copy.read_bytes()
    if is_sound(content):
        # The folder may be read-only, or its disk full.
        with contextlib.suppress(OSError):
            if spare != content:
                write_private(copy, content)
    elif is_sound(spare):
        log.warning("%s was damaged, and is mended from its copy", path)
        write_private(path.with_name(f"{path.name}.damaged"), content)
        write_private(path, content := spare)
    return content
