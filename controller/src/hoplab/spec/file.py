"""An experiment from its file on disk."""

from pathlib import Path

from hoplab.errors import BadInput
from hoplab.spec import limits
from hoplab.spec.decode import decode
from hoplab.spec.experiment import Experiment
from hoplab.spec.load import load


def start_of(path: Path) -> bytes:
    """Enough of it to tell whether it is too large."""
    with path.open("rb") as stream:
        return stream.read(limits.FILE_BYTES + 1)


def read(file: Path) -> tuple[str, dict[str, str], Experiment]:
    """The file's text, that of the profiles which it names, and what it means."""
    named: dict[str, bytes] = {}

    def beside(path: str) -> bytes:
        return named.setdefault(path, start_of(file.parent / path))

    try:
        data = start_of(file)
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    experiment = load(data, str(file), beside)
    return decode(data), {path: decode(content) for path, content in named.items()}, experiment
