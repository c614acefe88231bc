"""The container: a ZIP file whose signed manifest holds the digest of every other part."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Literal

from pydantic import ValidationError

from hoplab.errors import BadInput
from hoplab.spec import limits
from hoplab.spec.problems import quoted
from hoplab.wire.base import Bytes, Wire

VERSION = 1
CONTEXT = b"hoplab bundle 1\n"
MANIFEST, SIGNATURE = "manifest.json", "manifest.sig"
LARGEST_FILE = 256 * 2**20
_LARGEST_PART = 256 * 2**20
_LARGEST_UNPACKED = 2 * 2**30
_MOST_PARTS = 2 * limits.TRIALS + 10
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
    parts: Mapping[str, bytes], authority: bytes | None, key: bytes, sign: Callable[[bytes], bytes]
) -> bytes:
    digests = {name: digest(content) for name, content in parts.items()}
    manifest = Manifest(
        format="hoplab-bundle", version=VERSION, key=key, authority=authority, parts=digests
    )
    text, packed = manifest.model_dump_json(indent=1).encode(), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in {MANIFEST: text, SIGNATURE: sign(CONTEXT + text), **parts}.items():
            # A ZipInfo has a fixed date, so that the same run gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    # One that could not be read back must not pass for a backup.
    Archive(packed.getvalue(), "this run's bundle")
    return packed.getvalue()


class Archive:
    """Parts are only ever read into memory, and never unpacked to disk."""

    def __init__(self, data: bytes, filename: str) -> None:
        def refusal(why: str) -> BadInput:
            return BadInput(f"{filename} cannot be read: {why}")

        if len(data) > LARGEST_FILE:
            raise refusal(f"it is larger than the limit of {LARGEST_FILE >> 20} MiB")
        # Counted in the raw bytes: zipfile would first build an object for each entry.
        if data.count(b"PK\x01\x02") > 2 * _MOST_PARTS:
            raise refusal(f"it has more than the limit of {_MOST_PARTS:,} parts")
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _DAMAGE:
            raise refusal("it is not a bundle, or it is cut short") from None
        entries = [entry for entry in self._zip.infolist() if not entry.filename.endswith("/")]
        self.names = [entry.filename for entry in entries]
        if large := [entry.filename for entry in entries if entry.file_size > _LARGEST_PART]:
            raise refusal(
                f"{quoted(large[0])} unpacks to over {_LARGEST_PART >> 20} MiB, the limit"
            )
        if sum(entry.file_size for entry in entries) > _LARGEST_UNPACKED:
            raise refusal(f"it unpacks to more than the limit of {_LARGEST_UNPACKED >> 30} GiB")
        try:
            version = Format.model_validate_json(self.read(MANIFEST)).version
        except (Unreadable, ValidationError):
            return
        if version != VERSION:
            raise refusal(f"it has format {version}, and this hoplab reads {VERSION}. Upgrade it")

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
