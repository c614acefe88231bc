"""One request to a controller, over a connection that trusts only the key in the token."""

import contextlib
import ipaddress
import re
import socket
import ssl
from typing import IO, Any
from urllib.parse import urlsplit

import httpx

from hoplab.errors import BadInput, Conflict, HoplabError, NotFound

TIMEOUT_SECONDS = 60
_CONNECT_SECONDS = 10
_REFUSALS = {400: BadInput, 404: NotFound, 409: Conflict, 413: BadInput, 422: BadInput}
_UNAVAILABLE = (502, 503, 504)


class NoAnswer(Exception):
    """The same request may succeed later."""

    def __init__(self, why: str, *, sent: bool, cause: BaseException | None = None) -> None:
        super().__init__(why)
        self.sent = sent
        """The controller may have acted on it."""
        self.unknown_host = False
        while cause:
            self.unknown_host |= isinstance(cause, socket.gaierror)
            cause = cause.__cause__ or cause.__context__


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Transport:
    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = url.strip().rstrip("/"), token.strip("\ufeff \t\r\n")
        if not re.fullmatch(r"hoplab\.\w+\.[0-9a-f]{64}", self.token, re.ASCII):
            raise BadInput(
                "set HOPLAB_TOKEN to your token, or to the text of the controller's user.token"
            )
        try:
            parts = urlsplit(self.url)
            self._host, self._port = parts.hostname or "", parts.port or 443
        except ValueError as error:
            raise BadInput(f"the controller's address is not a URL: {error}") from None
        self._tls = parts.scheme == "https"
        if not self._host or not (
            self._tls or (parts.scheme == "http" and is_loopback(self._host))
        ):
            raise BadInput(
                "write the controller as https://HOST:PORT; http:// is for loopback only"
            )
        self._http: httpx.Client | None = None
        self.found = False
        """Something at this address has answered, or kept a connection open as a frozen controller
        does."""

    def close(self) -> None:
        if self._http:
            self._http.close()
            self._http = None

    def send(
        self, method: str, path: str, into: IO[bytes] | None, **options: Any
    ) -> httpx.Response:
        """With its body read, or written `into` a file."""
        was_open, self._http = bool(self._http), self._http or self._connect()
        seconds = options.pop("timeout", TIMEOUT_SECONDS)
        timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
        try:
            with self._http.stream(method, path, timeout=timeout, **options) as response:
                self.found = True
                if into and response.is_success:
                    into.writelines(response.iter_bytes())
                else:
                    response.read()
        except httpx.TransportError as error:
            self.close()
            if was_open and isinstance(error, httpx.ConnectError):
                # Nothing was sent. The controller may have renewed its certificate.
                return self.send(method, path, into, timeout=seconds, **options)
            self.found |= isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout)
            sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise self._no_answer(error, sent=sent) from None
        if response.status_code in _UNAVAILABLE:
            why = f"{self.url} answered {response.status_code}"
            with contextlib.suppress(ValueError, LookupError, TypeError):
                why = str(response.json()["detail"])
            raise NoAnswer(why, sent=True)
        return response

    def body(self, response: httpx.Response) -> Any:
        """Its JSON. A refusal is raised."""
        try:
            body = None if response.status_code == 204 else response.json()
        except ValueError:
            message = f"{self.url} answered {response.status_code}, and not in JSON. See its log."
            raise HoplabError(message) from None
        if response.is_success:
            return body
        raise _REFUSALS.get(response.status_code, HoplabError)(
            (body or {}).get("detail", response.text)
        )

    def _no_answer(self, error: Exception, *, sent: bool) -> NoAnswer:
        why = str(error).rstrip(".") or "the connection broke"
        return NoAnswer(f"cannot reach the controller at {self.url}: {why}", sent=sent, cause=error)

    def _connect(self) -> httpx.Client:
        nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {self.token}"},
            verify=self._trust_only(self._certificate()) if self._tls else nobody,
            # A proxy from the environment would see the token on loopback, and not know the lab.
            trust_env=False,
        )

    def _certificate(self) -> bytes:
        unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
        accepted = False
        try:
            with socket.create_connection((self._host, self._port), _CONNECT_SECONDS) as plain:
                accepted = True
                with unchecked.wrap_socket(plain, server_hostname=self._host) as secured:
                    return secured.getpeercert(binary_form=True) or b""
        except OSError as error:
            self.found |= accepted and isinstance(error, TimeoutError)
            raise self._no_answer(error, sent=False) from None

    def _trust_only(self, certificate: bytes) -> ssl.SSLContext:
        """Accepts the server's certificate if its key is the one that the token names."""
        from cryptography import x509

        from hoplab.util.signatures import pin_of

        key = x509.load_der_x509_certificate(certificate).public_key()
        if pin_of(key) != self.token.rpartition(".")[2]:
            place = f"{self._host}:{self._port}"
            raise HoplabError(f"{place} is not the controller that made this token")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.load_verify_locations(cadata=certificate)
        return context
