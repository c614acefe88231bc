"""The container: a ZIP file whose signed manifest holds the digest of every other part."""

import hashlib
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import IO, Literal

from pydantic import ValidationError

from hoplab.errors import BadInput
from hoplab.model import limits
from hoplab.model.problems import quoted
from hoplab.model.wire.base import Bytes, Wire

VERSION = 5
CONTEXT = b"hoplab bundle 1\n"
MANIFEST, SIGNATURE = "manifest.json", "manifest.sig"
LARGEST_FILE = 8 * 2**30
LARGEST_IMPORT = 256 * 2**20
"""An imported bundle is kept in the database, in one piece."""
_LARGEST_PART = 256 * 2**20
_ANY_UNPACKED, _MOST_GROWTH = 2 * 2**30, 50
_MOST_PARTS = 5 * limits.TRIALS
_LEVEL = 4
# What zipfile lets escape on bytes that are not what their headers say.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
    OverflowError,
)


class Format(Wire):
    format: Literal["hoplab-bundle"]
    version: int


class Manifest(Format):
    key: Bytes
    """The controller's Ed25519 key, which signs this."""
    authority: Bytes | None
    """The key that signed the run's certificates."""
    parts: dict[str, str]
    """SHA-256, by name."""


class Unreadable(Exception):
    """The text completes a sentence that starts with the part's name."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def pack(
    out: IO[bytes],
    parts: Iterable[tuple[str, bytes]],
    authority: bytes | None,
    key: bytes,
    sign: Callable[[bytes], bytes],
    version: Callable[[Collection[str]], int] = lambda _: 1,
) -> None:
    """`version` gives the format from the parts' names."""
    digests = {}
    with zipfile.ZipFile(out, "w") as archive:

        def add(name: str, content: bytes) -> None:
            # A ZipInfo has a fixed date, so that the same run gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, _LEVEL)

        for name, content in parts:
            digests[name] = digest(content)
            add(name, content)
        manifest = Manifest(
            format="hoplab-bundle",
            version=version(digests),
            key=key,
            authority=authority,
            parts=digests,
        )
        add(MANIFEST, text := manifest.model_dump_json(indent=1).encode())
        add(SIGNATURE, sign(CONTEXT + text))
    # One that could not be read back must not pass for a backup.
    Archive(out, "this run's bundle")


class Archive:
    """Parts are only ever read into memory, one at a time, and never unpacked to disk."""

    def __init__(self, file: IO[bytes], filename: str) -> None:
        def refusal(why: str) -> BadInput:
            return BadInput(f"{filename} cannot be read: {why}")

        if (size := file.seek(0, os.SEEK_END)) > LARGEST_FILE:
            raise refusal(f"it is larger than the limit of {LARGEST_FILE >> 30} GiB")
        # Counted in the raw bytes: zipfile would first build an object for each entry.
        file.seek(0)
        marks = sum(chunk.count(b"PK\x01\x02") for chunk in iter(partial(file.read, 2**22), b""))
        if marks > 2 * _MOST_PARTS:
            raise refusal(f"it has more than the limit of {_MOST_PARTS:,} parts")
        try:
            self._zip = zipfile.ZipFile(file)
        except _DAMAGE:
            raise refusal("it is not a bundle, or it is cut short") from None
        entries = [entry for entry in self._zip.infolist() if not entry.filename.endswith("/")]
        self.names = Counter(entry.filename for entry in entries)
        if large := [entry.filename for entry in entries if entry.file_size > _LARGEST_PART]:
            raise refusal(
                f"{quoted(large[0])} unpacks to over {_LARGEST_PART >> 20} MiB, the limit"
            )
        if sum(entry.file_size for entry in entries) > max(_ANY_UNPACKED, _MOST_GROWTH * size):
            both = f"{_ANY_UNPACKED >> 30} GiB and {_MOST_GROWTH} times its size"
            raise refusal(f"it unpacks to more than {both}, the limit")
        try:
            version = Format.model_validate_json(self.read(MANIFEST)).version
        except (Unreadable, ValidationError):
            return
        if not 1 <= version <= VERSION:
            raise refusal(
                f"it has format {version}, and this hoplab reads 1 to {VERSION}. Upgrade it"
            )

    def read(self, name: str) -> bytes:
        try:
            entry = self._zip.getinfo(name)
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Unreadable("is packed with another method than deflate")
            with self._zip.open(entry) as part:
                # With a size, a header that understates it cannot make this inflate without end.
                return part.read(entry.file_size + 1)
        except KeyError:
            raise Unreadable("is missing") from None
        except _DAMAGE:
            raise Unreadable("is damaged") from None
