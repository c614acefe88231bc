"""Bytes as editors really save them, to text."""

import codecs

from hoplab.model import limits
from hoplab.model.problems import InvalidExperiment, Problem

# UTF-32's little-endian mark starts with UTF-16's, so it must come first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


def decode(data: bytes) -> str:
    """Returns the text without byte-order mark and with plain line ends."""
    if len(data) > limits.FILE_BYTES:
        message = f"the file is larger than the limit of {limits.FILE_BYTES // 1024} KiB."
        raise InvalidExperiment([Problem(1, 1, "", message)])
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding).count("\n") + 1
        message = "this is not readable text. Save the file as UTF-8."
        raise InvalidExperiment([Problem(line, 1, "", message)]) from None
    # Text copied from a web page has no-break spaces, which YAML does not take for spaces.
    text = text.replace("\xa0", " ")
    # Ctrl-Z is how DOS tools end a file.
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # YAML starts with an ASCII character, so zero bytes tell the width and the order.
    match tuple(byte == 0 for byte in data[:4]):
        case (True, True, True, False):
            return "utf-32-be"
        case (False, True, True, True):
            return "utf-32-le"
        case (True, False, *_):
            return "utf-16-be"
        case (False, True, *_):
            return "utf-16-le"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"
