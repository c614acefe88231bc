"""The process behind the one-machine lab. Its standard input is its first user's connection."""

import asyncio
import contextlib
import json
import logging
import os
import socket
import sys
import time
from dataclasses import asdict
from pathlib import Path
from uuid import UUID

from sqlalchemy.exc import DBAPIError

from hoplab.errors import HoplabError
from hoplab.lab.connection import CONTROL_SOCKET, Addresses, Needs
from hoplab.lab.folder import Folder
from hoplab.lab.grafana import Grafana
from hoplab.lab.nodes import AGENT_SOCKET, VirtualNodes
from hoplab.lab.postgres import private_postgres
from hoplab.lab.prometheus import Prometheus
from hoplab.model.wire.messages import LEASE_SECONDS
from hoplab.server.api.context import Controller
from hoplab.server.auth.keys import Keys
from hoplab.server.serve import on_stop_signal, open_database, prepare_process, serving, take_charge
from hoplab.server.store import queue

_ABANDONED = "the command that started this run ended before it did"
_LOCK_SECONDS = 60

log = logging.getLogger("hoplab.lab")


class Lab:
    def __init__(self, folder: Folder, controller: Controller, port: int) -> None:
        self._controller, self._address = controller, f"127.0.0.1:{port}"
        self._nodes = VirtualNodes(folder, controller.dispatcher.fleet)
        controller.dispatcher.open_air = self._nodes.open_air
        self._prometheus = Prometheus(folder, self._address, controller.keys.token("metrics"))
        self._grafana = Grafana(folder, controller.database.engine.url)
        self._users: dict[asyncio.StreamWriter, Needs] = {}
        self._changing = asyncio.Lock()
        self._ending = asyncio.Event()

    def end(self) -> None:
        self._ending.set()

    async def keep_up(self) -> None:
        """Until the end, replaces what has died and removes the nodes that nobody needs."""
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._ending.wait(), 1)
                return
            try:
                await self._provide()
            except HoplabError as error:
                log.warning("%s", error)

    async def close(self) -> None:
        await asyncio.gather(self._nodes.close(), self._prometheus.stop(), self._grafana.stop())

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._users[writer] = needs = Needs()
        try:
            with contextlib.suppress(ConnectionError):
                if (request := await reader.readline()) and not self._ending.is_set():
                    self._users[writer] = needs = Needs(**json.loads(request))
                    await self._answer_until_gone(reader, writer)
            if needs.run:
                run = UUID(needs.run)
                await self._controller.dispatcher.interrupt(run, "failed", _ABANDONED)
                await self._controller.database(queue.finish, run, "failed", _ABANDONED)
        finally:
            del self._users[writer]
            if not self._users:
                # This user waits for the socket to close. The copy holds it until we have exited.
                with contextlib.suppress(OSError):
                    os.dup(writer.get_extra_info("socket").fileno())
                self.end()
            writer.close()

    async def _answer_until_gone(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        try:
            await self._provide()
            grafana = None
            if self._users[writer].scraping:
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
        async with self._changing:
            try:
                if not self._controller.grafana:
                    self._controller.grafana = await self._grafana.start(self._prometheus.url or "")
            except HoplabError as error:
                return str(error)
            return self._controller.grafana

    async def _provide(self) -> None:
        async with self._changing:
            needs = list(self._users.values())
            wanted = [need.nodes for need in needs]
            if any(need.scraping for need in needs):
                # Runs from the console or the API hold no connection.
                with contextlib.suppress(DBAPIError):
                    wanted.append(await self._controller.database(queue.most_virtual_roles))
            if watching := any(need.prometheus for need in needs):
                await self._prometheus.start()
            await self._nodes.resize(max(wanted, default=0))
            await self._nodes.wait_until_online()
            if watching:
                await self._prometheus.wait_until_up()


async def _serve(folder: Folder, first_user: socket.socket) -> None:
    async with contextlib.AsyncExitStack() as stack:
        control = stack.enter_context(folder.listen(CONTROL_SOCKET))
        url = await stack.enter_async_context(private_postgres(folder))
        database = stack.enter_context(open_database(url))
        # No other controller uses this database, so there is nobody to fence off.
        controller = take_charge(database, database, Keys(folder.path), LEASE_SECONDS)
        # Left by a lab that was itself killed.
        controller.database.transact(queue.fail_unfinished, _ABANDONED)
        stack.callback(controller.database.transact, queue.fail_unfinished, _ABANDONED)

        listener = folder.listen_on_loopback("controller")
        lab = Lab(folder, controller, listener.getsockname()[1])
        stack.push_async_callback(lab.close)
        sockets = [listener, folder.listen(AGENT_SOCKET)]
        await stack.enter_async_context(serving(controller, sockets, tls=False))

        on_stop_signal(lab.end)
        streams = await asyncio.open_unix_connection(sock=first_user.dup())
        first_user.close()
        stack.callback(asyncio.create_task(lab.attend(*streams)).cancel)
        stack.callback((await asyncio.start_unix_server(lab.attend, sock=control)).close)
        await lab.keep_up()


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
    except HoplabError as error:
        log.error("%s", error)
        first_user.sendall(json.dumps({"error": str(error)}).encode() + b"\n")
