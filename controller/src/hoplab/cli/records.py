"""Verbs about the runs and nodes that a controller knows."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from hoplab.cli import times
from hoplab.cli.shared import (
    AsJson,
    ControllerUrl,
    Details,
    Local,
    checked_tags,
    connect,
    print_json,
)
from hoplab.errors import BadInput, NotFound, printable

Run = Annotated[str, typer.Argument(metavar="RUN", help='An id, the start of one, or "latest".')]


class Status(StrEnum):
    queued = "queued"
    running = "running"
    succeeded = "succeeded"
    failed = "failed"
    invalid = "invalid"
    cancelled = "cancelled"


def runs(
    name: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only runs of this name.")
    ] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TAG", help="Only runs with this tag.")
    ] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Only this user's.")] = None,
    status: Annotated[
        Status | None, typer.Option(case_sensitive=False, help="Only runs with this status.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Only from this date or time on. 3d is three days ago."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Only up to this date or time.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=VALUE", help="Only runs with a trial at this sweep value."),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="List only this many.")] = None,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """List runs, newest first, with what differs between runs of one name."""
    from hoplab.output.terminal.lists import print_runs

    if wrong := [each for each in where or [] if "=" not in each]:
        raise BadInput(f"--where: write it as size=64, not {printable(wrong[0])}")
    filters: dict[str, Any] = {
        "name": name,
        "tags": checked_tags(tags),
        "user": user,
        "status": status,
        "since": since and times.past("--since", since),
        "before": until and times.past("--until", until, whole_day=True),
        "where": dict(each.split("=", 1) for each in where or []),
    }
    with connect(controller, local) as client:
        listed = client.runs(limit, **filters)
    if as_json:
        print_json(listed)
    elif any(filters.values()) and not listed:
        print("No run matches.")
    else:
        print_runs(listed)


def tag(
    run: Run,
    tags: Annotated[list[str], typer.Argument(metavar="TAG...")],
    remove: Annotated[bool, typer.Option("--remove", help="Take these tags away.")] = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Give a run tags, or take them away."""
    added, removed = ([], checked_tags(tags)) if remove else (checked_tags(tags), [])
    with connect(controller, local) as client:
        found = client.annotate(run, add_tags=added, remove_tags=removed)
    print(printable(f"run {str(found.id)[:8]} has the tags: {', '.join(found.tags) or 'none'}"))


def note(
    run: Run,
    text: Annotated[str, typer.Argument(metavar="TEXT", help='"" removes the note.')],
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Write a run's note, in place of the one that it has."""
    with connect(controller, local) as client:
        found = client.annotate(run, note=text)
    print(f"run {str(found.id)[:8]} has {'this' if found.note else 'no'} note")


def show(
    run: Run = "latest",
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="Show this trial in detail.")
    ] = None,
    details: Details = False,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Show a run's proof and results."""
    from hoplab.output.terminal.run import print_run

    with connect(controller, local) as client:
        result = client.result(run)
    if trial is not None:
        result.trials = [each for each in result.trials if each.index == trial]
        if not result.trials:
            raise NotFound(f"this run has no trial {trial}. `hoplab show` lists those that ran.")
    if as_json:
        print_json(result)
    else:
        print_run(result, whole=trial is None, details=details or trial is not None)


def nodes(as_json: AsJson = False, local: Local = False, controller: ControllerUrl = None) -> None:
    """List enrolled nodes."""
    from hoplab.output.terminal.lists import print_nodes

    with connect(controller, local) as client:
        listed = client.nodes()
    (print_json if as_json else print_nodes)(listed)


def cancel(
    run: Run, as_json: AsJson = False, local: Local = False, controller: ControllerUrl = None
) -> None:
    """Stop a queued or running run. Finished trials are kept."""
    with connect(controller, local) as client:
        *_, ended = client.follow(client.cancel(run).id)
    if as_json:
        print_json(ended)
    else:
        print(f"run {ended.id} {ended.status}")
