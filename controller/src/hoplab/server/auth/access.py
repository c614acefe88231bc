"""Who may do what, and the records of it as the API gives them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from hoplab.errors import Forbidden
from hoplab.model.results.base import Result

Role = Literal["viewer", "experimenter", "admin"]
"""Each may do all that the one before may."""
TokenKind = Literal["user", "enrol", "metrics"]
ADMIN = "admin"
"""The user of the controller's own `user.token`."""
CONTROLLER = "(controller)"
"""In the audit log, for what it does by itself. No user can have this name."""


@dataclass(frozen=True)
class Caller:
    token: str
    """The token's name."""
    kind: str
    user: str = ""
    role: str = ""

    def has(self, role: Role) -> bool:
        roles = get_args(Role)
        return self.role in roles[roles.index(role) :]

    def require(self, role: Role, what: str = "this") -> None:
        if not self.has(role):
            raise Forbidden(f"{what} needs the role {role}, and {self.user}'s is {self.role}")

    def may_change(self, owner: str | None) -> bool:
        return self.has("admin") or (self.has("experimenter") and owner == self.user)

    def require_owner(self, owner: str | None, what: str) -> None:
        if owner != self.user and not self.has("admin"):
            raise Forbidden(f"{what} is {owner or ADMIN}'s. Only they or an admin may change it.")


class UserRecord(Result):
    name: str
    role: Role
    share: float
    """Of the lab's time, against the other users' shares."""
    recent_node_hours: float
    """Past use counts half as much with each week."""


class TokenRecord(Result):
    name: str
    kind: TokenKind
    owner: str | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    uses_left: int | None
    """How many more nodes it can enrol. Null: any number."""


class IssuedToken(TokenRecord):
    token: str
    """Shown this once. The controller keeps only its digest."""


class AuditEntry(Result):
    id: int
    at: datetime
    actor: str
    action: str
    subject: str
    detail: str
