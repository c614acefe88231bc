"""The controller's own secrets. All are made at the first start and kept in one folder."""

import contextlib
import hashlib
import re
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast, get_args

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from hoplab.errors import HoplabError
from hoplab.model.wire.base import CERTIFICATE_CONTEXT, Signed
from hoplab.model.wire.plan import Certificate
from hoplab.server.auth.access import TokenKind
from hoplab.server.auth.certificate import TlsCertificate
from hoplab.util.files import read_or_mend
from hoplab.util.signatures import pin_of

Key = TypeVar("Key", ed25519.Ed25519PrivateKey, ec.EllipticCurvePrivateKey)


def _open_key(path: Path, kind: type, generate: Callable[[], Key]) -> Key:
    def make() -> bytes:
        form, plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return generate().private_bytes(serialization.Encoding.PEM, form, plain)

    def parse(stored: bytes) -> object:
        with contextlib.suppress(ValueError, TypeError, UnsupportedAlgorithm):
            return serialization.load_pem_private_key(stored, password=None)
        return None

    key = parse(read_or_mend(path, make, lambda stored: isinstance(parse(stored), kind)))
    if not isinstance(key, kind):
        raise HoplabError(f"{path} is damaged, and has no good copy. Restore it from a backup.")
    return cast(Key, key)


def _is_token(stored: bytes) -> bool:
    text = stored.decode("utf-8-sig", errors="replace").strip()
    return bool(re.fullmatch(r"hoplab\.[!-~]+\.[0-9a-f]{64}", text))


class Keys:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        tls = _open_key(
            folder / "tls.key",
            ec.EllipticCurvePrivateKey,
            lambda: ec.generate_private_key(ec.SECP256R1()),
        )
        self.certificate, self.pin = (
            TlsCertificate(folder / "tls.key", tls),
            pin_of(tls.public_key()),
        )
        self._authority = _open_key(
            folder / "authority.key", ed25519.Ed25519PrivateKey, ed25519.Ed25519PrivateKey.generate
        )
        self.authority_key = self._authority.public_key().public_bytes_raw()

    def sign(self, message: bytes) -> bytes:
        return self._authority.sign(message)

    def certify(self, certificate: Certificate) -> Signed:
        payload = certificate.model_dump_json()
        signature = self.sign(CERTIFICATE_CONTEXT + payload.encode())
        return Signed(payload=payload, signature=signature)

    def token_file(self, kind: str) -> Path:
        return self.folder / f"{kind}.token"

    def new_token(self) -> str:
        """`hoplab.SECRET.PIN`. With the pin, whoever holds it can recognise this controller."""
        return f"hoplab.{secrets.token_hex(32)}.{self.pin}"

    def token(self, kind: str) -> str:
        path = self.token_file(kind)
        stored = read_or_mend(path, lambda: f"{self.new_token()}\n".encode(), _is_token)
        token = stored.decode("utf-8-sig", errors="replace").strip()
        if not _is_token(stored):
            raise HoplabError(f"{path} is damaged. Delete it to get a new token.")
        if not token.endswith(f".{self.pin}"):
            raise HoplabError(f"{path} does not belong to tls.key. Delete it to get a new token.")
        return token

    @property
    def digest(self) -> bytes:
        """Alike for controllers that can stand in for each other."""
        tokens = "".join(map(self.token, get_args(TokenKind)))
        return hashlib.sha256(self.authority_key + tokens.encode()).digest()
