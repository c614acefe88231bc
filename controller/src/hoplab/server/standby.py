"""Several controllers on one database. One leads; the others pass on to it whoever comes to them,
and one of them takes over when it goes."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from urllib.parse import urlsplit

from hoplab.errors import HoplabError
from hoplab.server.store.database import OUTAGE
from hoplab.server.store.leader import ControllerInfo, LeaderElection, LeadershipLost

_BEAT_SECONDS = 0.5
_COURTESY_SECONDS = 3
"""After the database's return, for the leader to take its place again."""
_CONNECT_SECONDS = 5
_CHUNK = 2**16
_OTHER_SECRETS = (
    "the controller at {} uses this database with other keys or tokens. To stand in for it, copy "
    "its HOPLAB_HOME/server/*.key and *.token here"
)

log = logging.getLogger(__name__)


async def lead_or_follow(
    election: LeaderElection,
    own: ControllerInfo,
    listener: socket.socket,
    lead: Callable[[int], AbstractAsyncContextManager[None]],
    stopped: asyncio.Event,
    ready: Callable[[str | None], None],
) -> None:
    """`lead` takes the term. `ready` is told of each change of post, with the leader if another."""
    post: int | ControllerInfo | None = None
    # No other work may keep a leader from showing that it lives.
    loop, own_thread = asyncio.get_running_loop(), ThreadPoolExecutor(1, "election")
    async with contextlib.AsyncExitStack() as duties:
        while not stopped.is_set():
            pause = _BEAT_SECONDS
            try:
                other = await loop.run_in_executor(own_thread, election.stand)
                if other and other.address == own.address:
                    # As after a power cut. PostgreSQL drops that connection within seconds.
                    log.warning("waiting for an earlier controller at %s to go", own.address)
                    await duties.aclose()
                    post = None
                elif (now := other or election.term) != post:
                    await duties.aclose()
                    post = None
                    if other:
                        _check_alike(own, other)
                        await duties.enter_async_context(_relaying(listener, other.address))
                    elif election.term:
                        await duties.enter_async_context(lead(election.term))
                    post = now
                    ready(other.address if other else None)
            except (*OUTAGE, LeadershipLost) as error:
                log.warning("cannot reach the database: %r", getattr(error, "orig", error))
                if not election.term:
                    await _await_database(election, stopped)
                    pause = _COURTESY_SECONDS
            await _pause(stopped, pause)


async def _pause(stopped: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(stopped.wait(), seconds)


async def _await_database(election: LeaderElection, stopped: asyncio.Event) -> None:
    while not stopped.is_set():
        with contextlib.suppress(*OUTAGE):
            await asyncio.to_thread(election.connect)
            return
        await _pause(stopped, _BEAT_SECONDS)


def _check_alike(own: ControllerInfo, leader: ControllerInfo) -> None:
    if leader.secrets_digest != own.secrets_digest:
        raise HoplabError(_OTHER_SECRETS.format(leader.address))
    if urlsplit(leader.address).scheme != urlsplit(own.address).scheme:
        raise HoplabError(
            f"this controller and the one at {leader.address} must both listen on loopback, or "
            "neither, since that decides about TLS"
        )


@contextlib.asynccontextmanager
async def _relaying(listener: socket.socket, leader: str) -> AsyncIterator[None]:
    """Bytes pass as they are, so TLS and an agent's proof of its key stay end to end."""
    target, relays = urlsplit(leader), set[asyncio.Task[object] | None]()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relays.add(asyncio.current_task())
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                answers, onward = await asyncio.open_connection(target.hostname, target.port)
            await asyncio.gather(_pipe(reader, onward), _pipe(answers, writer))
        except OSError as error:
            log.warning("cannot reach the leader at %s: %r", leader, error)
        except asyncio.CancelledError:
            pass
        finally:
            relays.discard(asyncio.current_task())
            writer.close()

    server = await asyncio.start_server(relay, sock=listener.dup(), backlog=1024)
    try:
        yield
    finally:
        server.close()
        for task in filter(None, relays):
            task.cancel()


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(_CHUNK):
            writer.write(data)
            await writer.drain()
