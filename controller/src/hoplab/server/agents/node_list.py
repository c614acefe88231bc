"""The list of nodes. Between two requests few of them change, and only those are read again."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from hoplab.engine.schedule.facts import natural_order
from hoplab.model.results.run import NodeStatus
from hoplab.server.agents.builds import is_outdated
from hoplab.server.agents.fleet import Fleet
from hoplab.server.store import nodes
from hoplab.server.store.database import Database


class Listed(NamedTuple):
    status: NodeStatus
    json: bytes


_Live = tuple[bool, str | None, str | None]
"""Whether its agent is online, what that could not restore, and why it is unfit."""
_NEVER_MET: _Live = (False, None, None)


def _listed(stored: NodeStatus, live: _Live, sources: dict[str, str]) -> Listed:
    is_online, unrestored, unfit = live
    update = {
        "state": stored.state if is_online else "offline",
        "outdated": not stored.virtual and is_outdated(stored, sources),
        "unrestored": unrestored,
    }
    update |= {"condition": "quarantined", "reason": unfit} if unfit else {}
    status = stored.model_copy(update=update)
    return Listed(status, status.model_dump_json().encode())


class NodeList:
    def __init__(self) -> None:
        self._made_from: Mapping[str, tuple[str, _Live]] = {}
        self._sources: dict[str, str] = {}
        self._listed: dict[str, Listed] = {}
        self._turn = asyncio.Lock()

    async def read(self, database: Database, fleet: Fleet, sources: dict[str, str]) -> list[Listed]:
        """Every node that is not revoked, by name. `sources` are those of the served agents."""
        async with self._turn:
            revisions = await database(nodes.revisions)
            live = {a.key: (a.online, a.unrestored, a.unfit) for a in fleet.agents.values()}
            now = {key: (own, live.get(key, _NEVER_MET)) for key, own in revisions.items()}
            before = self._made_from if sources == self._sources else {}
            if now != before or not before:
                changed = [key for key, own in now.items() if own != before.get(key)]
                stored = await database(nodes.statuses, changed)

                def renewed() -> dict[str, Listed]:
                    kept = {key: self._listed.get(key) for key in now.keys() - changed}
                    kept |= {key: _listed(own, now[key][1], sources) for key, own in stored.items()}
                    found = [(key, each) for key, each in kept.items() if each]
                    return dict(sorted(found, key=lambda each: natural_order(each[1].status.name)))

                self._listed = await asyncio.to_thread(renewed)
                self._made_from, self._sources = now, sources
            return list(self._listed.values())
