"""The controller's own secrets. All are made at the first start and kept in one folder."""

import hashlib
import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar, cast

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from hoplab.errors import HoplabError
from hoplab.files import read_or_create, write_private
from hoplab.wire.base import CERTIFICATE_CONTEXT, Signed
from hoplab.wire.plan import Certificate

Key = TypeVar("Key", ed25519.Ed25519PrivateKey, ec.EllipticCurvePrivateKey)


def pin_of(key: PublicKeyTypes) -> str:
    """What a token says about the controller's TLS key."""
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return hashlib.sha256(key.public_bytes(serialization.Encoding.DER, form)).hexdigest()


def is_signed(public_key: bytes, signature: bytes, message: bytes) -> bool:
    try:
        ed25519.Ed25519PublicKey.from_public_bytes(public_key).verify(signature, message)
    except (InvalidSignature, ValueError):
        return False
    return True


def _open_key(path: Path, kind: type, generate: Callable[[], Key]) -> Key:
    def make() -> bytes:
        form, plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return generate().private_bytes(serialization.Encoding.PEM, form, plain)

    try:
        key = serialization.load_pem_private_key(read_or_create(path, make), password=None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, kind):
        raise HoplabError(f"{path} is damaged. Restore it from a backup.")
    return cast(Key, key)


class Keys:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.tls_key_file = folder / "tls.key"
        self._tls = _open_key(
            self.tls_key_file,
            ec.EllipticCurvePrivateKey,
            lambda: ec.generate_private_key(ec.SECP256R1()),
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
        return self._folder / f"{kind}.token"

    def token(self, kind: str) -> str:
        """`hoplab.SECRET.PIN`. With the pin, whoever holds it can recognise this controller."""
        pin = pin_of(self._tls.public_key())
        path = self.token_file(kind)
        stored = read_or_create(path, lambda: f"hoplab.{secrets.token_hex(32)}.{pin}\n".encode())
        token = stored.decode(errors="replace").strip()
        if not token.endswith(f".{pin}"):
            raise HoplabError(f"{path} does not belong to tls.key. Delete it to get a new token.")
        return token

    def issue_tls_certificate(self) -> Path:
        """Self-signed, and new at each start. Peers trust the key's pin, not the certificate."""
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "hoplab controller")])
        now = datetime.now(UTC)
        certificate = x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=self._tls.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=2),
            not_valid_after=now + timedelta(days=3650),
        ).sign(self._tls, hashes.SHA256())
        path = self._folder / "tls.crt"
        write_private(path, certificate.public_bytes(serialization.Encoding.PEM))
        return path
