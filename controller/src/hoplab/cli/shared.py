"""Options and output that several verbs have."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pydantic import BaseModel

    from hoplab.client import Client
    from hoplab.lab.lifeline import Needs

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Local = Annotated[
    bool, typer.Option("--local", help="Use the one-machine lab, even if a controller is set.")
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


@contextlib.contextmanager
def connect(
    controller: str | None, local: bool, needs: "Needs | None" = None
) -> Iterator["Client"]:
    from hoplab.client import Client

    with contextlib.ExitStack() as stack:
        token = os.environ.get("HOPLAB_TOKEN", "")
        if local or not controller:
            from hoplab.lab.lifeline import Needs, local_lab

            addresses = stack.enter_context(local_lab(needs or Needs())).addresses
            controller, token = addresses.controller, addresses.token
        yield stack.enter_context(contextlib.closing(Client(controller, token)))


def print_json(value: "BaseModel | Sequence[BaseModel]") -> None:
    if isinstance(value, Sequence):
        print(json.dumps([item.model_dump(mode="json") for item in value], indent=2))
    else:
        print(json.dumps(value.model_dump(mode="json"), indent=2))
