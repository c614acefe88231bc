"""Every number of a trial's result, by the dotted name that `expect` knows it by."""

from collections.abc import Iterator, Mapping
from typing import Any

from hoplab.engine.analysis.summary import look_up
from hoplab.kinds.measurements import figures_of
from hoplab.kinds.measurements.base import Measurement
from hoplab.model.results.trial import MeasurementResult, Outcome

_OF_THE_TRIAL = {"mtu", "energy", "routing", "ledger", "cheats", "radio", "emulation"}


def figures_of_measurement(step: Measurement, result: MeasurementResult) -> dict[str, float | None]:
    """Those that its type declares come first, also where they are null. Settings are left out."""
    found = result.model_dump()
    declared = {figure: look_up(found, figure) for figure in figures_of(result).names()}
    rest = {key: value for key, value in found.items() if key not in step.key_names()}
    return declared | {name: value for name, value in _numbers(rest, "") if name not in declared}


def figures_of_trial(trial: Outcome) -> Iterator[tuple[str | None, str, float]]:
    """Each with the role whose node it is of, if any."""
    for role, node in trial.nodes.items():
        yield from ((role, *each) for each in _numbers(node.model_dump(), f"nodes.{role}."))
    whole = trial.model_dump(include=_OF_THE_TRIAL, exclude={"emulation": {"medium", "model"}})
    yield from ((None, *each) for each in _numbers(whole, ""))


def _numbers(data: Any, prefix: str) -> Iterator[tuple[str, float]]:
    if isinstance(data, Mapping):
        for key, inner in data.items():
            # A histogram's buckets are no figures.
            if not (key == "buckets" and isinstance(inner, list)):
                yield from _numbers(inner, f"{prefix}{key}.")
    elif isinstance(data, list):
        words = [_words(item) for item in data]
        is_named = all(words) and len(set(words)) == len(words)
        for place, (item, own) in enumerate(zip(data, words, strict=True)):
            name = own if is_named else ".".join(filter(None, [str(place), own]))
            yield from _numbers(item, f"{prefix}{name}.")
    elif isinstance(data, int | float):
        yield prefix[:-1], float(data)


def _words(item: Any) -> str:
    """What tells an item of a list from the others, such as a role and a direction."""
    values = item.values() if isinstance(item, Mapping) else ()
    return ".".join(dict.fromkeys(value for value in values if isinstance(value, str)))
