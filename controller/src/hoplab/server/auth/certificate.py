"""The controller's TLS certificate, which renews itself. Peers trust its key's pin."""

import asyncio
import contextlib
import logging
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hoplab.util.files import write_private

LIFE = timedelta(days=90)
_RENEW_WITH = timedelta(days=30)
# For clients whose clocks are behind.
_BACKDATING = timedelta(days=2)
_CHECK_SECONDS = 5

log = logging.getLogger(__name__)


class TlsCertificate:
    def __init__(self, key_file: Path, key: ec.EllipticCurvePrivateKey) -> None:
        self.key_file, self.file, self._key = key_file, key_file.with_suffix(".crt"), key

    def current(self) -> x509.Certificate:
        """Kept while it is good, so that a browser's exception outlasts a restart."""
        now = datetime.now(UTC)
        with contextlib.suppress(OSError, ValueError):
            kept = x509.load_pem_x509_certificate(self.file.read_bytes())
            if kept.public_key() == self._key.public_key() and _is_fresh(kept, now):
                return kept
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "hoplab controller")])
        made = x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=self._key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - _BACKDATING,
            not_valid_after=now + LIFE,
        ).sign(self._key, hashes.SHA256())
        write_private(self.file, made.public_bytes(serialization.Encoding.PEM))
        return made

    async def keep_renewed(self, served: x509.Certificate, context: ssl.SSLContext) -> None:
        """New connections get the new one. Those that are open go on."""
        while True:
            # Often, since the clock of a Pi can jump by years when it first meets the network.
            await asyncio.sleep(_CHECK_SECONDS)
            if not _is_fresh(served, datetime.now(UTC)):
                try:
                    renewed = self.current()
                    context.load_cert_chain(self.file, self.key_file)
                    served = renewed
                    log.info("renewed the TLS certificate")
                except OSError as error:
                    log.error("cannot renew the TLS certificate: %s", error)


def _is_fresh(certificate: x509.Certificate, now: datetime) -> bool:
    left = certificate.not_valid_after_utc - now
    return certificate.not_valid_before_utc <= now and _RENEW_WITH < left <= LIFE
