"""The figures of a benchmark of cryptography."""

from collections.abc import Iterator
from typing import Annotated

from hoplab.kinds.measurements.benchmark.operations import Operation, Ratio
from hoplab.model.results.base import Result
from hoplab.model.results.figures import MS, NUMBER, Distribution, Figures, InTable
from hoplab.model.tables import TextTable, number


class Scenario(Result):
    """The node's state during the benchmark."""

    power: str
    radios: str
    load: str


class CryptoFigures(Figures):
    sign_ms: Annotated[Distribution | None, MS, InTable("Sign", "median", headline=True)] = None
    """The time to sign with `signature`. With `schemes`, the times are in `operations`."""
    verify_ms: Annotated[Distribution | None, MS, InTable("Verify", "median", headline=True)] = None
    """The time to verify."""
    failures: Annotated[int | None, NUMBER] = None
    """Operations that failed."""
    operations: list[Operation] = []
    """One for each scheme and operation. `expect` names it as in `operations.md5.ms.median`."""
    ratios: list[Ratio] = []
    """One for each signature scheme."""
    scenario: Scenario | None = None
    schemes: list[str] = []
    """This and the next are the settings of those names."""
    node: str | None = None

    @property
    def has_columns(self) -> bool:
        return not (self.operations and self.schemes)

    def tables(self, name: str, title: str) -> Iterator[TextTable]:
        if self.operations and (state := self.scenario):
            titles = ["scheme", "operation", "min ms", "median ms", "mean ms", "p99 ms"]
            yield TextTable(
                f"{name}-operations",
                f"{title}: {state.load}, on {state.power}, radios {state.radios}",
                [*titles, "drift", "failed", "mJ"],
                2,
                [_cells(each) for each in self.operations],
                notes=[
                    "Drift is from the first third's median to the last's. Energy needs a meter."
                ],
            )
        if self.ratios:
            yield TextTable(
                f"{name}-ratios",
                f"{title}: ratios",
                ["scheme", "shortest", "inner", "outer"],
                2,
                [[r.scheme, r.against, number(r.inner), number(r.outer)] for r in self.ratios],
                notes=[
                    "Inner: verifying to signing. Outer: signing, to signing with the shortest key."
                ],
            )


def _cells(each: Operation) -> list[str]:
    times = map(number, (each.ms.min, each.ms.median, each.ms.mean, each.ms.p99))
    drift = "-" if each.drift is None else f"{each.drift:+.0%}"
    return [each.scheme, each.title, *times, drift, str(each.failures), number(each.energy_mj)]
