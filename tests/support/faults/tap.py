"""Sits in the agents' control links. It keeps its own record of what was acknowledged."""

import asyncio
import contextlib
import json
import threading
from functools import partial

from websockets.asyncio.client import connect
from websockets.asyncio.server import unix_serve
from websockets.exceptions import WebSocketException


class Tap:
    def __init__(self):
        self.acknowledged, self.refusals = {}, []
        self.cut, self.stuttering = set(), set()
        """Names of nodes: whose frames vanish, and whose uploads come again and again."""
        self.repeats = 0
        self._loop, self._servers = asyncio.new_event_loop(), []
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def listen(self, path, node, port):
        async def start():
            handler = partial(self._relay, node, port)
            self._servers.append(await unix_serve(handler, path, ping_interval=5, max_size=None))

        asyncio.run_coroutine_threadsafe(start(), self._loop).result()

    def close(self):
        async def stop():
            for server in self._servers:
                server.close()
                await server.wait_closed()

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result(30)
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _relay(self, node, port, agent):
        sent, lost = {}, []

        async def up(controller):
            async for text in agent:
                if (message := json.loads(text))["type"] == "upload":
                    sent[message["batch"]["signature"]] = message["batch"]["payload"]
                copies = 2 if message["type"] == "upload" and node in self.stuttering else 1
                for _ in range(copies * await passes()):
                    await controller.send(text)

        async def down(controller):
            async for text in controller:
                if (message := json.loads(text))["type"] == "stored":
                    is_first = message["signature"] not in self.acknowledged
                    self.repeats += not is_first
                    if message["refusal"]:
                        self.refusals.append(message["refusal"])
                    self.acknowledged[message["signature"]] = sent[message["signature"]]
                    # The agent never hears of it, redials, and uploads it once more.
                    if is_first and node in self.stuttering and len(sent) > 1:
                        return
                if await passes():
                    await agent.send(text)

        async def passes():
            if node in self.cut:
                lost.append(True)
            elif lost:
                # A stream with a hole in it cannot go on.
                await agent.close()
            return not lost

        with contextlib.suppress(OSError, WebSocketException):
            url = f"ws://127.0.0.1:{port}/api/v1/agent"
            async with connect(url, proxy=None, max_size=None, close_timeout=0.1) as controller:
                both = [asyncio.create_task(way(controller)) for way in (up, down)]
                await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
                for task in both:
                    task.cancel()
                for error in await asyncio.gather(*both, return_exceptions=True):
                    if isinstance(error, Exception):
                        raise error
