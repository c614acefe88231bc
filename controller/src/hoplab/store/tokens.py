"""Tokens, and the console's sessions. Only their digests are stored."""

import hashlib
import secrets
from datetime import timedelta
from typing import Literal

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from hoplab.store.tables import ConsoleSession, Token

Kind = Literal["user", "enrol", "metrics"]
SESSION_LIFE = timedelta(days=30)


def _digest(token: str) -> bytes:
    # Tokens are 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(token.strip().encode(errors="replace")).digest()


def put(session: Session, name: str, kind: Kind, token: str) -> None:
    """An earlier token of this name stops working."""
    session.merge(Token(name=name, kind=kind, digest=_digest(token)))


def kind_of(session: Session, token: str) -> str | None:
    return session.scalar(select(Token.kind).where(Token.digest == _digest(token)))


def open_session(session: Session, token: str) -> str | None:
    """The session's secret, if this is a user token."""
    if kind_of(session, token) != "user":
        return None
    session.execute(delete(ConsoleSession).where(ConsoleSession.expires_at < func.now()))
    secret, until = secrets.token_hex(32), func.now() + SESSION_LIFE
    session.add(
        ConsoleSession(digest=_digest(secret), token_digest=_digest(token), expires_at=until)
    )
    return secret


def is_open(session: Session, secret: str) -> bool:
    opener = select(Token.kind).join(ConsoleSession, ConsoleSession.token_digest == Token.digest)
    current = ConsoleSession.digest == _digest(secret), ConsoleSession.expires_at > func.now()
    return session.scalar(opener.where(*current)) == "user"


def close_session(session: Session, secret: str) -> None:
    session.execute(delete(ConsoleSession).where(ConsoleSession.digest == _digest(secret)))
