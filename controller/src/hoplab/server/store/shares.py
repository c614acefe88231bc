"""How much of the lab each user has had lately."""

from sqlalchemy import Double, func, update
from sqlalchemy.orm import Session

from hoplab.server.store.tables import User

_HALF_LIFE_SECONDS = 7 * 86400
_HALVINGS = func.extract("epoch", func.now() - User.used_at).cast(Double) / _HALF_LIFE_SECONDS
# Bounded, since PostgreSQL raises an error where a float would underflow.
RECENT_USE = User.used * func.power(0.5, func.least(_HALVINGS, 100), type_=Double)
"""In node-seconds."""


def charge(session: Session, user: str, node_seconds: float) -> None:
    charged = update(User).values(used=RECENT_USE + node_seconds, used_at=func.now())
    session.execute(charged.where(User.name == user))
