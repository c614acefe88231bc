"""`hoplab serve`: the controller of a real lab."""

import asyncio
import contextlib
import ipaddress
import socket
from collections.abc import Callable
from urllib.parse import urlsplit

from hoplab.api.server import log_to_stderr, on_stop_signal, open_controller, serving
from hoplab.errors import BadInput, HoplabError
from hoplab.files import home
from hoplab.fleet.keys import Keys
from hoplab.lab.folder import Folder
from hoplab.lab.postgres import private_postgres
from hoplab.spec.problems import quoted


def _listen(address: str) -> socket.socket:
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if host is None or port is None:
        raise BadInput(f"--listen: expected HOST:PORT, as in 0.0.0.0:8470, not {quoted(address)}")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise HoplabError(f"cannot listen on {address}: {error.strerror}") from None


async def serve(
    address: str,
    database_url: str | None,
    lease_seconds: int,
    grafana: str | None,
    announce: Callable[[str, Keys], None],
) -> None:
    """Runs until a signal comes. `announce` gets the controller's URL once it answers."""
    log_to_stderr()
    listener, folder = _listen(address), Folder(home() / "server")
    if not folder.try_lock():
        raise HoplabError(f"another `hoplab serve` is using {folder.path}")
    host, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(host)
    tls = not bound.is_loopback
    name = socket.gethostname() if bound.is_unspecified else f"[{host}]" if ":" in host else host

    stopped = asyncio.Event()
    on_stop_signal(stopped.set)
    async with contextlib.AsyncExitStack() as stack:
        url = database_url or await stack.enter_async_context(private_postgres(folder))
        controller = stack.enter_context(open_controller(folder.path, url, lease_seconds))
        controller.grafana = grafana
        await stack.enter_async_context(serving(controller, [listener], tls=tls))
        announce(f"{'https' if tls else 'http'}://{name}:{port}", controller.keys)
        await stopped.wait()
