"""Mistakes in an experiment file, and where they are."""

import difflib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from hoplab.errors import BadInput, printable

KeyPath = tuple[str | int, ...]
OF_THE_COMMAND = 0
"""The line of what `--set` gave."""


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    column: int
    path: str
    message: str

    def describe(self, filename: str) -> str:
        place = f"{self.path}: " if self.path else ""
        where = "--set" if self.line == OF_THE_COMMAND else f"{filename}:{self.line}:{self.column}"
        return f"{where}: {place}{self.message}"


class InvalidExperiment(BadInput):
    prefix = ""

    def __init__(self, problems: Iterable[Problem], filename: str = "experiment") -> None:
        self.problems = sorted(problems)
        super().__init__("\n".join(problem.describe(filename) for problem in self.problems))


def dotted(path: KeyPath) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{quoted(part)[1:-1]}" for part in path)
    return "".join(parts).removeprefix(".")


def quoted(text: object) -> str:
    """The user's text for a message: short, and unable to steer a terminal."""
    text = str(text)
    short = json.dumps(text if len(text) <= 60 else text[:57] + "...", ensure_ascii=False)
    return printable(short)


def closest(text: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(text[:60].casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggest(text: str, choices: Iterable[str], heading: str) -> str:
    """For example: Did you mean "count"? Keys here: count, size."""
    choices = list(choices)
    match = closest(text, choices)
    listed = ", ".join(choices[:24]) + (", ..." if len(choices) > 24 else "")
    return (f'Did you mean "{match}"? ' if match else "") + f"{heading}: {listed or 'none'}."


def describe(value: Any) -> str:
    """A sweep's value, as in `scp signature=rsa-1024`."""
    if isinstance(value, Mapping):
        rest = [f"{key}={describe(item)}" for key, item in value.items() if key != "type"]
        return " ".join([str(value["type"]), *rest] if "type" in value else rest)
    if isinstance(value, list):
        return f"[{', '.join(map(describe, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def describe_params(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}: {describe(value)}" for name, value in params.items())
