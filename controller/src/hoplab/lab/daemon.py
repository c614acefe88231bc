"""The process behind the one-machine lab. Its standard input is its first user's connection."""

import asyncio
import contextlib
import json
import logging
import os
import socket
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hoplab.errors import HoplabError, full_disk
from hoplab.lab.connection import CONTROL_SOCKET, Addresses, Needs
from hoplab.lab.folder import Folder
from hoplab.lab.grafana import Grafana
from hoplab.lab.lingering import Lingering
from hoplab.lab.nodes import AGENT_SOCKET, VirtualNodes
from hoplab.lab.postgres import private_postgres
from hoplab.lab.programs import watch_children
from hoplab.lab.prometheus import Prometheus
from hoplab.lab.runs import ABANDONED, UnfinishedRuns
from hoplab.model.wire.messages import LEASE_SECONDS
from hoplab.server.api.context import Controller
from hoplab.server.auth.keys import Keys
from hoplab.server.serve import on_stop_signal, open_database, prepare_process, serving, take_charge
from hoplab.server.store import queue
from hoplab.server.store.database import OUTAGE, Database
from hoplab.server.store.disk import Disk

_LOCK_SECONDS = 60
_REVIEW_SECONDS = 15

log = logging.getLogger("hoplab.lab")


class Lab:
    def __init__(self, folder: Folder, controller: Controller, port: int) -> None:
        self._controller, self._address = controller, f"127.0.0.1:{port}"
        self._nodes = VirtualNodes(folder, controller.dispatcher.fleet)
        controller.dispatcher.open_air = self._nodes.open_air
        self._prometheus = Prometheus(folder, self._address, controller.keys.token("metrics"))
        self._grafana = Grafana(folder, controller.database.engine.url)
        self.runs = UnfinishedRuns(folder, controller)
        self._users: dict[asyncio.StreamWriter, Needs] = {}
        self._served: set[asyncio.StreamWriter] = set()
        self._lingering = Lingering(folder.path / CONTROL_SOCKET)
        self._changing, self._starting_grafana = asyncio.Lock(), asyncio.Lock()
        self._ending = asyncio.Event()
        self.is_deserted = False
        """It ends because nobody needs it, and not on a signal."""

    def end(self) -> None:
        self._ending.set()

    async def keep_up(self) -> None:
        """Until the end, replaces what has died or frozen, and removes what nobody needs."""
        # In a task of its own, since a database that hangs must not hold up the rest.
        reviewing = asyncio.create_task(self._keep_reviewing())
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._ending.wait(), 1)
                    return
                if self._end_if_deserted():
                    return
                try:
                    await self._provide(replace_frozen=True)
                except (HoplabError, OSError) as error:
                    log.warning("%s", error)
        finally:
            reviewing.cancel()

    async def close(self) -> None:
        async with self._changing:
            await asyncio.gather(self._nodes.close(), self._prometheus.stop(), self._grafana.stop())

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._users[writer] = Needs()
        try:
            with contextlib.suppress(ConnectionError):
                if (request := await reader.readline()) and not self._ending.is_set():
                    await self._take(json.loads(request), reader, writer)
            # Its run has ended, or was abandoned, or now needs the nodes by itself.
            if self._users[writer].nodes or self.runs.are_claimed:
                await asyncio.wait(
                    [asyncio.create_task(self.runs.review())], timeout=_REVIEW_SECONDS
                )
        finally:
            del self._users[writer]
            if self._end_if_deserted():
                # This user waits for the socket to close. The copy holds it until we have exited.
                with contextlib.suppress(OSError):
                    os.dup(writer.get_extra_info("socket").fileno())
            writer.close()

    async def _take(
        self, asked: Mapping[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        is_in_use = self._served or self.runs.are_claimed
        if not (is_in_use or self._lingering.stands_in_for(asked.get("inheritance"))):
            # The command gets no answer, and starts its own lab.
            self.is_deserted = True
            self.end()
            return
        needs = self._users[writer] = Needs.of(asked)
        self._served.add(writer)
        try:
            await self._answer_until_gone(reader, writer)
        finally:
            self._served.remove(writer)
            # The lab may have failed this user, and a new one may not.
            self._lingering.begin(needs.linger if self._users[writer] is needs else 0)

    def _end_if_deserted(self) -> bool:
        is_wanted = self._lingering.goes_on and not self._ending.is_set()
        if self._users or self.runs.are_claimed or is_wanted:
            return False
        self.is_deserted |= not self._ending.is_set()
        self.end()
        return True

    async def _keep_reviewing(self) -> None:
        while True:
            await asyncio.sleep(1)
            try:
                await self.runs.review()
            except Exception:
                log.exception("cannot review the unfinished runs")

    async def _answer_until_gone(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        needs, grafana = self._users[writer], None
        try:
            if needs.nodes and not needs.scraping:
                self._controller.require_space()
            if needs.nodes or needs.prometheus:
                await self._provide()
                if self._ending.is_set():
                    return
            await self._nodes.wait_until_online(needs.nodes)
            if needs.prometheus:
                await self._prometheus.wait_until_up()
            if needs.scraping:
                grafana = await self._provide_grafana()
                await self._prometheus.wait_for_first_scrape()
            url, token = f"http://{self._address}", self._controller.keys.token("user")
            answer = asdict(Addresses(url, token, self._prometheus.url, grafana))
        except HoplabError as error:
            self._users[writer] = Needs()
            answer = {"error": str(error)}
        writer.write(json.dumps(answer).encode() + b"\n")
        await reader.read()

    async def _provide_grafana(self) -> str:
        """Its URL, or why there is none. The lab works without it."""
        async with self._starting_grafana:
            try:
                if not self._controller.grafana:
                    self._controller.grafana = await self._grafana.start(self._prometheus.url or "")
            except HoplabError as error:
                return str(error)
            return self._controller.grafana

    async def _provide(self, *, replace_frozen: bool = False) -> None:
        """Starts and stops processes. Whoever needs them waits for them, outside the lock."""
        async with self._changing:
            if self._ending.is_set():
                return
            needs = list(self._users.values())
            if replace_frozen:
                self._nodes.kill_frozen()
            if any(need.prometheus for need in needs):
                await self._prometheus.start()
            await self._nodes.resize(max([self.runs.nodes_needed, *(need.nodes for need in needs)]))


async def _serve(folder: Folder, first_user: socket.socket) -> None:
    watch_children()
    async with contextlib.AsyncExitStack() as stack:
        control = stack.enter_context(folder.listen(CONTROL_SOCKET))
        url = await stack.enter_async_context(private_postgres(folder))
        database = stack.enter_context(open_database(url))
        keys = Keys(folder.path)
        # No other controller uses this database, so there is nobody to fence off.
        controller = take_charge(database, database, keys, LEASE_SECONDS, Disk(folder.path))
        listener = folder.listen_on_loopback("controller")
        lab = Lab(folder, controller, listener.getsockname()[1])
        # A lab that was killed or stopped has left runs. Those that are not abandoned go on.
        await lab.runs.review()
        stack.callback(_fail_leftovers, lab, database)
        stack.push_async_callback(lab.close)
        sockets = [listener, folder.listen(AGENT_SOCKET)]
        await stack.enter_async_context(serving(controller, sockets, tls=False))

        on_stop_signal(lab.end)
        streams = await asyncio.open_unix_connection(sock=first_user.dup())
        first_user.close()
        stack.callback(asyncio.create_task(lab.attend(*streams)).cancel)
        stack.callback((await asyncio.start_unix_server(lab.attend, sock=control)).close)
        await lab.keep_up()


def _fail_leftovers(lab: Lab, database: Database) -> None:
    """Runs from the console or the API end with the last command, unless that has detached them."""
    if lab.is_deserted:
        with contextlib.suppress(*OUTAGE):
            database.transact(queue.fail_unfinished, ABANDONED)


def _take_over(folder: Folder) -> bool:
    """False if another lab is running. Waits for the servers of one that is ending."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while not folder.try_lock():
        if other := folder.connect(CONTROL_SOCKET):
            other.close()
            return False
        if time.monotonic() > deadline:
            raise HoplabError(f"a server of an earlier lab still holds {folder.path / 'lock'}")
        time.sleep(0.05)
    return True


def main() -> None:
    prepare_process()
    first_user = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    try:
        folder = Folder(Path(sys.argv[1]))
        if first_user.recv(1, socket.MSG_PEEK) and _take_over(folder):
            asyncio.run(_serve(folder, first_user))
    except (HoplabError, OSError) as error:
        if not (known := full_disk(error) if isinstance(error, OSError) else error):
            raise
        log.error("%s", known)
        first_user.sendall(json.dumps({"error": str(known)}).encode() + b"\n")
