"""Verbs for writing an experiment."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from hoplab.cli.shared import (
    AsJson,
    ControllerUrl,
    ExperimentFile,
    Local,
    Settings,
    connect,
    print_json,
)
from hoplab.errors import BadInput, printable

_EXAMPLES = Path(__file__).parents[1] / "studies" / "experiments"


def init(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="The file to write. Default: the example's name."),
    ] = None,
    example: Annotated[
        str, typer.Option(metavar="NAME", help="Write this example and its programs instead.")
    ] = "first",
) -> None:
    """Write a commented experiment to start from."""
    from hoplab.experiment.file import read
    from hoplab.model.problems import quoted, suggest
    from hoplab.model.section import fold

    examples = {path.stem: path for path in sorted(_EXAMPLES.glob("*.yaml"))}
    if not (original := examples.get(fold(example))):
        raise BadInput(f"no example {quoted(example)}. {suggest(example, examples, 'Examples')}")
    source, named, experiment = read(original)
    file, texts = file or Path(original.name), {name: text.encode() for name, text in named.items()}
    beside = {file.parent / name: content for name, content in (texts | experiment.files).items()}
    wanted = {file: source.encode()} | beside
    try:
        for path, content in wanted.items():
            if path.exists() and path.read_bytes() != content:
                raise BadInput(f"{path} is there already. Give another name or folder")
        for path, content in wanted.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise BadInput(f"cannot write {error.filename}: {error.strerror}") from None
    print(f"wrote {', '.join(map(str, wanted))}. Next: hoplab run {shlex.quote(str(file))}")


def plan(
    file: ExperimentFile,
    settings: Settings = None,
    local: Local = False,
    as_json: AsJson = False,
    controller: ControllerUrl = None,
) -> None:
    """Show an experiment's trials, nodes, rules and duration, without running it."""
    from hoplab.engine.schedule.preview import Preview, preview
    from hoplab.experiment.file import read
    from hoplab.output.terminal.preview import print_preview

    source, files, experiment = read(file, settings or ())
    if local or not controller:
        found = preview(experiment, None)
    else:
        from hoplab.client import experiment_body

        with connect(controller, local) as client:
            body = experiment_body(source, file.name, files, experiment.files)
            found = Preview.model_validate(client.request("POST", "plan", json=body))
    (print_json if as_json else print_preview)(found)
    if found.obstacle:
        raise typer.Exit(BadInput.exit_status)


def validate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", readable=False)],
    settings: Settings = None,
) -> None:
    """Check experiment files, and list every mistake."""
    from hoplab.experiment.file import read
    from hoplab.model.topology import map_notes

    all_valid = True
    for file in files:
        try:
            *_, experiment = read(file, settings or ())
        except BadInput as error:
            print(error.for_terminal(), file=sys.stderr)
            all_valid = False
            continue
        trials = f"{experiment.trial_count} trial{'s' if experiment.trial_count > 1 else ''}"
        trials = f"up to {trials}" if experiment.until else trials
        nodes = f"{len(experiment.nodes)} node{'s' * (len(experiment.nodes) != 1)}"
        print(f"{file}: valid; {trials} on {nodes}")
        for note in map_notes(point.topology.model_dump() for point in experiment.points):
            print(printable(f"{file}: {note}"))
    if not all_valid:
        raise typer.Exit(BadInput.exit_status)


def schema() -> None:
    """Print the JSON Schema of experiment files, for editors."""
    from hoplab.experiment.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
