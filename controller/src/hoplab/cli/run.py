"""`hoplab run`, `hoplab up`, `hoplab resume` and `hoplab follow`."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hoplab.cli.following import Submit, conduct, report, see_through, watch
from hoplab.cli.records import Run
from hoplab.cli.shared import (
    AsJson,
    ControllerUrl,
    Detach,
    Details,
    ExperimentFile,
    Local,
    Note,
    Priority,
    Settings,
    Tags,
    Urgency,
    checked_tags,
    connect,
)
from hoplab.errors import BadInput, HoplabError
from hoplab.model import limits

if TYPE_CHECKING:
    from hoplab.experiment.experiment import Experiment
    from hoplab.model.results.run import RunResult


def run(
    file: ExperimentFile,
    settings: Settings = None,
    tags: Tags = None,
    note: Note = "",
    logs: Annotated[
        bool, typer.Option("--logs", help="Print what the nodes log, as it happens.")
    ] = False,
    hold_on_failure: Annotated[
        bool,
        typer.Option("--hold-on-failure", help="Stop in a trial that fails, for `hoplab shell`."),
    ] = False,
    details: Details = False,
    detach: Detach = False,
    local: Local = False,
    priority: Urgency = Priority.normal,
    as_json: AsJson = False,
    controller: ControllerUrl = None,
) -> None:
    """Run an experiment and show its result.

    Unless a controller is set, it runs on virtual nodes on this machine. Ctrl-C cancels it.
    """
    more = {"priority": priority, "hold": "on_failure" if hold_on_failure else None}
    remote = None if local else controller
    with _read(file, settings, remote, tags=checked_tags(tags), note=note, **more) as (
        found,
        submit,
    ):
        conduct(found, submit, remote, as_json=as_json, detach=detach, details=details, logs=logs)


def up(
    file: ExperimentFile,
    settings: Settings = None,
    tags: Tags = None,
    note: Note = "",
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Set up and prove the first point of the sweep, and hold it until Ctrl-C.

    It prints what the nodes log. Work on the network from another terminal.
    """
    remote, more = None if local else controller, {"tags": checked_tags(tags), "note": note}
    with _read(file, settings, remote, hold="up", **more) as (experiment, submit):
        ended = see_through(experiment.first_point(), submit, remote, logs=True)
    if ended.error or ended.status != "cancelled":
        raise HoplabError(ended.error or f"the run ended as {ended.status}")
    kept = f" Its measurements: hoplab show {str(ended.id)[:8]}" * bool(ended.trials_finished)
    print(f"The network is down.{kept}")


@contextlib.contextmanager
def _read(
    file: Path, settings: list[str] | None, controller: str | None, **options: Any
) -> Iterator[tuple["Experiment", Submit]]:
    from hoplab.lab.connection import head_start

    with contextlib.nullcontext() if controller else head_start():
        from hoplab.experiment.file import read

        source, files, experiment = read(file, settings or ())
        options |= {"virtual": not controller, "files": files, "attachments": experiment.files}
        yield experiment, lambda client, run: client.submit(run, source, file.name, **options)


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
