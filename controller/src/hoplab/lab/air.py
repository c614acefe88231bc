"""The process that emulates a radio channel, in place of the bridge, for one trial."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from hoplab.errors import HoplabError
from hoplab.lab import programs
from hoplab.lab.bridge import Bridge, BridgePort
from hoplab.model.results.packet_path import AirTally
from hoplab.server.runner.air import Period, Switch

_ANSWER_SECONDS = 20


@contextlib.asynccontextmanager
async def emulated_air(
    medium: Bridge, stations: list[BridgePort], settings: Mapping[str, Any]
) -> AsyncIterator[Switch]:
    async with medium.unbridged(stations):
        # Only root may raise its priority; for others, nice says so and goes on.
        command = [programs.find("nice"), "-n-20", programs.find_agent(), "air"]
        pipe = asyncio.subprocess.PIPE
        # In a session of its own, so that the priority which it takes is not the controller's too.
        process = await asyncio.create_subprocess_exec(
            *medium.hub.command(*command),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )

        async def ask(order: object) -> bytes:
            assert process.stdin and process.stdout and process.stderr
            process.stdin.write(json.dumps(order).encode() + b"\n")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_ANSWER_SECONDS):
                    if answer := await process.stdout.readline():
                        return answer
                    why = (await process.stderr.read()).decode(errors="replace").strip()
                    raise HoplabError(f"the emulated air ended: {why or 'it was killed'}")
            raise HoplabError("the emulated air does not answer")

        async def switch(period: Period) -> AirTally:
            return AirTally.model_validate_json(await ask(period))

        try:
            await ask({**settings, "ports": [[station.mac, station.port] for station in stations]})
            yield switch
        finally:
            await programs.stop(process, seconds=1)
