"""Virtual nodes v1 to vN: the real agent, each in a namespace on the shared medium."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hoplab.errors import HoplabError
from hoplab.lab import programs
from hoplab.lab.air import emulated_air
from hoplab.lab.bridge import INTERFACE, Bridge, BridgePort, Namespace
from hoplab.lab.folder import Folder
from hoplab.model.wire.messages import LEASE_SECONDS
from hoplab.server.agents.fleet import Fleet
from hoplab.server.runner.air import Switch

AGENT_SOCKET = "agents.sock"
_CONNECT_SECONDS = 60
_MOST_STARTS = 3
_STOPPED_SECONDS = 5
"""Of silence, before an agent that a signal has stopped is replaced. Any other gets a lease."""

log = logging.getLogger("hoplab.lab")


@dataclass
class _Node:
    name: str
    station: BridgePort
    agent: programs.Process
    starts: int = 1
    heard_at: float | None = None
    silent_seconds: int = 0


def _is_stopped(process: programs.Process) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].startswith("T")
    return False


def _thaw(agent: programs.Process) -> None:
    """With the programs that it has started. A stopped process does not act on SIGTERM."""
    if agent.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(agent.pid, signal.SIGCONT)


class VirtualNodes:
    def __init__(self, folder: Folder, fleet: Fleet) -> None:
        self._folder, self._fleet = folder, fleet
        self._medium: Bridge | None = None
        self._nodes: list[_Node] = []
        self._versions: dict[str, str] = {}

    def kill_frozen(self) -> None:
        """Call it once a second. It counts calls and not time, so that a lab which was itself
        frozen or asleep blames no node."""
        agents = {agent.hello.name: agent for agent in self._fleet.agents.values()}
        for node in self._nodes:
            heard_at = agent.heard_at if (agent := agents.get(node.name)) else None
            is_away = agent and agent.assignment and agent.assignment.away
            node.silent_seconds = 0 if heard_at != node.heard_at else node.silent_seconds + 1
            node.heard_at = heard_at
            if node.agent.returncode is not None or node.silent_seconds < _STOPPED_SECONDS:
                continue
            limit = LEASE_SECONDS if agent and agent.online else _CONNECT_SECONDS
            if _is_stopped(node.agent) or (node.silent_seconds >= limit and not is_away):
                log.warning("%s is frozen, and is replaced", node.name)
                self._quit({node.name}, "its agent froze, and the lab replaced it")
                with contextlib.suppress(ProcessLookupError):
                    node.agent.kill()
                _thaw(node.agent)

    async def resize(self, count: int) -> None:
        """Also replaces nodes that have died. Nodes in a run are not removed."""
        if self._medium and self._medium.hub.has_ended:
            self._quit({node.name for node in self._nodes}, "the lab's bridge was lost")
            lost, self._nodes, self._medium = self._nodes, [], None
            await self._remove(lost)
        assignments = {agent.hello.name for agent in self._fleet.online if agent.assignment}
        surplus = []
        while len(self._nodes) > count and self._nodes[-1].name not in assignments:
            surplus.append(self._nodes.pop())
        await self._remove(surplus)
        for agent in self._fleet.agents.values():
            # A run took it as it was being removed. Its silence is excused, so the run would hang.
            if agent.dismissed and agent.assignment:
                agent.quit("the lab had just removed it")
        for number, node in enumerate(self._nodes, 1):
            if node.agent.returncode is not None or node.station.namespace.has_ended:
                await self._replace(number, node)
        if not (numbers := range(len(self._nodes) + 1, count + 1)):
            return
        if not self._medium:
            for program in ("nft", "iperf3"):
                said = await asyncio.to_thread(programs.version_of, programs.find(program))
                self._versions[f"HOPLAB_VERSION_OF_{program.upper()}"] = said
            programs.find_agent()
            self._medium = await Bridge.create()
        for number, station in zip(numbers, await self._medium.join(numbers), strict=True):
            process = await self._start_agent(name := f"v{number}", station.namespace)
            self._nodes.append(_Node(name, station, process))

    async def wait_until_online(self, count: int) -> None:
        """For the first `count` nodes. Those that die meanwhile are replaced."""
        deadline = asyncio.get_running_loop().time() + _CONNECT_SECONDS
        starts = {node.name: node.starts for node in self._nodes[:count]}
        while True:
            online = {agent.hello.name for agent in self._fleet.online}
            if not (absent := [node for node in self._nodes[:count] if node.name not in online]):
                return
            is_late = asyncio.get_running_loop().time() > deadline
            for node in absent:
                if is_late or node.starts - starts.get(node.name, 1) >= _MOST_STARTS:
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

    def _quit(self, names: set[str], reason: str) -> None:
        """Tells the runs of these nodes at once, so that none waits for a lease to lapse."""
        for agent in self._fleet.agents.values():
            if agent.hello.name in names:
                agent.quit(reason)

    async def _replace(self, number: int, node: _Node) -> None:
        assert self._medium
        if node.station.namespace.has_ended:
            self._quit({node.name}, "its namespace was lost, and the lab replaced it")
            _thaw(node.agent)
            await programs.stop(node.agent)
            await self._medium.unplug(node.station)
            [node.station] = await self._medium.join(range(number, number + 1))
        else:
            self._quit({node.name}, "its agent ended, and the lab replaced it")
        node.agent = await self._start_agent(node.name, node.station.namespace)
        node.starts, node.silent_seconds = node.starts + 1, 0

    async def _remove(self, nodes: list[_Node]) -> None:
        for node in nodes:
            _thaw(node.agent)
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
            env={"PATH": programs.search_path(), **self._versions},
        )
