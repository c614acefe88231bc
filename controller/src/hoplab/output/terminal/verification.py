"""What `hoplab verify` found."""

import textwrap
from collections.abc import Iterator
from itertools import chain
from typing import Any

from rich.console import RenderableType

from hoplab.model.results.versions import ANALYSIS
from hoplab.model.tables import number
from hoplab.output.bundle.verify import Verification
from hoplab.output.terminal.console import print_parts, table, text

_MOST_ROWS, _WIDEST = 60, 20


def print_verification(found: Verification) -> None:
    print_parts(_render(found))


def _render(found: Verification) -> Iterator[RenderableType]:
    what = f"{found.name}, run {found.run}" if found.run else "This bundle"
    if found.verified:
        yield text(f"{what}: verified", "bold green")
    else:
        yield text(f"{what}: DOES NOT verify", "bold red")
    if found.authentic:
        signed = f"{found.batches:,} batches and {found.certificates:,} certificates are signed"
        yield f"Authentic: {signed}."
    if found.recomputed:
        trials, samples = f"{found.trials:,} trials", f"{found.samples:,} samples"
        yield f"Recomputed: the figures of {trials} follow from their {samples}."
    yield from (text(problem, "red") for problem in found.problems)
    if found.verified and found.corrections:
        yield from _corrections(found)
    if found.keys:
        grid = table("It rests on the key of", "for", "SHA-256 starts with")
        for key in found.keys:
            grid.add_row(text(key.owner), text(key.signs), key.fingerprint)
        yield from ("", grid, "")
        yield text("Anyone can make keys. Ask the lab whether these are its own.", "dim")


def _corrections(found: Verification) -> Iterator[RenderableType]:
    yield text(
        f"Not recomputed as stated: it has analysis {found.analysis}, and today's, {ANALYSIS}, "
        f"would correct {len(found.corrections):,} of its figures. All others follow from the "
        "samples.",
        "yellow",
    )
    reasons = list(dict.fromkeys(each.why for each in found.corrections))
    grid = table("figure", "stated", "corrected", "why")
    for each in found.corrections[:_MOST_ROWS]:
        why = f"[{reasons.index(each.why) + 1}]"
        grid.add_row(*map(text, (each.figure, _cell(each.stated), _cell(each.corrected), why)))
    yield from ("", grid, "")
    yield from (text(f"[{place}] {why}", "dim") for place, why in enumerate(reasons, 1))
    warned = (each.corrected for each in found.corrections if each.figure.endswith(".warnings"))
    for warning in list(dict.fromkeys(chain.from_iterable(warned)))[:_MOST_ROWS]:
        yield text(f"Today's warning: {warning}", "yellow")
    if len(found.corrections) > _MOST_ROWS:
        yield "The rest are in --json."


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return f"{len(value)} in all"
    if value is None or isinstance(value, float):
        return number(value)
    return textwrap.shorten(str(value), _WIDEST, placeholder="…")
