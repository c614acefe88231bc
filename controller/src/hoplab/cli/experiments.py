"""Verbs that need no server."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hoplab.errors import BadInput

if TYPE_CHECKING:
    from hoplab.spec.experiment import Experiment


def read(file: Path) -> tuple[str, dict[str, str], "Experiment"]:
    """The file's text, that of the profiles which it names, and what it means."""
    from hoplab.spec import limits
    from hoplab.spec.decode import decode
    from hoplab.spec.load import load

    named: dict[str, bytes] = {}

    def start_of(path: Path) -> bytes:
        with path.open("rb") as stream:
            return stream.read(limits.FILE_BYTES + 1)

    def beside(path: str) -> bytes:
        return named.setdefault(path, start_of(file.parent / path))

    try:
        data = start_of(file)
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    experiment = load(data, str(file), beside)
    return decode(data), {path: decode(content) for path, content in named.items()}, experiment


def validate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", readable=False)],
) -> None:
    """Check experiment files, and list every mistake."""
    all_valid = True
    for file in files:
        try:
            *_, experiment = read(file)
        except BadInput as error:
            print(error.for_terminal(), file=sys.stderr)
            all_valid = False
            continue
        trials = f"{experiment.trial_count} trial{'s' if experiment.trial_count > 1 else ''}"
        trials = f"up to {trials}" if experiment.until else trials
        print(f"{file}: valid; {trials} on {len(experiment.nodes)} nodes")
    if not all_valid:
        raise typer.Exit(BadInput.exit_status)


def schema() -> None:
    """Print the JSON Schema of experiment files, for editors."""
    from hoplab.spec.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
