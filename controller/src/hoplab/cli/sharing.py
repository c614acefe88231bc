"""Verbs that reserve nodes, and take them out of service."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from hoplab.cli.shared import AsJson, ControllerUrl, Local, ask, group, print_records
from hoplab.cli.times import duration, moment
from hoplab.errors import BadInput, printable

nodes = group("Add, drain, resume or revoke nodes.")
reservations = group("Reserve nodes for a time.")

Nodes = Annotated[list[str], typer.Argument(metavar="NODE...")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Shown to others.")]
_COLUMNS = {"id": "Reservation", "owner": "For", "start": "From", "end": "Until"}
_COLUMNS |= {"nodes": "Nodes", "note": "Note"}


def _verb(action: str, done: str, summary: str) -> None:
    @nodes.command(action, help=summary)
    def change(
        names: Nodes, reason: Reason = "", local: Local = False, controller: ControllerUrl = None
    ) -> None:
        for name in names:
            ask(controller, local, "POST", "nodes", name, action, reason=reason)
            print(printable(f"{name} {done}"))


_verb("drain", "gets no new run", "Let nodes finish their runs, and start no new run on them.")
_verb("resume", "is back in service", "Put drained or quarantined nodes back in service.")
_verb("revoke", "is shut out", "Revoke nodes' keys permanently, and free their names.")


@reservations.command("add")
def reserve(
    names: Nodes,
    start: Annotated[
        str,
        typer.Option(
            "--from", metavar="WHEN", help='When it starts, as in 14:00 or "2031-05-17 14:00".'
        ),
    ] = "now",
    length: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="How long it lasts, as in 2h.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="When it ends, in place of --for.")
    ] = None,
    note: Reason = "",
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Reserve nodes for your runs. Times are local, unless they name a zone."""
    if (length is None) == (until is None):
        raise BadInput("give either --for or --until")
    begins = moment("--from", start, datetime.now(UTC))
    try:
        ends = (
            moment("--until", until, begins) if until else begins + duration("--for", length or "")
        )
    except OverflowError:
        raise BadInput("--from: that is too far off") from None
    when = {"start": begins.isoformat(), "end": ends.isoformat()}
    made = ask(controller, local, "POST", "reservations", nodes=names, note=note, **when)
    print_records(made, _COLUMNS, as_json)


@reservations.command("list")
def calendar(
    as_json: AsJson = False, local: Local = False, controller: ControllerUrl = None
) -> None:
    """List the reservations that are not over."""
    print_records(ask(controller, local, "GET", "reservations"), _COLUMNS, as_json)


@reservations.command("remove")
def give_up(
    reservation: Annotated[
        str, typer.Argument(metavar="ID", help="A reservation's id, or the start of it.")
    ],
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Cancel a reservation."""
    print(f"removed {ask(controller, local, 'DELETE', 'reservations', reservation)['id']}")
