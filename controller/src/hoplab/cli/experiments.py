"""Verbs that need no server."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from hoplab.errors import BadInput


def validate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", readable=False)],
) -> None:
    """Check experiment files, and list every mistake."""
    from hoplab.spec.file import read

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
        nodes = f"{len(experiment.nodes)} node{'s' * (len(experiment.nodes) != 1)}"
        print(f"{file}: valid; {trials} on {nodes}")
    if not all_valid:
        raise typer.Exit(BadInput.exit_status)


def schema() -> None:
    """Print the JSON Schema of experiment files, for editors."""
    from hoplab.spec.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
