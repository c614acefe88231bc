"""Whether each node is as it was before the first run."""

import time
from collections.abc import Iterator

from hoplab.errors import Conflict
from hoplab.lab.selftest.fleet import Fleet
from hoplab.model.results.selftest import Finding

# A node takes a while to rejoin its network and get its address.
_PATIENCE_SECONDS = 45
_REMEDY = "Reboot it. `journalctl -u hoplab-agent` on it says what the agent could not undo."


def _differences(fleet: Fleet, name: str) -> list[str]:
    before, now = fleet.before[name].state, fleet.inspect(name).state
    changed = (key for key in before | now if before.get(key) != now.get(key))
    return [f"{key} was {before.get(key)!r}, and is {now.get(key)!r}" for key in changed]


def check(fleet: Fleet) -> Iterator[Finding]:
    fleet.say("whether everything was given back")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    unrestored = {node.name: node.unrestored for node in fleet.client.nodes()}
    for name in fleet.nodes:
        try:
            while (problems := _differences(fleet, name)) and time.monotonic() < deadline:
                time.sleep(2)
        except Conflict as error:
            problems = [str(error)]
        problems += filter(None, [unrestored.get(name)])
        yield Finding(
            check="given back",
            nodes=[name],
            verdict="failed" if problems else "passed",
            detail="; ".join(problems),
            remedy=_REMEDY if problems else None,
        )
