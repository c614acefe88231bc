"""The parts of a result that span trials: intervals, expectations and comparisons."""

from typing import Any, Literal

from hoplab.model.results.base import Result


class Estimate(Result):
    """A mean over repetitions. Its 95% interval is null with fewer than two."""

    n: int
    mean: float | None
    low: float | None = None
    high: float | None = None


class FigureSummary(Estimate):
    params: dict[str, Any]
    measurement: int
    label: str
    """Tells the measurement from the others of the trial."""
    type: str
    figure: str
    baseline: dict[str, Any] | None
    """The baseline's `params`."""
    added: Estimate | None
    """This less the baseline's, paired by repetition."""


class ExpectationResult(Result):
    expectation: int
    """Its place in the `expect` list, from 0."""
    figure: str
    params: dict[str, Any]
    measurement: int | None
    value: float | None
    below: float | None
    above: float | None
    met: bool


class Comparison(Result):
    figure: str
    unit: str
    reference: float | None
    """The paper's figure, or the original run's mean."""
    value: float | None
    low: float | None
    high: float | None
    measured: bool = True
    """False if the run has none of the measurements behind the figure."""
    calibrated: bool = False
    """The reference was used to set the emulation, so agreeing with it proves nothing."""
    verdict: Literal["agrees", "misses", "moved"] | None
    """Null if there is nothing to test, or too few repetitions."""
    change: Estimate | None = None
    """Between runs: `value` less `reference`. It has moved if this interval excludes 0."""
    note: str | None = None


class Difference(Result):
    what: str
    reference: str | None
    value: str | None


class RunComparison(Result):
    comparison: list[Comparison]
    differences: list[Difference]
    """In nodes, hardware, versions and settings."""
