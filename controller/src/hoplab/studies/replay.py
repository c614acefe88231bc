"""Published studies: an experiment, the paper's figures, and the comparison of the two."""

import functools
import io
import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import takewhile
from statistics import fmean
from typing import Any, Literal

from ruamel.yaml import YAML

from hoplab.engine.analysis.intervals import estimate
from hoplab.engine.analysis.summary import RunFigures, Series, paired
from hoplab.experiment.expect import Selector, matches
from hoplab.model.results.run import RunResult
from hoplab.model.results.summary import Comparison
from hoplab.model.section import Section
from hoplab.studies.changed import MARK

TOLERANCE = 0.10
Form = Literal["short", "usual", "full"]
_CHANGED = "The experiment was changed with --set, so this does not test the paper's figure."
_FOLDER = files("hoplab.studies") / "experiments"


class Other(Section):
    """Another pick of the same figure. What is left out is the first pick's."""

    where: dict[str, Any] | None = None
    measure: Any = None


class Crossover(Other):
    along: str
    """The figure is the least value of this from which the first pick stays below the other."""


class Published(Selector):
    title: str
    reference: float
    unit: str = "ms"
    scale: float = 1
    """Turns the result's unit into the paper's."""
    minus: dict[str, Any] | None = None
    """The figure is a difference from the point that this picks."""
    over: Other | None = None
    """The figure is a ratio to this."""
    crossover: Crossover | None = None
    calibrated: bool = False
    counted: bool = False
    """It is tested also on nodes that emulate no device."""
    tolerance: float = TOLERANCE
    test: Literal["within", "below", "sign", "none"] = "within"
    note: str | None = None
    why_missed: str | None = None
    """Stands in for the note if the figure misses."""

    def picking(self, other: Other) -> "Published":
        return self.model_copy(
            update=other.model_dump(exclude_none=True, include={"where", "measure"})
        )

    def agrees(self, value: float) -> bool:
        if self.test == "within":
            return abs(value - self.reference) <= self.tolerance * self.reference
        return value < self.reference if self.test == "below" else value * self.reference > 0


class Changes(Section):
    repeat: int
    measure: dict[str, dict[str, Any]]
    """By type: keys to set."""
    without: list[Any] = []
    """Measurements to leave out."""


class Study(Section):
    paper: str
    notes: list[str]
    forms: dict[Form, Changes]
    figures: list[Published]


def names() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in (_FOLDER / "papers").iterdir())


@functools.cache
def shipped() -> dict[str, str]:
    """Each shipped experiment, without the line for editors."""
    found = (file for file in _FOLDER.iterdir() if file.name.endswith(".yaml"))
    texts = {file.name.removesuffix(".yaml"): file.read_text(encoding="utf-8") for file in found}
    return {
        name: re.sub(r"\A# yaml-language-server.*\n", "", text)
        for name, text in sorted(texts.items())
    }


def shipped_file(path: str) -> bytes | None:
    """A program or a map that a shipped experiment names."""
    files = {file.name: file for file in _FOLDER.iterdir() if file.name.endswith(".netjson")}
    files |= {f"programs/{file.name}": file for file in (_FOLDER / "programs").iterdir()}
    return files[path].read_bytes() if path in files and files[path].is_file() else None


def study(name: str) -> Study:
    text = (_FOLDER / "papers" / f"{name}.yaml").read_text(encoding="utf-8")
    return Study.model_validate(YAML(typ="safe").load(text))


def source(name: str, form: Form, *, native: bool) -> str:
    """The experiment file. With `native`, nodes run at their own speed."""
    yaml, written = YAML(), io.StringIO()
    experiment = yaml.load((_FOLDER / f"{name}.yaml").read_text(encoding="utf-8"))
    if changes := study(name).forms.get(form):
        experiment["repeat"] = changes.repeat
        experiment["measure"] = [
            {**step, **changes.measure.get(step["type"], {})}
            for step in experiment["measure"]
            if not any(matches(pattern, step) for pattern in changes.without)
        ]
    if native:
        experiment["nodes"] = list(experiment["nodes"])
    yaml.dump(experiment, written)
    return written.getvalue()


def _crossover(figures: RunFigures, published: Published, crossover: Crossover) -> list[float]:
    """One value, from the means, or none if the two do not cross."""

    def curve(selector: Selector) -> dict[float, float]:
        pairs = (
            [figures.series(*at, name) for name in (crossover.along, selector.figure)]
            for at in figures.picked(selector)
        )
        return {fmean(x.values()): fmean(y.values()) for x, y in pairs if x and y}

    mine, theirs = curve(published), curve(published.picking(crossover))
    # A single value stands for a level line.
    if len(mine) == 1:
        mine = dict.fromkeys(theirs, *mine.values())
    shared = sorted(mine.keys() & theirs.keys(), reverse=True)
    return list(takewhile(lambda along: mine[along] < theirs[along], shared))[-1:]


def compare_with_paper(name: str, run: RunResult) -> Iterator[Comparison]:
    figures = RunFigures.of(run)
    # Nodes at their own speed were fitted to nothing, and predict nothing.
    slowed = bool(figures.experiment.devices)
    changed = run.name.endswith(MARK)

    def series(selector: Selector) -> Series:
        picked = next(figures.picked(selector), None)
        return figures.series(*picked, selector.figure) if picked else {}

    for published in study(name).figures:
        values = list(series(published).values())
        if published.minus:
            other = published.model_copy(update={"where": published.minus})
            values = paired(series(published), series(other))
        if published.over:
            mine, theirs = series(published), series(published.picking(published.over))
            values = [value / theirs[n] for n, value in mine.items() if theirs.get(n)]
        if published.crossover:
            values = _crossover(figures, published, published.crossover)
        scaled = [value * published.scale for value in values]
        found = estimate(scaled) if published.minus else figures.level(scaled)
        tested = (slowed or published.counted) and published.test != "none" and not changed
        agrees = published.agrees(found.mean) if tested and found.mean is not None else None
        if published.crossover and not values and series(published):
            agrees = False if tested else None
        note = (published.why_missed if agrees is False else None) or published.note
        yield Comparison(
            figure=published.title,
            unit=published.unit,
            reference=published.reference,
            value=found.mean,
            low=found.low,
            high=found.high,
            measured=bool(series(published)),
            calibrated=published.calibrated and slowed and not changed,
            verdict=None if agrees is None else "agrees" if agrees else "misses",
            note=_CHANGED if changed else note,
        )
