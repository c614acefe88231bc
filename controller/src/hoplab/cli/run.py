"""`hoplab run`."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from uuid import UUID, uuid4

import typer

from hoplab.cli.experiments import read
from hoplab.cli.shared import AsJson, ControllerUrl, Local, connect, print_json
from hoplab.errors import HoplabError

if TYPE_CHECKING:
    from hoplab.client import Client

_OUTAGE_SECONDS = 120


def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    local: Local = False,
    as_json: AsJson = False,
    controller: ControllerUrl = None,
) -> None:
    """Run an experiment and show its result. Ctrl-C cancels it.

    Unless a controller is set, it runs on virtual nodes on this machine.
    """
    from hoplab.lab.lifeline import Needs
    from hoplab.report.progress import ProgressDisplay
    from hoplab.report.run import print_run

    source, experiment = read(file)
    local, run_id = local or not controller, uuid4()
    if local and any(point.protocol.settings for point in experiment.points):
        from hoplab.lab.medium import check_tun

        check_tun()
    needs = Needs(nodes=len(experiment.nodes), prometheus=True, run=str(run_id))
    try:
        with ProgressDisplay(experiment) as display:
            if local:
                display.say(f"starting PostgreSQL, Prometheus and {needs.nodes} virtual nodes")
            with connect(controller, local, needs) as client:
                try:
                    client.submit(run_id, source, file.name, virtual=local)
                    for progress in client.follow(run_id, 0 if local else _OUTAGE_SECONDS):
                        display.show(progress)
                except KeyboardInterrupt:
                    display.say("cancelling; press Ctrl-C again to leave at once")
                    _cancel(client, run_id)
                result = client.result(run_id)
    except KeyboardInterrupt:
        print("hoplab: interrupted", file=sys.stderr)
        raise typer.Exit(1) from None
    (print_json if as_json else print_run)(result)
    if result.status != "succeeded":
        if as_json:
            print(HoplabError(result.error or result.status).for_terminal(), file=sys.stderr)
        raise typer.Exit(1)


def _cancel(client: "Client", run_id: UUID) -> None:
    # The interrupted request may have left its connection half read.
    client.close()
    # The run may have just ended by itself.
    with contextlib.suppress(HoplabError):
        client.cancel(run_id)
    for _ in client.follow(run_id, patience=0):
        pass
