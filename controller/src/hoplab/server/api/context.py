"""What routes depend on: the controller's parts, and the caller's role."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any
from uuid import UUID

from fastapi import Depends, Request
from fastapi.requests import HTTPConnection
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from hoplab.errors import NoSpace
from hoplab.model.results.run import RunProgress
from hoplab.server.agents.builds import AgentBuilds, usual_folder
from hoplab.server.agents.node_list import Listed, NodeList
from hoplab.server.auth.access import Caller, Role
from hoplab.server.auth.keys import Keys
from hoplab.server.runner.dispatcher import Dispatcher
from hoplab.server.store import audit, space
from hoplab.server.store.database import Database
from hoplab.server.store.disk import REMEDY


@dataclass
class Controller:
    database: Database
    keys: Keys
    dispatcher: Dispatcher
    grafana: str | None = None
    """Where users reach it."""
    builds: AgentBuilds = field(default_factory=lambda: AgentBuilds(usual_folder()))
    node_list: NodeList = field(default_factory=NodeList)
    exporting: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    """Bounds the memory and threads that whole runs take on their way in or out."""

    @property
    def is_one_machine(self) -> bool:
        return self.dispatcher.is_one_machine

    async def nodes(self) -> list[Listed]:
        return await self.node_list.read(
            self.database, self.dispatcher.fleet, self.builds.sources()
        )

    async def lack_of_space(self) -> str | None:
        if disk := self.dispatcher.disk:
            return disk.problem()
        return await asyncio.to_thread(space.problem, self.database)

    def require_space(self) -> None:
        if problem := self.dispatcher.disk and self.dispatcher.disk.problem():
            raise NoSpace(f"{problem}. {REMEDY}")

    def with_hold(self, run: RunProgress) -> RunProgress:
        """The database does not know whether its trial is held."""
        hold = self.dispatcher.holds.get(run.id)
        return run.model_copy(update={"held": hold and hold.held})

    def dashboard(self, name: str, run: UUID | None = None) -> str | None:
        query = f"?var-run={run}" if run else ""
        return self.grafana and f"{self.grafana}/d/hoplab-{name}{query}"


async def _controller(connection: HTTPConnection) -> Controller:
    controller: Controller = connection.app.state.controller
    return controller


Parts = Annotated[Controller, Depends(_controller)]


def _caller_with(role: Role) -> Any:
    async def check(request: Request, parts: Parts) -> Caller:
        caller: Caller = request.state.caller
        if not caller.has(role):
            asked = f"{request.method} {request.url.path}"
            await parts.database(audit.note, caller.user, "refused", asked, f"needs {role}")
        caller.require(role)
        return caller

    return Depends(check)


Viewer = Annotated[Caller, _caller_with("viewer")]
Experimenter = Annotated[Caller, _caller_with("experimenter")]
Admin = Annotated[Caller, _caller_with("admin")]
Moment = Annotated[
    AwareDatetime, Field(gt=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)
