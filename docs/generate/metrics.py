from collections.abc import Iterator

from docs.generate.markdown import table
from hoplab.server.agents.metrics import FAMILIES


def page() -> Iterator[str]:
    yield "# Metric reference"
    yield "The controller [serves these](../guides/lab/watching.md#live-metrics) to Prometheus."
    yield "Each has the label `node`."
    yield table(
        ["Series", "Type", "Meaning"], ([f"`{s}`", k, text] for s, k, text in FAMILIES.values())
    )
