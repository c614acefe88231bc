from collections.abc import Iterable, Sequence


def line(text: str | None) -> str:
    return " ".join((text or "").split())


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [
        titles,
        ["---"] * len(titles),
        *([line(c).replace("|", r"\|") for c in r] for r in rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)
