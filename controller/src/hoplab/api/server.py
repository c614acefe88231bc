"""Runs a controller on sockets that the caller has opened."""

import asyncio
import contextlib
import logging
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import get_args

import uvicorn
from sqlalchemy.exc import DBAPIError

from hoplab.api.app import create_app
from hoplab.api.context import Controller
from hoplab.errors import HoplabError
from hoplab.fleet.keys import Keys
from hoplab.runner.dispatcher import Dispatcher
from hoplab.store import nodes, reader, tokens
from hoplab.store.database import Database

# Agents redial after 15 s without a frame.
_PING_SECONDS = 5


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to the caller: runs must end while their agents are still connected."""
        yield


def log_to_stderr() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("hoplab").setLevel(logging.INFO)


def on_stop_signal(stop: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)


@contextlib.contextmanager
def open_controller(folder: Path, database_url: str, lease_seconds: int) -> Iterator[Controller]:
    """Makes keys and tokens in `folder` if they are missing, and migrates the database."""
    keys, database = Keys(folder), Database(database_url)
    try:
        database.migrate()
        for kind in get_args(tokens.Kind):
            database.transact(tokens.put, kind, kind, keys.token(kind))
        if (password := folder / reader.PASSWORD_FILE).exists():
            try:
                database.transact(reader.provide, password.read_text("utf-8-sig").strip())
            except DBAPIError as error:
                raise HoplabError(
                    f"{password} asks for the role {reader.ROLE}: {error.orig}"
                ) from None
        dispatcher = Dispatcher(database, keys, lease_seconds)
        dispatcher.fleet.missing = database.transact(nodes.real_ones)
        yield Controller(database, keys, dispatcher)
    finally:
        database.engine.dispose()


@contextlib.asynccontextmanager
async def serving(
    controller: Controller, sockets: list[socket.socket], *, tls: bool
) -> AsyncIterator[None]:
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
        ssl_keyfile=controller.keys.tls_key_file if tls else None,
        ssl_certfile=controller.keys.issue_tls_certificate() if tls else None,
    )
    for listener in sockets:
        # asyncio does this only for its own sockets. Without it, most answers wait 40 ms.
        if listener.family != socket.AF_UNIX:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = _Server(config)
    answering = asyncio.create_task(server.serve(sockets))
    dispatching = asyncio.create_task(controller.dispatcher.serve())
    try:
        yield
    finally:
        controller.dispatcher.close()
        await dispatching
        server.should_exit = True
        await answering
