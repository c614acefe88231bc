"""`hoplab serve`: the controller of a real lab."""

import asyncio
import contextlib
import ipaddress
import logging
import socket
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from hoplab.errors import BadInput, HoplabError
from hoplab.lab.folder import Folder
from hoplab.lab.postgres import private_postgres
from hoplab.model.problems import quoted
from hoplab.server.auth.keys import Keys
from hoplab.server.serve import on_stop_signal, open_database, prepare_process, serving, take_charge
from hoplab.server.standby import lead_or_follow
from hoplab.server.store.disk import Disk
from hoplab.server.store.leader import ControllerInfo, LeaderElection, fenced
from hoplab.util.files import home

log = logging.getLogger(__name__)


def _host_and_port(option: str, address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if host is None or port is None:
        raise BadInput(f"{option}: expected HOST:PORT, as in 0.0.0.0:8470, not {quoted(address)}")
    return host, port


def _listen(address: str) -> socket.socket:
    host, port = _host_and_port("--listen", address)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise HoplabError(f"cannot listen on {address}: {error.strerror}") from None


@dataclass(frozen=True)
class Settings:
    listen: str
    database_url: str | None
    lease_seconds: int
    grafana: str | None
    advertise: str | None


async def serve(settings: Settings, announce: Callable[[str, Keys], None]) -> None:
    """Runs until a signal comes. `announce` gets the controller's URL once it answers."""
    prepare_process()
    listener, folder = _listen(settings.listen), Folder(home() / "server")
    # Controllers with a database elsewhere keep only their keys here, and may share them.
    if not folder.try_lock(shared=bool(settings.database_url)):
        raise HoplabError(
            f"another `hoplab serve` is using {folder.path}. To run two, give both --database-url."
        )
    host, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(host)
    scheme = "http" if bound.is_loopback else "https"
    name = socket.gethostname() if bound.is_unspecified else f"[{host}]" if ":" in host else host
    url, keys, stopped = f"{scheme}://{name}:{port}", Keys(folder.path), asyncio.Event()
    if settings.advertise:
        _host_and_port("--advertise", settings.advertise)
    own = ControllerInfo(
        f"{scheme}://{settings.advertise}" if settings.advertise else url, keys.digest
    )
    first = [url]

    def ready(leader: str | None) -> None:
        log.info(f"standing by for {leader}" if leader else "leading the lab")
        if first:
            announce(first.pop(), keys)

    @contextlib.asynccontextmanager
    async def lead(term: int) -> AsyncIterator[None]:
        fenced_off = fenced(database, term)
        disk = None if settings.database_url else Disk(folder.path)
        controller = take_charge(database, fenced_off, keys, settings.lease_seconds, disk)
        controller.grafana = settings.grafana
        async with serving(controller, [listener.dup()], tls=scheme == "https"):
            yield

    on_stop_signal(stopped.set)
    async with contextlib.AsyncExitStack() as stack:
        where = settings.database_url or await stack.enter_async_context(private_postgres(folder))
        database = stack.enter_context(open_database(where))
        stack.callback((election := LeaderElection(database, own)).withdraw)
        await lead_or_follow(election, own, listener, lead, stopped, ready)
