"""Options and output that several verbs have."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hoplab.cli.help import CommandGroup
from hoplab.errors import BadInput

if TYPE_CHECKING:
    from hoplab.client import Client
    from hoplab.lab.connection import Needs

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Local = Annotated[
    bool, typer.Option("--local", help="Use the one-machine lab, even if a controller is set.")
]
Details = Annotated[
    bool, typer.Option("--details", help="Also show the proof's grid and each trial's tables.")
]
Detach = Annotated[
    bool, typer.Option("--detach", help="Queue the run, print its id, and leave it going.")
]
ControllerUrl = Annotated[
    str | None,
    typer.Option(
        "--controller",
        envvar="HOPLAB_CONTROLLER",
        metavar="URL",
        help="A real lab's controller. Its token goes in HOPLAB_TOKEN.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Overrides a key, as in repeat=3, measure.0.count=10 or size=[64,128].",
    ),
]
Tags = Annotated[
    list[str] | None, typer.Option("--tag", metavar="TAG", help="A tag to find the run by.")
]
Note = Annotated[str, typer.Option(metavar="TEXT", help="A note to keep with the run.")]
ExperimentFile = Annotated[Path, typer.Argument(metavar="FILE", readable=False)]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        envvar="HOPLAB_DATABASE_URL",
        metavar="URL",
        help="The PostgreSQL to use. Default: one that hoplab starts itself.",
    ),
]


class Priority(StrEnum):
    low = "low"
    normal = "normal"
    high = "high"


Urgency = Annotated[
    Priority,
    typer.Option(
        "--priority",
        case_sensitive=False,
        help="The run's priority in the queue. Only admins may use high.",
    ),
]


@contextlib.contextmanager
def connect(
    controller: str | None, local: bool, needs: "Needs | None" = None
) -> Iterator["Client"]:
    from hoplab.client import Client

    with contextlib.ExitStack() as stack:
        if local or not controller:
            from hoplab.lab import lingering
            from hoplab.lab.connection import Needs, local_lab

            needs = replace(needs or Needs(), linger=lingering.seconds())
            client = stack.enter_context(local_lab(needs)).client()
        else:
            client = Client(controller, os.environ.get("HOPLAB_TOKEN", ""))
        yield stack.enter_context(contextlib.closing(client))


def checked_tags(tags: list[str] | None) -> list[str]:
    from hoplab.model.tags import check_tag

    try:
        return [check_tag(tag) for tag in tags or []]
    except ValueError as error:
        raise BadInput(str(error)) from None


def group(summary: str) -> typer.Typer:
    return typer.Typer(cls=CommandGroup, help=summary, no_args_is_help=True, rich_markup_mode=None)


def ask(controller: str | None, local: bool, method: str, /, *path: str, **body: object) -> Any:
    from hoplab.client import segment

    with connect(controller, local) as client:
        return client.request(method, "/".join(map(segment, path)), json=body or None)


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value, by_alias=True), indent=2))


def print_records(found: Any, columns: Mapping[str, str], as_json: bool) -> None:
    """One record of the API or a list of them. `columns` has the titles, by key."""
    from hoplab.output.terminal.lists import print_table

    if as_json:
        print_json(found)
    else:
        print_table(found if isinstance(found, list) else [found], columns)
