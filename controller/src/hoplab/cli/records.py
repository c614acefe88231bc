"""Verbs about the runs and nodes that a controller knows."""

from typing import Annotated

import typer

from hoplab.cli.shared import AsJson, ControllerUrl, Local, connect, print_json
from hoplab.errors import NotFound

Run = Annotated[str, typer.Argument(metavar="RUN", help='An id, the start of one, or "latest".')]


def runs(
    limit: Annotated[int | None, typer.Option(min=1, help="List only this many.")] = None,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """List runs, newest first."""
    from hoplab.output.terminal.lists import print_runs

    with connect(controller, local) as client:
        listed = client.runs(limit)
    (print_json if as_json else print_runs)(listed)


def show(
    run: Run = "latest",
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="Show this trial in detail.")
    ] = None,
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
        print_run(result, whole=trial is None)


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
