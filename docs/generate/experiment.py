from collections.abc import Iterator
from typing import Any, get_args

from pydantic.fields import FieldInfo

from docs.generate.markdown import line, table
from hoplab.experiment.load import KEYS
from hoplab.experiment.pairs import Pairs
from hoplab.experiment.schema import ExperimentFile
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.kinds.measurements.base import Flow
from hoplab.kinds.protocols import PROTOCOLS
from hoplab.model.problems import describe
from hoplab.model.section import Section

_TYPED: dict[type[Section], str] = {
    kind: name for kinds in (MEASUREMENTS, PROTOCOLS) for name, kind in kinds.items()
}


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in get_args(annotation):
        yield from _parts(inner)


def _sections(field: FieldInfo) -> list[type[Section]]:
    found = (p for p in _parts(field.annotation) if isinstance(p, type) and issubclass(p, Section))
    return [section for section in dict.fromkeys(found) if section not in _TYPED]


def _range(field: FieldInfo) -> str:
    marks = [*field.metadata, *_parts(field.annotation)]
    marks += [inner for mark in marks if isinstance(mark, FieldInfo) for inner in mark.metadata]
    for mark in marks:
        if getattr(check := getattr(mark, "func", None), "__name__", "") in ("check", "choose"):
            return check.__doc__ or ""
    low, high = (next((getattr(m, b) for m in marks if hasattr(m, b)), None) for b in ("ge", "le"))
    return (
        f"{low:,} to {high:,}"
        if isinstance(low, int) and isinstance(high, int) and high < 2**32
        else ""
    )


def _keys(model: type[Section], names: list[str]) -> str:
    def row(name: str) -> list[str]:
        field = model.model_fields[name]
        default = (
            "required" if field.is_required() else field.get_default(call_default_factory=True)
        )
        links = [f"[{each.__name__}](#{each.__name__.lower()})" for each in _sections(field)]
        meaning = " ".join([model.docstring_of(name) or "", *links])
        shown = "" if default in (None, [], {}) else describe(default)
        return [f"`{field.alias or name}`", shown, _range(field), meaning]

    return table(["Key", "Default", "Values", "Meaning"], map(row, names))


def _section(title: str, model: type[Section]) -> Iterator[str]:
    yield from filter(None, [f"### {title}", line(model.__doc__)])
    if names := [name for name in model.model_fields if name != "type" or model not in _TYPED]:
        yield _keys(model, names)


def page() -> Iterator[str]:
    yield "# Experiment reference"
    yield "[Experiment files](../guides/experiments.md) explains sweeps, units and limits."
    yield _keys(ExperimentFile, KEYS)
    yield "## Measurements"
    flows = ", ".join(f"`{name}`" for name, kind in MEASUREMENTS.items() if issubclass(kind, Flow))
    yield f"Each has `type`. In {flows}, [`pairs`](#pairs) may stand for `from` and `to`."
    for name, kind in MEASUREMENTS.items():
        yield from _section(f"`{name}`", kind)
    yield "## Protocols"
    for name, protocol in PROTOCOLS.items():
        yield from _section(f"`{name}`", protocol)
    yield "## Parts"
    models: list[type[Section]] = [ExperimentFile, *_TYPED, Pairs]
    for model in models:
        inner = (each for field in model.model_fields.values() for each in _sections(field))
        models += [each for each in dict.fromkeys(inner) if each not in models]
    for model in sorted(models[1 + len(_TYPED) :], key=lambda model: model.__name__):
        yield from _section(model.__name__, model)
