"""Runs a controller on sockets that the caller has opened."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from typing import get_args

import uvicorn
from sqlalchemy.exc import ProgrammingError

from hoplab.errors import HoplabError
from hoplab.server.api.context import Controller
from hoplab.server.app import create_app
from hoplab.server.auth.access import TokenKind
from hoplab.server.auth.keys import Keys
from hoplab.server.runner.dispatcher import Dispatcher
from hoplab.server.store import nodes, reader, tokens
from hoplab.server.store.database import Database
from hoplab.server.store.disk import Disk
from hoplab.util import environment

# Agents redial after 15 s without a frame.
_PING_SECONDS = 5
_MOST_FILES = 65_536


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to the caller: runs must end while their agents are still connected."""
        yield


def prepare_process() -> None:
    environment.ignore_plot_backend()
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("hoplab").setLevel(logging.INFO)
    # With a thousand agents, a full collection stalls every request. So they are rare and short.
    gc.freeze()
    gc.set_threshold(50_000, 1, 200)
    # A request changes threads a dozen times, and waits this long for a busy one each time.
    sys.setswitchinterval(0.0005)
    # The usual limit of 1,024 open files is too few for a thousand agents.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))


def on_stop_signal(stop: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)


@contextlib.contextmanager
def open_database(url: str) -> Iterator[Database]:
    with contextlib.closing(Database(url)) as database:
        database.migrate()
        yield database


def take_charge(
    database: Database, fenced: Database, keys: Keys, lease_seconds: int, disk: Disk | None = None
) -> Controller:
    """`disk` is that of a private PostgreSQL."""
    for kind in get_args(TokenKind):
        fenced.transact(tokens.put_own, kind, keys.token(kind))
    if (password := keys.folder / reader.PASSWORD_FILE).exists():
        if not (text := reader.password_in(password.read_bytes())):
            raise HoplabError(f"{password} is damaged. Write Grafana's database password in it.")
        try:
            fenced.transact(reader.provide, text)
        except ProgrammingError as error:
            raise HoplabError(f"{password} asks for the role {reader.ROLE}: {error.orig}") from None
    dispatcher = Dispatcher(database, fenced, keys, lease_seconds)
    dispatcher.disk = disk
    dispatcher.fleet.missing = database.transact(nodes.real_ones)
    return Controller(database, keys, dispatcher)


@contextlib.asynccontextmanager
async def serving(
    controller: Controller, sockets: list[socket.socket], *, tls: bool
) -> AsyncIterator[None]:
    certificate = controller.keys.certificate
    served = certificate.current() if tls else None
    config = uvicorn.Config(
        create_app(controller),
        log_config=None,
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        ws_ping_interval=_PING_SECONDS,
        ws_ping_timeout=3 * _PING_SECONDS,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
        ssl_keyfile=certificate.key_file if tls else None,
        ssl_certfile=certificate.file if tls else None,
    )
    config.load()
    for listener in sockets:
        # asyncio does this only for its own sockets. Without it, most answers wait 40 ms.
        if listener.family != socket.AF_UNIX:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = _Server(config)
    answering = asyncio.create_task(server.serve(sockets))
    dispatching = asyncio.create_task(controller.dispatcher.serve())
    renewing = (
        served and config.ssl and asyncio.create_task(certificate.keep_renewed(served, config.ssl))
    )
    try:
        yield
    finally:
        if renewing:
            renewing.cancel()
        controller.dispatcher.close()
        await dispatching
        server.should_exit = True
        await answering
