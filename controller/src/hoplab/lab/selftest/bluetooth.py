"""Pairing, and IP over Bluetooth, between each two nodes."""

from collections.abc import Iterator
from itertools import combinations

from hoplab.kinds.radios.bluetooth import Bluetooth
from hoplab.lab.selftest.fleet import Fleet, pings
from hoplab.model.results.selftest import Finding

_REMEDY = (
    "Move them closer. If they were paired before, remove that on both with `bluetoothctl remove`. "
    "`journalctl -u bluetooth` says more."
)


def check(fleet: Fleet) -> Iterator[Finding]:
    names = fleet.able(Bluetooth.ability)
    if len(names) == 1:
        detail = "no other node has Bluetooth"
        yield Finding(check="bluetooth", nodes=names, verdict="not tried", detail=detail)
    for pair in combinations(names, 2):
        what = f"pairing {' with '.join(pair)}"
        error = fleet.attempt(what, pair, radio=Bluetooth.name, measure=[pings(*pair)]).error
        yield Finding(
            check="bluetooth",
            nodes=list(pair),
            verdict="failed" if error else "passed",
            detail=error or "",
            remedy=_REMEDY if error else None,
        )
