"""What `hoplab verify` found."""

from collections.abc import Iterator

from rich.console import RenderableType

from hoplab.bundle.verify import Verification
from hoplab.report.terminal import print_parts, table, text


def print_verification(found: Verification) -> None:
    print_parts(_render(found))


def _render(found: Verification) -> Iterator[RenderableType]:
    what = f"{found.name}, run {found.run}" if found.run else "This bundle"
    if found.verified:
        yield text(f"{what}: verified", "bold green")
        yield f"{found.batches:,} batches and {found.certificates:,} certificates are signed."
        yield f"The figures of {found.trials:,} trials follow from their {found.samples:,} samples."
    else:
        yield text(f"{what}: DOES NOT verify", "bold red")
        yield from (text(problem, "red") for problem in found.problems)
    if found.keys:
        grid = table("It rests on the key of", "for", "SHA-256 starts with")
        for key in found.keys:
            grid.add_row(text(key.owner), text(key.signs), key.fingerprint)
        yield from ("", grid, "")
        yield text("Anyone can make keys. Ask the lab whether these are its own.", "dim")
