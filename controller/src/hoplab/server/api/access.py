"""Routes for users, tokens and the audit log."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field
from sqlalchemy.orm import Session

from hoplab.errors import BadInput
from hoplab.model.section import Name, fold
from hoplab.server.api.context import Admin, Body, Parts, Viewer
from hoplab.server.auth.access import (
    AuditEntry,
    IssuedToken,
    Role,
    TokenKind,
    TokenRecord,
    UserRecord,
)
from hoplab.server.store import audit, tokens, users

router = APIRouter(tags=["access"])

_ENROLMENT_SECONDS = 24 * 3600
Share = Annotated[float, Field(ge=0.01, le=100)]


class NewUser(Body):
    name: Name
    role: Role = "experimenter"
    share: Share = 1


class AddedUser(UserRecord):
    token: str
    """Their first. It is shown this once."""


class UserChange(Body):
    role: Role | None = None
    share: Share | None = None


class NewToken(Body):
    kind: TokenKind = "user"
    owner: Name | None = None
    """Default: the caller."""
    label: Name | None = None
    seconds: Annotated[int, Field(ge=1, le=10 * 366 * 86400)] | None = None
    """Until it expires. Default: a day for an enrolment token, and never for others."""
    uses: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """How many nodes an enrolment token may enrol."""


@router.get("/me")
async def me(parts: Parts, caller: Viewer) -> UserRecord:
    """The user whose token this is."""
    return (await parts.database(users.everyone, caller.user))[0]


@router.get("/users")
async def list_users(parts: Parts) -> list[UserRecord]:
    """Lists all users."""
    return await parts.database(users.everyone)


@router.post("/users", status_code=201)
async def add_user(parts: Parts, caller: Admin, new: NewUser) -> AddedUser:
    """Adds a user, and returns their first token."""

    def add(session: Session) -> AddedUser:
        user = users.add(session, caller, new.name, new.role, new.share)
        first = tokens.issue(session, caller, parts.keys.new_token(), kind="user", owner=user.name)
        return AddedUser(**dict(user), token=first.token)

    return await parts.database(add)


@router.patch("/users/{name}")
async def change_user(parts: Parts, caller: Admin, name: str, change: UserChange) -> UserRecord:
    """One who becomes a viewer loses their reservations, and their runs are cancelled."""
    changed = await parts.database(users.change, caller, name, change.role, change.share)
    parts.dispatcher.wake()
    return changed


@router.delete("/users/{name}", status_code=204)
async def remove_user(parts: Parts, caller: Admin, name: str) -> None:
    """Ends their tokens, sessions, reservations and runs. Their results stay."""
    await parts.database(users.remove, caller, name)
    parts.dispatcher.wake()


@router.get("/tokens")
async def list_tokens(parts: Parts, caller: Viewer) -> list[TokenRecord]:
    """The caller's own. An admin sees all."""
    return await parts.database(tokens.visible_to, caller)


@router.post("/tokens", status_code=201)
async def create_token(parts: Parts, caller: Viewer, new: NewToken) -> IssuedToken:
    """Only an admin makes tokens for others, for enrolment or for metrics."""
    owner = fold(new.owner or caller.user)
    if new.kind != "user" or owner != caller.user:
        caller.require("admin", "such a token")
    if new.uses and new.kind != "enrol":
        raise BadInput("only an enrolment token has a number of uses")
    seconds = new.seconds or (_ENROLMENT_SECONDS if new.kind == "enrol" else None)
    return await parts.database(
        tokens.issue,
        caller,
        parts.keys.new_token(),
        kind=new.kind,
        owner=owner,
        label=new.label,
        life=timedelta(seconds=seconds) if seconds else None,
        uses=new.uses,
    )


@router.delete("/tokens/{name}")
async def revoke_token(parts: Parts, caller: Viewer, name: str) -> TokenRecord:
    """It stops working at once, as do the console sessions that it opened."""
    return await parts.database(tokens.revoke, caller, name)


@router.get("/audit")
async def audit_log(
    parts: Parts,
    _: Admin,
    before: Annotated[int | None, Query(ge=0, lt=2**63, description="An entry's id.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    actor: str = "",
) -> list[AuditEntry]:
    """Newest first."""
    return await parts.database(audit.page, before, limit, fold(actor))
