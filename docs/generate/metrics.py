from collections.abc import Iterator

from docs.generate.markdown import table
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.server.agents.metrics import FAMILIES

_NAMED_BY_RESULTS = {"metrics": ["NAME"], "changes": ["N"]}


def _figures(names: tuple[str, ...]) -> str:
    groups: dict[str, list[str]] = {}
    for name in names:
        head, _, last = name.rpartition(".")
        groups.setdefault(head or last, []).extend([last] * bool(head))
    return ", ".join(
        f"`{h}.{{{', '.join(rest)}}}`" if rest else f"`{h}`" for h, rest in groups.items()
    )


def page() -> Iterator[str]:
    yield "# Metric reference"
    yield "## Figures"
    yield (
        "These names go in `expect` and `until`, and are in exports and in the view `figures`. "
        "[Results](../results.md) says how each is measured."
    )
    rows = ([f"`{n}`", _figures(k.figures_in(_NAMED_BY_RESULTS))] for n, k in MEASUREMENTS.items())
    yield table(["Measurement", "Figures"], rows)
    yield "## Live metrics"
    yield "The controller [serves these](../watching.md#live-metrics) with the label `node`."
    yield table(
        ["Series", "Type", "Meaning"], ([f"`{s}`", k, text] for s, k, text in FAMILIES.values())
    )
