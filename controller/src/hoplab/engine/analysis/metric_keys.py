"""Keys that a program printed in different trials, and that would give one metric."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hoplab.model.problems import quoted


class MetricKeys:
    def __init__(self) -> None:
        self._keys: dict[tuple[int | None, str], dict[int, set[str]]] = {}
        """By measurement and metric, and then by point."""

    def add(self, point: int, measurements: Sequence[Mapping[str, Any]]) -> None:
        for index, measurement in enumerate(measurements):
            for name, metric in (measurement.get("metrics") or {}).items():
                # An earlier agent does not say.
                if key := metric.get("printed_as"):
                    self._keys.setdefault((index, name), defaultdict(set))[point].add(key)

    def would_merge(self, point: int, measurement: int | None, figure: str) -> bool:
        section, _, rest = figure.partition(".")
        by_point = self._keys.get((measurement, rest.partition(".")[0]), {})
        return section == "metrics" and len(by_point.get(point, ())) > 1

    def warnings(self) -> Iterator[str]:
        for (index, name), by_point in self._keys.items():
            if len(keys := sorted(set().union(*by_point.values()))) > 1:
                yield (
                    f"measure[{index}]: in different trials, the keys {quoted(keys[0])} and "
                    f"{quoted(keys[1])} both became the metric {name}. It has no summary where "
                    "repetitions differ. Rename one"
                )
