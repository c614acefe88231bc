"""Users, and taking back from one all that a role gave."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from hoplab.errors import Conflict, NotFound
from hoplab.model.problems import quoted
from hoplab.model.section import fold
from hoplab.server.auth.access import ADMIN, Caller, Role, UserRecord
from hoplab.server.store import audit, queue, tokens
from hoplab.server.store.shares import RECENT_USE
from hoplab.server.store.tables import Booking, User


def everyone(session: Session, name: str | None = None) -> list[UserRecord]:
    hours = (RECENT_USE / 3600).label("recent_node_hours")
    found = select(User.name, User.role, User.share, hours).where(~User.removed).order_by(User.name)
    found = found.where(User.name == name) if name else found
    return [UserRecord.model_validate(row) for row in session.execute(found).mappings()]


def add(session: Session, by: Caller, name: str, role: Role, share: float) -> UserRecord:
    """A removed user may come back, without their old tokens."""
    queue.take_turn(session)
    if (user := session.get(User, fold(name))) and not user.removed:
        raise Conflict(f"there is a user {user.name} already. `hoplab user set` changes one.")
    session.merge(User(name=fold(name), role=role, share=share, removed=False))
    audit.note(session, by.user, "user.add", fold(name), f"role {role}, share {share:g}")
    return everyone(session, fold(name))[0]


def _find(session: Session, name: str) -> User:
    queue.take_turn(session)
    if not (user := session.get(User, fold(name), with_for_update=True)) or user.removed:
        raise NotFound(f"no user {quoted(name)}. `hoplab user list` shows them.")
    return user


def change(
    session: Session, by: Caller, name: str, role: Role | None, share: float | None
) -> UserRecord:
    user = _find(session, name)
    if user.name == ADMIN and role not in (None, "admin"):
        raise Conflict(f"{ADMIN} stays an admin, so that the lab always has one")
    user.role, user.share = role or user.role, share or user.share
    if user.role != "admin":
        tokens.revoke_all(session, user.name, but_own=True)
    if user.role == "viewer":
        _evict(session, user.name, f"{user.name} may no longer run experiments")
    audit.note(session, by.user, "user.set", user.name, f"role {user.role}, share {user.share:g}")
    return everyone(session, user.name)[0]


def remove(session: Session, by: Caller, name: str) -> None:
    if (user := _find(session, name)).name == ADMIN:
        raise Conflict(f"{ADMIN} cannot be removed. Revoke its tokens instead.")
    user.removed = True
    tokens.revoke_all(session, user.name)
    _evict(session, user.name, f"{user.name} was removed from the lab")
    audit.note(session, by.user, "user.remove", user.name)


def _evict(session: Session, name: str, why: str) -> None:
    session.execute(delete(Booking).filter_by(owner=name))
    queue.cancel_all_of(session, name, why)
