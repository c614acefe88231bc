"""What routes depend on: the controller's parts, and the caller's token."""

from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID

from fastapi import Depends, HTTPException
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from hoplab.fleet.keys import Keys
from hoplab.runner.dispatcher import Dispatcher
from hoplab.store import tokens
from hoplab.store.database import Database


@dataclass
class Controller:
    database: Database
    keys: Keys
    dispatcher: Dispatcher
    grafana: str | None = None
    """Where users reach it."""

    @property
    def is_one_machine(self) -> bool:
        return self.dispatcher.open_air is not None

    def dashboard(self, name: str, run: UUID | None = None) -> str | None:
        query = f"?var-run={run}" if run else ""
        return self.grafana and f"{self.grafana}/d/hoplab-{name}{query}"


async def _controller(connection: HTTPConnection) -> Controller:
    controller: Controller = connection.app.state.controller
    return controller


Parts = Annotated[Controller, Depends(_controller)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def token_of_kind(*kinds: tokens.Kind) -> Any:
    async def check(parts: Parts, bearer: _Bearer) -> None:
        kind = await parts.database(tokens.kind_of, bearer.credentials) if bearer else None
        if not kind:
            challenge = {"WWW-Authenticate": "Bearer"}
            raise HTTPException(401, "the token is missing or unknown", challenge)
        if kind not in kinds:
            raise HTTPException(403, f"this needs the {kinds[0]} token, not the {kind} token")

    return Depends(check)
