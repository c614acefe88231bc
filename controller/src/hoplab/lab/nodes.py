"""Virtual nodes v1 to vN: the real agent, each in a namespace on the shared medium."""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from hoplab.errors import HoplabError
from hoplab.lab import programs
from hoplab.lab.air import emulated_air
from hoplab.lab.bridge import INTERFACE, Bridge, BridgePort, Namespace
from hoplab.lab.folder import Folder
from hoplab.server.agents.fleet import Fleet
from hoplab.server.runner.air import Switch

AGENT_SOCKET = "agents.sock"
_CONNECT_SECONDS = 60


@dataclass
class _Node:
    name: str
    station: BridgePort
    agent: programs.Process


class VirtualNodes:
    def __init__(self, folder: Folder, fleet: Fleet) -> None:
        self._folder, self._fleet = folder, fleet
        self._medium: Bridge | None = None
        self._nodes: list[_Node] = []

    async def resize(self, count: int) -> None:
        """Also starts agents again that have died. Nodes in a run are not removed."""
        assignments = {agent.hello.name for agent in self._fleet.online if agent.assignment}
        surplus = []
        while len(self._nodes) > count and self._nodes[-1].name not in assignments:
            surplus.append(self._nodes.pop())
        await self._remove(surplus)
        for node in self._nodes:
            if node.agent.returncode is not None:
                node.agent = await self._start_agent(node.name, node.station.namespace)
        if not (numbers := range(len(self._nodes) + 1, count + 1)):
            return
        if not self._medium:
            for program in ("nft", "iperf3"):
                programs.find(program)
            programs.find_agent()
            self._medium = await Bridge.create()
        for number, station in zip(numbers, await self._medium.join(numbers), strict=True):
            agent = await self._start_agent(name := f"v{number}", station.namespace)
            self._nodes.append(_Node(name, station, agent))

    async def wait_until_online(self) -> None:
        deadline = asyncio.get_running_loop().time() + _CONNECT_SECONDS
        while True:
            online = {agent.hello.name for agent in self._fleet.online}
            if not (absent := [node for node in self._nodes if node.name not in online]):
                return
            is_late = asyncio.get_running_loop().time() > deadline
            for node in absent:
                if is_late or node.agent.returncode is not None:
                    why = programs.last_words(self._folder.log(node.name))
                    raise HoplabError(f"virtual node {node.name} did not come online: {why}")
            await asyncio.sleep(0.01)

    def open_air(
        self, names: list[str], settings: Mapping[str, Any]
    ) -> AbstractAsyncContextManager[Switch]:
        stations = {node.name: node.station for node in self._nodes}
        if not self._medium or not stations.keys() >= set(names):
            raise HoplabError("a medium can only be emulated between this lab's own nodes")
        return emulated_air(self._medium, [stations[name] for name in names], settings)

    async def close(self) -> None:
        await self._remove(self._nodes)
        if self._medium:
            await self._medium.close()

    async def _remove(self, nodes: list[_Node]) -> None:
        await asyncio.gather(*(programs.stop(node.agent) for node in nodes))
        names = {node.name for node in nodes}
        for agent in self._fleet.agents.values():
            agent.dismissed |= agent.hello.name in names
        await asyncio.gather(*(node.station.namespace.close() for node in nodes))

    async def _start_agent(self, name: str, namespace: Namespace) -> programs.Process:
        agent = [
            programs.find_agent(),
            "run",
            f"--controller=unix:{AGENT_SOCKET}",
            "--token-file=enrol.token",
            f"--interface={INTERFACE}",
            f"--name={name}",
            f"--state-dir=nodes/{name}",
            "--virtual",
            "--allow=commands,routing",
            f"--hide={self._folder.path.parent}",
        ]
        return await programs.start(
            namespace.command(*programs.tethered(agent)),
            self._folder.log(name),
            cwd=self._folder.path,
            env={"PATH": programs.search_path()},
        )
