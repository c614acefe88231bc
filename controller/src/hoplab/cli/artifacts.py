"""Verbs for what nodes said and wrote."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hoplab.cli.bundles import bundle_of, is_file, open_input, verified
from hoplab.cli.shared import ControllerUrl, Local, connect

if TYPE_CHECKING:
    from hoplab.engine.analysis.artifacts import LogEntry

RunOrBundle = Annotated[str, typer.Argument(metavar="[RUN]", help="A run or a bundle.")]


def _in_bundle(file: str) -> Iterator["LogEntry"]:
    from hoplab.engine.analysis.artifacts import log_of

    contents = verified(open_input(Path(file)), file)
    for trial in sorted(contents.result.trials, key=lambda trial: trial.position):
        yield from log_of(trial, contents.batches(trial.index))


def logs(
    run: RunOrBundle = "latest",
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Print lines as they happen, until the run ends.")
    ] = False,
    trial: Annotated[int | None, typer.Option(metavar="N", help="Only this trial.")] = None,
    role: Annotated[str | None, typer.Option(metavar="NAME", help="Only this role.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON object a line.")] = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Show what the agents and programs of all nodes logged, in one stream."""
    with contextlib.ExitStack() as stack:
        if is_file(run):
            entries = _in_bundle(run)
        else:
            entries = stack.enter_context(connect(controller, local)).logs(run, follow=follow)
        for entry in entries:
            if trial in (None, entry.trial) and (role or entry.role).lower() == entry.role.lower():
                print(entry.model_dump_json() if as_json else entry.line, flush=follow)


def files(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FOLDER", readable=False, help="The folder to unpack into."
        ),
    ],
    run: RunOrBundle = "latest",
    inputs: Annotated[
        bool, typer.Option("--inputs", help="Unpack the experiment and its input files instead.")
    ] = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Unpack the files that a run's programs wrote, and its packet captures."""
    from hoplab.output.unpack import unpack, unpack_inputs

    contents = verified(bundle_of(run, controller, local), run)
    written = list((unpack_inputs if inputs else unpack)(contents, output))
    print("\n".join(map(str, written)) or "this run has no files")
