"""The templates and the style that reports and the console share."""

import functools
from datetime import UTC, datetime
from pathlib import Path

import jinja2

_TEMPLATES = Path(__file__).with_name("templates")
STYLE = _TEMPLATES / "base.css"


def _moment(value: datetime | None) -> str:
    return value.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC") if value else ""


@functools.cache
def templates(*more: Path) -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*more, _TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters["moment"] = _moment
    return made
