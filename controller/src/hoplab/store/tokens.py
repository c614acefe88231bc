"""Tokens. Only their digests are stored."""

import hashlib
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from hoplab.store.tables import Token

Kind = Literal["user", "enrol", "metrics"]


def _digest(token: str) -> bytes:
    # Tokens are 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(token.strip().encode(errors="replace")).digest()


def put(session: Session, name: str, kind: Kind, token: str) -> None:
    """An earlier token of this name stops working."""
    session.merge(Token(name=name, kind=kind, digest=_digest(token)))


def kind_of(session: Session, token: str) -> str | None:
    return session.scalar(select(Token.kind).where(Token.digest == _digest(token)))
