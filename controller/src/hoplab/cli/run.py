"""`hoplab run`, `hoplab resume` and `hoplab follow`."""

import contextlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from hoplab.cli.following import conduct, report, see_through, watch
from hoplab.cli.records import Run
from hoplab.cli.shared import (
    AsJson,
    ControllerUrl,
    Detach,
    ExperimentFile,
    Local,
    Priority,
    Settings,
    Urgency,
    connect,
)
from hoplab.errors import BadInput
from hoplab.model import limits

if TYPE_CHECKING:
    from hoplab.model.results.run import RunResult


def run(
    file: ExperimentFile,
    settings: Settings = None,
    detach: Detach = False,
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
            detach=detach,
        )


def resume(
    run: Run,
    repeat: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=limits.TRIALS, help="Extend the run to this many repetitions."
        ),
    ] = None,
    detach: Detach = False,
    local: Local = False,
    as_json: AsJson = False,
    controller: ControllerUrl = None,
) -> None:
    """Do the trials of an ended run that are missing, failed or invalid, and show its result.

    The trials that succeeded stay as they are. Ctrl-C cancels the run again.
    """
    from hoplab.experiment.experiment import Experiment

    with connect(controller, local) as first:
        ended = first.result(run)
        conduct(
            Experiment.stored(ended.experiment),
            lambda client, run_id: client.resume(run_id, repeat=repeat),
            None if local else controller,
            as_json=as_json,
            detach=detach,
            run_id=ended.id,
        )


def follow(
    run: Run = "latest",
    local: Local = False,
    as_json: AsJson = False,
    controller: ControllerUrl = None,
) -> None:
    """Follow a run to its end, and show its result. Ctrl-C leaves the run going."""
    with connect(controller, local) as client:
        result = watch(client, run)
    report(result, as_json=as_json)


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
