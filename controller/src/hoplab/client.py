"""A controller's API, as the commands use it."""

import base64
import contextlib
import ipaddress
import re
import ssl
import tempfile
import time
from collections.abc import Iterator, Mapping
from typing import IO, Any
from urllib.parse import quote, urljoin, urlsplit
from uuid import UUID

import httpx

from hoplab.engine.analysis.artifacts import LogEntry
from hoplab.errors import BadInput, Conflict, HoplabError, NotFound
from hoplab.model.results.run import UNFINISHED, NodeStatus, RunProgress, RunResult, RunSummary
from hoplab.model.wire.messages import Inspection

_TIMEOUT_SECONDS = 60
_BUNDLE_SECONDS = 900
_PAGE = 1000
_ATTEMPTS = 5


class Unreachable(HoplabError):
    """The controller or its database is down, perhaps only for a moment."""


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _trust_only(host: str, port: int, pin: str) -> ssl.SSLContext:
    """Accepts the server's certificate if its key is the one that the token names."""
    from cryptography import x509

    from hoplab.util.signatures import pin_of

    try:
        certificate = ssl.get_server_certificate((host, port), timeout=10)
    except OSError as error:
        raise Unreachable(f"cannot reach the controller at {host}:{port}: {error}") from None
    if pin_of(x509.load_pem_x509_certificate(certificate.encode()).public_key()) != pin:
        raise HoplabError(f"{host}:{port} is not the controller that made this token")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(cadata=certificate)
    return context


class Client:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url.strip().rstrip("/"), token.strip("\ufeff \t\r\n")
        if not re.fullmatch(r"hoplab\.\w+\.[0-9a-f]{64}", self._token, re.ASCII):
            raise BadInput(
                "set HOPLAB_TOKEN to your token, or to the text of the controller's user.token"
            )
        try:
            parts = urlsplit(self._url)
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

    def close(self) -> None:
        if self._http:
            self._http.close()
            self._http = None

    def submit(
        self,
        run: UUID,
        source: str,
        filename: str,
        *,
        virtual: bool,
        files: Mapping[str, str] | None = None,
        attachments: Mapping[str, bytes] | None = None,
        study: str | None = None,
        priority: str = "normal",
    ) -> RunProgress:
        body = experiment_body(source, filename, files or {}, attachments or {})
        more = {"id": str(run), "virtual": virtual, "study": study} | _urgency(priority)
        return RunProgress.model_validate(self.request("POST", "runs", json=body | more))

    def replay(
        self,
        original: UUID,
        run: UUID,
        *,
        virtual: bool,
        priority: str = "normal",
        allow_commands: bool = False,
    ) -> RunProgress:
        body = {"id": str(run), "virtual": virtual} | _urgency(priority)
        body |= {"allow_commands": True} if allow_commands else {}
        return RunProgress.model_validate(
            self.request("POST", f"runs/{original}/replay", json=body)
        )

    def bundle(self, run: UUID | str) -> IO[bytes]:
        """In a file that goes when it is closed."""
        try:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            self.request("GET", f"{_run_path(run)}/bundle", file, timeout=_BUNDLE_SECONDS)
            file.seek(0)
        except OSError as error:
            where = f"{tempfile.gettempdir()}: {error.strerror}. Set TMPDIR"
            raise HoplabError(f"cannot keep the bundle in {where}") from None
        return file

    def delete(self, run: UUID | str) -> None:
        self.request("DELETE", _run_path(run), timeout=_BUNDLE_SECONDS)

    def take_in(self, bundle: IO[bytes]) -> RunProgress:
        from hoplab.output.bundle.archive import LARGEST_IMPORT

        bundle.seek(0)
        if len(content := bundle.read(LARGEST_IMPORT + 1)) > LARGEST_IMPORT:
            raise BadInput(f"only a bundle of up to {LARGEST_IMPORT >> 20} MiB can be imported")
        answer = self.request("POST", "bundles", content=content, timeout=_BUNDLE_SECONDS)
        return RunProgress.model_validate(answer)

    def follow(self, run: UUID, patience: float) -> Iterator[RunProgress]:
        """Yields each change until the end. Rides out an outage of `patience` seconds."""
        cursor, answered = "", time.monotonic()
        while True:
            try:
                answer = self.request("GET", f"runs/{run}/progress", params={"cursor": cursor})
            except Unreachable:
                if time.monotonic() - answered >= patience:
                    raise
                time.sleep(1)
                continue
            cursor, answered = answer["cursor"], time.monotonic()
            yield (progress := RunProgress.model_validate(answer))
            if progress.status not in UNFINISHED:
                return

    def progress(self, run: UUID | str) -> RunProgress:
        return RunProgress.model_validate(self.request("GET", f"{_run_path(run)}/progress"))

    def result(self, run: UUID | str) -> RunResult:
        return RunResult.model_validate(self.request("GET", _run_path(run)))

    def logs(self, run: UUID | str, *, follow: bool = False) -> Iterator[LogEntry]:
        """Trial by trial, as they ran. With `follow`, until the run ends."""
        first, position = self.progress(run), 0
        for now in self.follow(first.id, 0) if follow else [first]:
            # A trial that was cut short is not among the finished ones.
            while position < now.trials_finished + (now.status not in UNFINISHED):
                page = self.request("GET", f"runs/{first.id}/logs", params={"position": position})
                yield from map(LogEntry.model_validate, page)
                position += 1

    def links(self, run: UUID) -> dict[str, str]:
        """Where to watch a run. An older controller has no such places."""
        try:
            found = self.request("GET", f"runs/{run}/links")
        except (NotFound, Unreachable):
            return {}
        return {name: urljoin(self._url, link) for name, link in found.items()}

    def cancel(self, run: UUID | str) -> RunProgress:
        return RunProgress.model_validate(self.request("POST", f"{_run_path(run)}/cancel"))

    def runs(self, limit: int | None = None) -> list[RunSummary]:
        runs: dict[UUID, RunSummary] = {}
        for offset in range(0, limit or 2**31, _PAGE):
            page = self.request("GET", "runs", params={"limit": _PAGE, "offset": offset})
            runs |= {run.id: run for run in map(RunSummary.model_validate, page)}
            if len(page) < _PAGE:
                break
        return list(runs.values())[:limit]

    def nodes(self) -> list[NodeStatus]:
        return [NodeStatus.model_validate(node) for node in self.request("GET", "nodes")]

    def inspect(self, node: str) -> Inspection:
        return Inspection.model_validate(self.request("GET", f"nodes/{segment(node)}/inspection"))

    def _connect(self) -> httpx.Client:
        pin = self._token.rpartition(".")[2]
        nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.Client(
            base_url=f"{self._url}/api/v1/",
            headers={"Authorization": f"Bearer {self._token}"},
            verify=_trust_only(self._host, self._port, pin) if self._tls else nobody,
            timeout=_TIMEOUT_SECONDS,
            # A proxy from the environment would see the token on loopback, and not know the lab.
            trust_env=False,
        )

    def request(self, method: str, path: str, into: IO[bytes] | None = None, **options: Any) -> Any:
        """The answer's JSON, unless it goes `into` a file."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            was_open, self._http = bool(self._http), self._http or self._connect()
            try:
                with self._http.stream(method, path, **options) as response:
                    if into and response.is_success:
                        return into.writelines(response.iter_bytes())
                    response.read()
            except httpx.TransportError as error:
                self.close()
                # Nothing was sent. The controller may have renewed its certificate.
                if not (was_open and isinstance(error, httpx.ConnectError) and attempts_left):
                    why = f"cannot reach the controller at {self._url}: {error}"
                    raise Unreachable(why) from None
                continue
            if response.status_code != 429 or not attempts_left:
                break
            time.sleep(1)
        return self._body(response)

    def _body(self, response: httpx.Response) -> Any:
        try:
            body = None if response.status_code == 204 else response.json()
        except ValueError:
            message = f"{self._url} answered {response.status_code}, and not in JSON. See its log."
            raise HoplabError(message) from None
        if response.is_success:
            return body
        kinds = {
            400: BadInput,
            404: NotFound,
            409: Conflict,
            413: BadInput,
            422: BadInput,
            503: Unreachable,
        }
        raise kinds.get(response.status_code, HoplabError)(
            (body or {}).get("detail", response.text)
        )


def experiment_body(
    source: str, filename: str, files: Mapping[str, str], attachments: Mapping[str, bytes]
) -> dict[str, Any]:
    """An older controller knows no attachments."""
    encoded = {path: base64.b64encode(data).decode() for path, data in attachments.items()}
    body = {"source": source, "filename": filename, "files": files}
    return body | {"attachments": encoded} if encoded else body


def segment(text: object) -> str:
    """Whatever the user typed stays one segment of the path."""
    return quote(re.sub(r"/|^\.*$", "_", str(text)), safe="", errors="replace")


def _run_path(run: UUID | str) -> str:
    return f"runs/{segment(run)}"


def _urgency(priority: str) -> dict[str, str]:
    """An older controller knows no priorities."""
    return {} if priority == "normal" else {"priority": priority}
