"""State on disk: where it lives, and writing it so that a crash leaves no half of it."""

import os
from collections.abc import Callable
from pathlib import Path

from hoplab.errors import HoplabError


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
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return draft


def write_private(path: Path, content: bytes) -> None:
    _draft(path, content).replace(path)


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
    return path.read_bytes()
