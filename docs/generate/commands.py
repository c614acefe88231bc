from collections.abc import Iterator
from typing import Any

import typer

from docs.generate.markdown import line, table
from hoplab.cli.app import app

_COMMON = ("--json", "--local", "--controller")


def _words(parameter: Any) -> str:
    name = ", ".join(parameter.opts) if parameter.param_type_name == "option" else ""
    kind = parameter.type_descriptor.annotation
    choices = "|".join(getattr(kind, "__members__", ()))
    value = "" if getattr(parameter, "is_flag", False) else parameter.metavar or choices
    return f"{name} {value}".strip() or parameter.name.upper()


def _commands(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    for verb, inner in getattr(command, "commands", {}).items():
        if hasattr(inner, "commands"):
            yield from _commands(inner, f"{name} {verb}")
        else:
            yield f"{name} {verb}", inner


def page() -> Iterator[str]:
    root = typer.main.get_command(app)
    commands = dict(_commands(root, "hoplab"))
    yield "# Command reference"
    statuses = str(root.epilog).splitlines()[-1]
    yield f"RUN is an id, its first four or more digits, or `latest`. {statuses}"
    common = [p for p in commands["hoplab run"].params if p.opts[0] in _COMMON]
    yield table(
        ["Option of many commands", "Meaning"], ([f"`{_words(p)}`", p.help] for p in common)
    )
    for name, command in commands.items():
        yield f"## {name}"
        arguments = [_words(p) for p in command.params if p.param_type_name == "argument"]
        shared = [f"[{p.opts[0]}]" for p in command.params if p.opts[0] in _COMMON]
        yield f"`{' '.join([name, *arguments, *shared])}`"
        yield line(command.help)
        yield f"Example: `{command.epilog.removeprefix('Example: ')}`"
        own = [p for p in command.params if p.opts[0] not in _COMMON]
        if own := [p for p in own if p.help or p.param_type_name == "option"]:
            yield table(["", "Meaning"], ([f"`{_words(p)}`", p.help] for p in own))
