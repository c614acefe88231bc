from collections.abc import Iterator

from docs.generate.markdown import table
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.model.results.figures import Distribution, Figures, nested_figures


def _rows(model: type[Figures], prefix: str = "") -> Iterator[list[str]]:
    for name, field in model.declared().items():
        own = {path[1:]: unit for path, unit in model.units().items() if path[0] == name}
        meaning, shown = model.docstring_of(name) or "", f"{prefix}{name}"
        keys, inner = nested_figures(field.annotation)
        if inner and not issubclass(inner, Distribution) and not field.metadata:
            yield from _rows(inner, f"{shown}.{'KEY.' * len(keys)}")
        elif own:
            parts = ", ".join(path[-1] for path in own if path)
            shown += ".KEY" * len(keys) + f".{{{parts}}}" * bool(parts)
            yield [f"`{shown}`", next(iter(own.values())).symbol, meaning]


def page() -> Iterator[str]:
    yield "# Figure reference"
    yield (
        "These names go in `expect` and `until`, and appear in exports and in the view `figures`. "
        "A share runs from 0 to 1. [Results](../guides/results.md) explains the rest of a result."
    )
    for name, kind in MEASUREMENTS.items():
        yield f"## `{name}`"
        yield table(["Figure", "Unit", "Meaning"], _rows(kind.figures))
