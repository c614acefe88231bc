"""Verbs for users, tokens and the audit log."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from hoplab.cli.shared import (
    AsJson,
    ControllerUrl,
    Local,
    ask,
    connect,
    group,
    print_json,
    print_records,
)
from hoplab.cli.times import duration

users = group("Add, change and remove users.")
tokens = group("Make, list and revoke tokens.")


class Role(StrEnum):
    viewer = "viewer"
    experimenter = "experimenter"
    admin = "admin"


class Kind(StrEnum):
    user = "user"
    enrol = "enrol"
    metrics = "metrics"


Name = Annotated[str, typer.Argument(metavar="NAME")]
_SHARE = typer.Option(
    metavar="N", min=0.01, max=100, help="Their weight in the fair share of the lab's time."
)
_ROLE = typer.Option(case_sensitive=False, help="What the user may do.")
_USERS = {
    "name": "User",
    "role": "Role",
    "share": "Share",
    "recent_node_hours": "Recent node-hours",
}
_TOKENS = {"name": "Token", "kind": "Kind", "owner": "Owner", "created_at": "Made"}
_TOKENS |= {"expires_at": "Expires", "uses_left": "Uses left", "revoked_at": "Revoked"}
_AUDIT = {"at": "When", "actor": "Who", "action": "What", "subject": "To", "detail": "Detail"}


def _hand_over(made: dict[str, str], what: str, as_json: bool) -> None:
    if as_json:
        print_json(made)
    else:
        print(f"{what}. It is shown only this once:", file=sys.stderr)
        print(made["token"])


def whoami(as_json: AsJson = False, local: Local = False, controller: ControllerUrl = None) -> None:
    """Show whose token is in use, and their role."""
    print_records(ask(controller, local, "GET", "me"), _USERS, as_json)


@users.command("list")
def list_users(
    as_json: AsJson = False, local: Local = False, controller: ControllerUrl = None
) -> None:
    """List users, with their shares and recent use."""
    print_records(ask(controller, local, "GET", "users"), _USERS, as_json)


@users.command("add")
def add_user(
    name: Name,
    role: Annotated[Role, _ROLE] = Role.experimenter,
    share: Annotated[float, _SHARE] = 1,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Add a user, and print their first token."""
    made = ask(controller, local, "POST", "users", name=name, role=role, share=share)
    _hand_over(made, f"Added {made['name']} as {role}. This is their HOPLAB_TOKEN", as_json)


@users.command("set")
def change_user(
    name: Name,
    role: Annotated[Role | None, _ROLE] = None,
    share: Annotated[float | None, _SHARE] = None,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Change a user's role or share."""
    changed = ask(controller, local, "PATCH", "users", name, role=role, share=share)
    print_records(changed, _USERS, as_json)


@users.command("remove")
def remove_user(name: Name, local: Local = False, controller: ControllerUrl = None) -> None:
    """Remove a user with their tokens and reservations, and cancel their runs. Results stay."""
    ask(controller, local, "DELETE", "users", name)
    print("removed")


@tokens.command("list")
def list_tokens(
    as_json: AsJson = False, local: Local = False, controller: ControllerUrl = None
) -> None:
    """List your tokens, or as an admin all."""
    print_records(ask(controller, local, "GET", "tokens"), _TOKENS, as_json)


@tokens.command("create")
def create_token(
    kind: Annotated[
        Kind,
        typer.Option(
            case_sensitive=False, help="For a person, for enrolling nodes, or for Prometheus."
        ),
    ] = Kind.user,
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose token it is. Default: yours.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="WORD", help="The start of the token's name.")
    ] = None,
    expires: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Its lifetime. Default: 1d for enrol, and no end for others."
        ),
    ] = None,
    uses: Annotated[int | None, typer.Option(min=1, help="How many nodes it may enrol.")] = None,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Make a token, and print it."""
    seconds = int(duration("--expires", expires).total_seconds()) if expires is not None else None
    asked = {"kind": kind, "owner": user, "label": label, "seconds": seconds, "uses": uses}
    made = ask(controller, local, "POST", "tokens", **asked)
    _hand_over(made, f"Made the token {made['name']}", as_json)


@tokens.command("revoke")
def revoke_token(
    name: Name, as_json: AsJson = False, local: Local = False, controller: ControllerUrl = None
) -> None:
    """Revoke a token, and end the console sessions that it opened."""
    print_records(ask(controller, local, "DELETE", "tokens", name), _TOKENS, as_json)


def audit(
    limit: Annotated[int, typer.Option(min=1, help="Show this many.")] = 50,
    user: Annotated[str, typer.Option(metavar="NAME", help="Only what this user did.")] = "",
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Show who changed what, newest first."""
    entries: list[dict[str, object]] = []
    with connect(controller, local) as client:
        asked: dict[str, object] = {"actor": user, "limit": min(limit, 1000)}
        while len(entries) < limit and (page := client.request("GET", "audit", params=asked)):
            entries += page
            asked["before"] = page[-1]["id"]
    print_records(entries[:limit], _AUDIT, as_json)
