"""Bytes as editors really save them, to text."""

import chardet

from hoplab.model import limits
from hoplab.model.problems import InvalidExperiment, Problem

_ENCODINGS = [
    *("utf-8", "utf-8-sig", "cp1252"),
    *(f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")),
]
# Ctrl-Z is how DOS tools end a file.
_END_OF_FILE = "\x1a"


def decode(data: bytes, limit: int = limits.FILE_BYTES) -> str:
    """Returns the text without byte-order mark and with plain line ends."""
    _check_size(data, limit)
    content = data.rstrip(_END_OF_FILE.encode())
    found = chardet.detect(content, max_bytes=limits.FILE_BYTES, include_encodings=_ENCODINGS)
    try:
        return _plain(data.decode(found["encoding"] or "utf-8"))
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(error.encoding, "replace").count("\n") + 1
        message = "this is not readable text. Save the file as UTF-8."
        raise InvalidExperiment([Problem(line, 1, "", message)]) from None


def normalise(text: str) -> str:
    """As `decode`, for what is text already. A process's first guess of an encoding is slow."""
    # JSON can carry half a surrogate pair, which UTF-8 cannot.
    _check_size(data := text.encode(errors="replace"), limits.FILE_BYTES)
    return _plain(data.decode())


def _check_size(data: bytes, limit: int) -> None:
    if len(data) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        message = f"the file is larger than the limit of {size}."
        raise InvalidExperiment([Problem(1, 1, "", message)])


def _plain(text: str) -> str:
    # Text copied from a web page has no-break spaces, which YAML does not take for spaces.
    text = text.lstrip("\ufeff").rstrip(_END_OF_FILE).replace("\xa0", " ")
    return text.replace("\r\n", "\n").replace("\r", "\n")
