"""`hoplab run`."""

import contextlib
import json
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

import typer

from hoplab.cli.shared import (
    AsJson,
    ControllerUrl,
    ExperimentFile,
    Local,
    Priority,
    Settings,
    Urgency,
    connect,
    print_json,
)
from hoplab.errors import BadInput, HoplabError

if TYPE_CHECKING:
    from hoplab.client import Client
    from hoplab.experiment.experiment import Experiment
    from hoplab.model.results.run import RunResult

_OUTAGE_SECONDS = 120


def run(
    file: ExperimentFile,
    settings: Settings = None,
    local: Local = False,
    priority: Urgency = Priority.normal,
    as_json: AsJson = False,
    controller: ControllerUrl = None,
) -> None:
    """Run an experiment and show its result. Ctrl-C cancels it.

    Unless a controller is set, it runs on virtual nodes on this machine.
    """
    from hoplab.lab.connection import head_start

    local = local or not controller
    with head_start() if local else contextlib.nullcontext():
        from hoplab.experiment.file import read

        source, files, experiment = read(file, settings or ())
        conduct(
            experiment,
            lambda client, run: client.submit(
                run,
                source,
                file.name,
                virtual=local,
                files=files,
                attachments=experiment.files,
                priority=priority,
            ),
            None if local else controller,
            as_json=as_json,
        )


def conduct(
    experiment: "Experiment",
    submit: Callable[["Client", UUID], object],
    controller: str | None,
    *,
    as_json: bool,
) -> None:
    """Starts a run, follows it and shows its result. Without a controller, on this machine."""
    from hoplab.output.terminal.run import print_run

    result = see_through(experiment, submit, controller)
    (print_json if as_json else print_run)(result)
    missed = sum(not expectation.met for expectation in result.expectations)
    if result.status != "succeeded" or missed:
        why = result.error or result.status
        if result.status == "succeeded":
            why = f"{missed} of {len(result.expectations)} expectations were missed"
        if as_json:
            print(HoplabError(why).for_terminal(), file=sys.stderr)
        raise typer.Exit(1)


def run_made_up(written: Mapping[str, object], controller: str | None) -> "RunResult":
    """Runs an experiment that a verb has made from its options."""
    from hoplab.experiment.load import load
    from hoplab.model.problems import InvalidExperiment

    source = json.dumps(written, ensure_ascii=False)
    try:
        experiment = load(source)
    except InvalidExperiment as invalid:
        raise BadInput(invalid.problems[0].message) from None
    return see_through(
        experiment,
        lambda client, run: client.submit(run, source, "experiment", virtual=not controller),
        controller,
    )


def see_through(
    experiment: "Experiment", submit: Callable[["Client", UUID], object], controller: str | None
) -> "RunResult":
    from hoplab.lab.connection import Needs, check_fit
    from hoplab.output.terminal.progress import ProgressDisplay

    local, run_id = not controller, uuid4()
    if local:
        check_fit(experiment)
    needs = Needs(nodes=len(experiment.nodes), prometheus=True, run=str(run_id))
    try:
        with ProgressDisplay(experiment) as display:
            if local:
                display.say(f"starting PostgreSQL, Prometheus and {needs.nodes} virtual nodes")
            with connect(controller, local, needs) as client:
                try:
                    submit(client, run_id)
                    display.tell(client.links(run_id))
                    for progress in client.follow(run_id, 0 if local else _OUTAGE_SECONDS):
                        display.show(progress)
                except KeyboardInterrupt:
                    display.say("cancelling; press Ctrl-C again to leave at once")
                    _cancel(client, run_id)
                return client.result(run_id)
    except KeyboardInterrupt:
        print("hoplab: interrupted", file=sys.stderr)
        raise typer.Exit(1) from None


def _cancel(client: "Client", run_id: UUID) -> None:
    # The interrupted request may have left its connection half read.
    client.close()
    # The run may have just ended by itself.
    with contextlib.suppress(HoplabError):
        client.cancel(run_id)
    for _ in client.follow(run_id, patience=0):
        pass
