"""Tokens, and the console's sessions. Only their digests are stored."""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import Executable, bindparam, delete, func, or_, select, update
from sqlalchemy.orm import Session

from hoplab.errors import Conflict, NotFound
from hoplab.model.problems import quoted
from hoplab.model.section import fold
from hoplab.server.auth.access import ADMIN, CONTROLLER, Caller, IssuedToken, TokenKind, TokenRecord
from hoplab.server.store import audit
from hoplab.server.store.tables import ConsoleSession, Token, User

SESSION_LIFE = timedelta(days=30)
_MOST_PER_USER = 1000
_VALID = (
    Token.revoked_at.is_(None),
    or_(Token.expires_at.is_(None), Token.expires_at > func.now()),
    or_(Token.uses_left.is_(None), Token.uses_left > 0),
)
_CALLER = select(Token.name, Token.kind, User.name, User.role).outerjoin(User).where(*_VALID)
_CURRENT = select(ConsoleSession.token_digest).where(
    ConsoleSession.digest == bindparam("given"), ConsoleSession.expires_at > func.now()
)
_BY_TOKEN = _CALLER.where(Token.digest == bindparam("given"))
_BY_SESSION = _CALLER.where(Token.digest.in_(_CURRENT))
_SPEND = (
    update(Token)
    .where(Token.digest == bindparam("given"), Token.kind == "enrol", *_VALID)
    .values(uses_left=Token.uses_left - 1)
    .returning(Token.name)
)


def _digest(token: str) -> bytes:
    # Tokens are 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(token.strip().encode(errors="replace")).digest()


def put_own(session: Session, kind: TokenKind, token: str) -> None:
    """One from the controller's folder. It replaces the last; if that is the same, and was revoked,
    it stays revoked."""
    if not (known := session.get(Token, kind)) or known.digest != _digest(token):
        owner = ADMIN if kind == "user" else None
        row = Token(name=kind, kind=kind, digest=_digest(token), owner=owner, revoked_at=None)
        row.created_at = func.now()
        session.merge(row)
        audit.note(session, CONTROLLER, "token.create", kind, f"from the file {kind}.token")


def issue(
    session: Session,
    by: Caller,
    token: str,
    *,
    kind: TokenKind,
    owner: str,
    label: str | None = None,
    life: timedelta | None = None,
    uses: int | None = None,
) -> IssuedToken:
    # Shared, so that removing the user waits for this, and revokes it too.
    if not (user := session.get(User, fold(owner), with_for_update={"read": True})) or user.removed:
        raise NotFound(f"no user {quoted(owner)}. `hoplab user list` shows them.")
    held = select(func.count()).where(Token.owner == user.name, *_VALID)
    if (session.scalar(held) or 0) >= _MOST_PER_USER:
        raise Conflict(f"{user.name} has {_MOST_PER_USER} tokens, the limit. Revoke some.")
    name = f"{fold(label or (owner if kind == 'user' else kind))}-{secrets.token_hex(4)}"
    row = Token(name=name, kind=kind, digest=_digest(token), owner=user.name, uses_left=uses)
    # A token that expires cannot be used to make one that outlives it.
    own_end = session.get_one(Token, by.token).expires_at
    row.expires_at = (
        func.least(func.now() + life if life else None, own_end) if life or own_end else None
    )
    session.add(row)
    audit.note(session, by.user, "token.create", name, f"{kind} token of {user.name}")
    session.flush()
    session.refresh(row)
    return IssuedToken(**dict(_record(row)), token=token)


def _record(row: Token) -> TokenRecord:
    return TokenRecord.model_validate(row, from_attributes=True)


def visible_to(session: Session, caller: Caller) -> list[TokenRecord]:
    found = select(Token).order_by(Token.created_at, Token.name)
    found = found if caller.has("admin") else found.filter_by(owner=caller.user)
    return [_record(row) for row in session.scalars(found)]


def revoke(session: Session, by: Caller, name: str) -> TokenRecord:
    if not (row := session.get(Token, fold(name), with_for_update=True)):
        raise NotFound(f"no token {quoted(name)}. `hoplab token list` shows their names.")
    by.require_owner(row.owner, f"the token {row.name}")
    if not row.revoked_at:
        row.revoked_at = session.scalar(select(func.now()))
        audit.note(session, by.user, "token.revoke", row.name)
    return _record(row)


def revoke_all(session: Session, owner: str, *, but_own: bool = False) -> None:
    """`but_own` spares those that stand for the user, and takes only an admin's other kinds."""
    theirs = update(Token).where(Token.owner == owner, Token.revoked_at.is_(None))
    theirs = theirs.where(Token.kind != "user") if but_own else theirs
    session.execute(theirs.values(revoked_at=func.now()))


def _caller(session: Session, query: Executable, secret: str) -> Caller | None:
    if not (found := session.connection().execute(query, {"given": _digest(secret)}).first()):
        return None
    name, kind, user, role = found
    return Caller(name, kind, user, role) if kind == "user" else Caller(name, kind)


def caller_of(session: Session, token: str) -> Caller | None:
    return _caller(session, _BY_TOKEN, token)


def spend_enrolment(session: Session, token: str) -> str | None:
    """The token's name, if it may enrol one more node."""
    return session.connection().scalar(_SPEND, {"given": _digest(token)})


def open_session(session: Session, token: str) -> str | None:
    """The session's secret, if this is a user token."""
    if not (caller := caller_of(session, token)) or caller.kind != "user":
        return None
    session.execute(delete(ConsoleSession).where(ConsoleSession.expires_at < func.now()))
    secret, until = secrets.token_hex(32), func.now() + SESSION_LIFE
    session.add(
        ConsoleSession(digest=_digest(secret), token_digest=_digest(token), expires_at=until)
    )
    audit.note(session, caller.user, "console.sign-in", caller.token)
    return secret


def caller_of_session(session: Session, secret: str) -> Caller | None:
    return _caller(session, _BY_SESSION, secret)


def close_session(session: Session, secret: str) -> None:
    session.execute(delete(ConsoleSession).where(ConsoleSession.digest == _digest(secret)))
