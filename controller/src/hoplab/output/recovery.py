"""A run's retries, swaps and resumptions, in the same words for a terminal and a page."""

from collections.abc import Iterator
from datetime import UTC, datetime

from hoplab.engine.schedule.reasons import listed
from hoplab.model.results.run import Resumption, Retry, RunResult, Swap
from hoplab.model.tables import TextTable


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _changes(swap: Swap) -> str:
    before, after = swap.before, swap.after
    if before.public_key != after.public_key:
        other = "another node called " * (before.name == after.name)
        return f"role {swap.role} went from {before.name} to {other}{after.name}"
    old, new = (node.hardware | node.versions for node in (before, after))
    changed = (key for key in old | new if old.get(key) != new.get(key))
    what = listed(f"{key} {new.get(key)} for {old.get(key)}" for key in changed)
    return f"{after.name} (role {swap.role}) came back with {what}"


def _resumed(each: Resumption) -> str:
    ended = f"{each.status}" + f" ({each.error})" * bool(each.error)
    return f"by {each.by}. It had ended as {ended}, with repeat {each.repeat}"


def _retry(each: Retry) -> list[str]:
    return [f"trial {each.trial} set aside", each.reason]


def table(run: RunResult) -> TextTable:
    """Without rows if nothing happened."""
    events: list[tuple[datetime, list[str]]] = [
        *((each.at, ["resumed", _resumed(each)]) for each in run.resumptions),
        *((each.at, _retry(each)) for each in run.retries),
        *((each.at, ["swap", _changes(each)]) for each in run.swaps),
    ]
    events.sort(key=lambda event: event[0])
    rows = [[f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S}", *words] for at, words in events]
    notes = ["No figure includes a trial that was set aside."] * bool(run.retries)
    titles = ["time (UTC)", "event", "why"]
    return TextTable("recovery", "Retries, swaps and resumptions", titles, 3, rows, notes=notes)


def sentences(run: RunResult) -> Iterator[str]:
    """For the methods paragraph."""
    if faults := sum(each.cause != "resume" for each in run.retries):
        yield (
            f"A trial was set aside and begun again {_times(faults)}, "
            "after a fault of a node or of the controller."
        )
    if run.resumptions:
        first, now = run.resumptions[0].repeat, run.experiment["repeat"]
        extended = f", and extended from {first} to {now} repetitions" * (now > first)
        yield f"The run was resumed {_times(len(run.resumptions))} after it had ended{extended}."
    if redone := len({each.trial for each in run.retries if each.cause == "resume"}):
        yield f"That set aside {redone} trial{'s' * (redone > 1)} that had not succeeded."
    if run.swaps:
        yield f"During the run, {listed(map(_changes, run.swaps), '; ')}."
