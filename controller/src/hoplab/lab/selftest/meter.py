"""Whether a node's meter rises when all its cores are busy."""

import math
from collections.abc import Iterator

from hoplab.lab.selftest.fleet import Fleet
from hoplab.model.results.selftest import Finding, Verdict
from hoplab.model.results.usage import Metered
from hoplab.model.wire.abilities import METER

_READINGS, _LEAST_SECONDS = 6, 2
# Even a Pi Zero draws several times this more under load.
_LEAST_RISE_WATTS = 0.1
# What the largest Raspberry Pi's supply can give.
_MOST_WATTS_OF_A_PI = 27
_REMEDY = "Check that the meter feeds this node, and that its agent's --meter names the right one."


def check(fleet: Fleet) -> Iterator[Finding]:
    for name in fleet.able(METER):
        verdict, detail, remedy = _try(fleet, name)
        yield Finding(check=METER, nodes=[name], verdict=verdict, detail=detail, remedy=remedy)


def _under_load(fleet: Fleet, name: str, count: int) -> Metered | str:
    # Slow, and it takes no time to make a key.
    load = {"type": "crypto", "node": name, "signature": "slh-dsa-sha2-128f", "keygen": False}
    measure = [load | {"load": True, "count": count}]
    attempt = fleet.attempt(f"the meter of {name}", [name], measure=measure)
    if attempt.error:
        return attempt.error
    energy = attempt.trials[0].nodes[name].energy
    return energy.meter or energy.reason or "the meter was not read"


def _try(fleet: Fleet, name: str) -> tuple[Verdict, str, str | None]:
    # A short run tells how many signatures keep this node busy for long enough.
    found = _under_load(fleet, name, count := 3)
    if isinstance(found, Metered):
        seconds = max(_LEAST_SECONDS, _READINGS * found.interval_seconds)
        found = _under_load(fleet, name, math.ceil(count * seconds / found.seconds))
    if isinstance(found, str):
        return "failed", found, _REMEDY
    watts = found.gross_joules / found.seconds
    detail = f"{found.idle_watts:.2f} W idle, and {watts:.2f} W with every core busy"
    if watts - found.idle_watts <= max(_LEAST_RISE_WATTS, found.resolution_joules / found.seconds):
        return "failed", f"it does not follow the load: {detail}", _REMEDY
    is_pi = fleet.nodes[name].hardware.get("model", "").startswith("Raspberry Pi")
    if is_pi and watts > _MOST_WATTS_OF_A_PI:
        return "failed", f"no Pi draws this much: {detail}", "Give --meter the shunt's milliohms."
    return "passed", detail, None
