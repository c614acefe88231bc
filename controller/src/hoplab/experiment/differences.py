"""What differs between experiments, in the keys that their files and `--set` use."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hoplab.experiment import tree
from hoplab.model.problems import InvalidExperiment, describe
from hoplab.model.section import fold

Settings = Mapping[str, str]
_LONGEST_VALUE = 60


@functools.lru_cache(maxsize=2000)
def written_settings(source: str) -> Settings:
    """By dotted key. Empty for a text that this release cannot read."""
    try:
        keys = tree.parse(source)[0].plain()
    except InvalidExperiment:
        return {}
    return {key: value for key, value in _flat("", keys) if key not in ("name", "description")}


def _flat(path: str, value: Any) -> Iterator[tuple[str, str]]:
    # A sweep's values are one setting, however they nest.
    is_whole = path.startswith("sweep.")
    if isinstance(value, dict) and not is_whole:
        for key, inner in value.items():
            # `routing: ospf` means `routing: {type: ospf}`.
            own = path if fold(key) == "type" else f"{path}.{fold(key)}".removeprefix(".")
            yield from _flat(own, inner)
    elif isinstance(value, list) and not is_whole and any(isinstance(v, dict) for v in value):
        for place, inner in enumerate(value):
            yield from _flat(f"{path}.{place}", inner)
    else:
        yield path.removeprefix("sweep."), describe(value)


def differences(each: Sequence[Settings]) -> list[dict[str, str | None]]:
    """For each: its values of the keys that are not the same in all."""
    keys = dict.fromkeys(key for settings in each for key in settings)
    differing = [key for key in keys if len({settings.get(key) for settings in each}) > 1]
    return [{key: settings.get(key) for key in differing} for settings in each]


def in_words(differs: Mapping[str, str | None], most: int = 4) -> str:
    """Leaves out what a run does not have."""
    given = [(key, value) for key, value in differs.items() if value is not None]
    if len(given) > most:
        # The keys within one section must not crowd out another section.
        given.sort(key=lambda setting: setting[0].count("."))
    words = [
        f"{key}={value if len(value) <= _LONGEST_VALUE else value[: _LONGEST_VALUE - 1] + '…'}"
        for key, value in given[:most]
    ]
    return ", ".join(words) + f" and {len(given) - most} more" * (len(given) > most)
