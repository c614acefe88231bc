"""Sits in the agents' control links. It keeps its own record of what was ordered and stored."""

import asyncio
import contextlib
import json
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

from websockets.asyncio.client import connect
from websockets.asyncio.server import unix_serve
from websockets.exceptions import WebSocketException


@dataclass
class Record:
    """What passed for one run."""

    attempts: dict[int, set[str]] = field(default_factory=dict)
    """By trial: the attempts in which the nodes were ordered to do it."""
    progress: tuple[int, int] = (-1, -1)
    """The furthest order: how many trials came before its trial, and the barrier it opened."""
    uploaded: dict[str, dict] = field(default_factory=dict)
    """Batches, by signature."""
    acknowledged: set[str] = field(default_factory=set)
    repeats: int = 0
    refusals: list[str] = field(default_factory=list)


def _run_of(attempt):
    return attempt.partition(".")[0]


class Tap:
    def __init__(self):
        self.records = defaultdict(Record)
        self.stuttering, self.withholding = set(), set()
        """Names of nodes: whose uploads come again and again, and whose never arrive."""
        self._cut, self._refused, self._links = set(), set(), {}
        self._ordered = threading.Condition()
        self._loop, self._servers = asyncio.new_event_loop(), []
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def listen(self, path, node, port):
        async def start():
            handler = partial(self._relay, node, port)
            self._servers.append(await unix_serve(handler, path, ping_interval=5, max_size=None))

        self._call(start())

    def nodes_at(self, port):
        """The names of those that are connected to this controller."""
        return sorted({node for node, theirs in list(self._links.values()) if theirs == port})

    def await_progress(self, run, progress):
        record = self.records[run]
        with self._ordered:
            came = self._ordered.wait_for(lambda: record.progress >= progress, timeout=120)
        assert came, f"the run stopped at {record.progress}, before {progress}"

    @contextlib.contextmanager
    def cut(self, names, silently=True):
        """Frames vanish. Unless `silently`, both ends also learn that the connection is gone."""
        self._cut.update(names)
        if not silently:
            self._refused.update(names)
            self._call(self._hang_up(names))
        try:
            yield
        finally:
            self._call(self._mend(names))

    def close(self):
        async def stop():
            for server in self._servers:
                server.close()
                await server.wait_closed()

        self._call(stop())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _call(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    async def _hang_up(self, names):
        for link, (node, _) in list(self._links.items()):
            if node in names:
                del self._links[link]
                link.transport.abort()

    async def _mend(self, names):
        # A stream with a hole in it cannot go on.
        await self._hang_up(names)
        self._cut.difference_update(names)
        self._refused.difference_update(names)

    def _note_order(self, order):
        if order["type"] == "execute":
            record = self.records[_run_of((plan := order["plan"])["run"])]
            record.attempts.setdefault(plan["trial"], set()).add(plan["run"])
            progress = len(record.attempts) - 1, -1
        elif order["type"] == "proceed":
            record = self.records[_run_of(order["run"])]
            progress = len(record.attempts) - 1, order["barrier"]
        elif order["type"] == "lease":
            record, progress = self.records[_run_of(order["run"])], (-1, 0)
        else:
            return
        with self._ordered:
            record.progress = max(record.progress, progress)
            self._ordered.notify_all()

    async def _relay(self, node, port, agent):
        sent = {}

        def passes():
            return agent in self._links and node not in self._cut

        async def up(controller):
            async for text in agent:
                if not passes():
                    continue
                if (message := json.loads(text))["type"] == "upload":
                    if node in self.withholding:
                        continue
                    signed = message["batch"]
                    batch = json.loads(signed["payload"])
                    record = sent[signed["signature"]] = self.records[_run_of(batch["run"])]
                    record.uploaded[signed["signature"]] = batch
                    if node in self.stuttering:
                        await controller.send(text)
                await controller.send(text)

        async def down(controller):
            async for text in controller:
                if (message := json.loads(text))["type"] == "stored":
                    record = sent[signature := message["signature"]]
                    is_first = signature not in record.acknowledged
                    record.repeats += not is_first
                    if message["refusal"]:
                        record.refusals.append(message["refusal"])
                    record.acknowledged.add(signature)
                    # The agent never hears of it, redials, and uploads it once more.
                    if is_first and node in self.stuttering and len(sent) > 1:
                        return
                if passes():
                    await agent.send(text)
                    self._note_order(message)

        if node in self._refused:
            return
        self._links[agent] = node, port
        try:
            with contextlib.suppress(OSError, WebSocketException):
                url = f"ws://127.0.0.1:{port}/api/v1/agent"
                async with connect(url, proxy=None, max_size=None, close_timeout=0.1) as controller:
                    await _until_one_ends(up(controller), down(controller))
        finally:
            self._links.pop(agent, None)


async def _until_one_ends(*coroutines):
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    for error in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(error, Exception):
            raise error
