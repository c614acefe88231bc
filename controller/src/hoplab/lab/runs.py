"""The unfinished runs of the one-machine lab: the nodes they need, and those that nobody wants."""

import asyncio
import contextlib
import re
from uuid import UUID

from sqlalchemy import select
from sqlalchemy.orm import Session

from hoplab.lab import claims
from hoplab.lab.folder import Folder
from hoplab.model.results.run import UNFINISHED
from hoplab.server.api.context import Controller
from hoplab.server.store import queue
from hoplab.server.store.database import OUTAGE
from hoplab.server.store.tables import Lease, Node, Run

ABANDONED = "the command that started this run ended before it did"


def _unfinished(session: Session) -> tuple[set[UUID], int]:
    """With the number of virtual nodes that they need."""
    if not (runs := set(session.scalars(select(Run.id).where(Run.status.in_(UNFINISHED))))):
        return runs, 0
    # A run that waits out a fault keeps its nodes, which need not be the first ones.
    leased = session.scalars(select(Node.name).join(Lease, Lease.node_id == Node.id))
    numbers = [int(name[1:]) for name in leased if re.fullmatch("v[0-9]{1,4}", name)]
    return runs, max([queue.most_virtual_roles(session), *numbers])


class UnfinishedRuns:
    def __init__(self, folder: Folder, controller: Controller) -> None:
        self._folder, self._controller = folder, controller
        self._reviewing = asyncio.Lock()
        self.nodes_needed = 0

    @property
    def are_claimed(self) -> bool:
        """A run is detached, or its command lives. This needs no database."""
        return not all(map(claims.is_abandoned, claims.listed(self._folder.path)))

    async def review(self) -> None:
        """Fails abandoned runs, and removes the claims of ended ones."""
        async with self._reviewing:
            with contextlib.suppress(*OUTAGE):
                await self._review()

    async def _review(self) -> None:
        # Listed first: a claim is made after its run is queued.
        listed, database = claims.listed(self._folder.path), self._controller.database
        for claim, run in listed.items():
            if run and claims.is_abandoned(claim):
                await self._controller.dispatcher.interrupt(run, "failed", ABANDONED)
                await database(queue.finish, run, "failed", ABANDONED)
        unfinished, self.nodes_needed = await database(_unfinished)
        for claim, run in listed.items():
            if not (run in unfinished if run else unfinished):
                claim.unlink(missing_ok=True)
