"""A figure's name carries its unit."""

_UNITS = {"_ms": "ms", "_bps": "bit/s", "_mj": "mJ", "joules": "J", "loss": "share"}


def unit_of(figure: str) -> str:
    if figure.startswith("metrics."):
        # A user's own, whose name may mean anything.
        return ""
    return next((unit for mark, unit in _UNITS.items() if mark in figure), "")


def is_share(figure: str) -> bool:
    """It runs from 0 to 1."""
    is_own = figure.startswith("metrics.")
    return not is_own and figure.rpartition(".")[2] in ("loss", "late", "recovered", "fairness")


def readable(unit: str) -> tuple[str, float]:
    """The unit in which people read it, and the factor that leads there."""
    return {"bit/s": ("Mbit/s", 1e-6), "share": ("%", 100.0)}.get(unit, (unit, 1.0))
