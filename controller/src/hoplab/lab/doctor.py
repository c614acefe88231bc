"""What this machine has of what the one-machine lab needs, or whether a controller answers."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hoplab import __version__
from hoplab.client import Client
from hoplab.errors import HoplabError, NotFound
from hoplab.kinds.routing import ROUTINGS
from hoplab.lab import bridge, capacity, grafana, postgres, programs
from hoplab.model.results.run import NodeStatus
from hoplab.model.wire.messages import Check
from hoplab.server.store.disk import REMEDY, Disk
from hoplab.util.files import home

_DAEMONS = [each.executable for each in ROUTINGS.values() if each.executable]
_PATIENCE_SECONDS = 5
OPTIONAL = {*_DAEMONS, "grafana", "iperf3-udp", "many-nodes"}


def _check(ability: str, find: Callable[[], object]) -> Check:
    """Errors here say what is wrong, and then what helps."""
    try:
        return Check(ability=ability, found=True, detail=str(find()))
    except HoplabError as error:
        detail, _, fix = str(error).partition(". ")
        return Check(ability=ability, found=False, detail=detail, fix=fix or None)


def _agent() -> str:
    path = programs.find_agent()
    if programs.version_of(path).split() != ["hoplab-agent", __version__]:
        raise HoplabError(f"{path} is not agent {__version__}. {programs.GET_AGENT}")
    return path


def _namespaces() -> str:
    async def attempt() -> None:
        await (await bridge.Bridge.create()).close()

    asyncio.run(attempt())
    return "this user can make virtual nodes"


def _tun() -> str:
    bridge.check_tun()
    return "virtual nodes can sign packets"


def _nearest_to_home() -> Path:
    return next(folder for folder in (home(), *home().parents) if folder.exists())


def _disk() -> str:
    if problem := (disk := Disk(_nearest_to_home())).problem():
        raise HoplabError(f"{problem}. {REMEDY}")
    return f"{disk.free_bytes >> 20:,} MiB are free"


def _state() -> str:
    if not (nearest := _nearest_to_home()).is_dir() or not os.access(nearest, os.W_OK):
        raise HoplabError(f"{home()} cannot be written. Set HOPLAB_HOME to another folder.")
    return str(home())


def check_machine() -> list[Check]:
    if sys.platform != "linux":
        fix = "Set HOPLAB_CONTROLLER and HOPLAB_TOKEN, or run `docker compose up`."
        return [Check(ability="linux", found=False, detail="virtual nodes need Linux", fix=fix)]
    names = ("prometheus", "nft", "ip", "iperf3", "setpriv", *_DAEMONS)
    finders: dict[str, Callable[[], object]] = {
        "agent": _agent,
        "postgresql": partial(postgres.binaries, home() / "lab/postgres/data"),
        **{name: partial(programs.find, name) for name in names},
        "iperf3-udp": programs.check_iperf3_for_udp,
        "grafana": lambda: grafana.installation()[0],
        "namespaces": _namespaces,
        "many-nodes": capacity.check,
        "tun": _tun,
        "state": _state,
        "disk": _disk,
    }
    return [_check(ability, find) for ability, find in finders.items()]


def _as_it_is_now(client: Client, node: NodeStatus) -> NodeStatus:
    """A firewall, for one, may have come up since the agent's start."""
    if node.state == "idle" and not node.virtual:
        # An earlier agent or controller, or a viewer's token, leaves the checks of that start.
        with contextlib.suppress(HoplabError):
            return node.model_copy(update={"checks": client.inspect(node.name).checks})
    return node


def check_controller(url: str, token: str) -> tuple[list[Check], list[NodeStatus]]:
    nodes: list[NodeStatus] = []

    def reach() -> str:
        with contextlib.closing(Client(url, token, patience=_PATIENCE_SECONDS)) as client:
            nodes.extend(_as_it_is_now(client, node) for node in client.nodes())
        return f"{url} answers, and takes the token"

    def enough() -> str:
        said = (
            f"{(online := sum(node.state != 'offline' for node in nodes))} of {len(nodes)} online"
        )
        if online < 2:
            raise HoplabError(f"{said}. Add two or more with `hoplab node join`.")
        return said

    def room() -> str:
        # An earlier controller has no such route.
        with contextlib.closing(Client(url, token)) as client, contextlib.suppress(NotFound):
            if problem := client.request("GET", "disk")["problem"]:
                raise HoplabError(f"{problem}. {REMEDY}")
            return "the database has room"
        return "not known; upgrade the controller"

    if not (reached := _check("controller", reach)).found:
        return [reached], nodes
    return [reached, _check("nodes", enough), _check("disk", room)], nodes
