"""What became of the packets that relays altered, dropped or made up."""

from collections.abc import Mapping

from hoplab.experiment.misbehave import Cheats
from hoplab.model.results.packet_path import CheatResult
from hoplab.model.statistics import summed
from hoplab.model.wire.counters import Counters


def cheat_results(
    misbehave: Mapping[str, Cheats], counters: Mapping[str, Mapping[int, Counters]]
) -> list[CheatResult]:
    results = []
    for cheat in Cheats.key_names():
        if not (cheaters := [role for role, ways in misbehave.items() if getattr(ways, cheat)]):
            continue
        counts = {
            role: [step.cheats[cheat] for step in steps.values() if cheat in step.cheats]
            for role, steps in counters.items()
        }
        rejected = {
            role: summed(count.rejected for count in steps) for role, steps in counts.items()
        }
        delivered = {role: sum(c.delivered for c in steps) for role, steps in counts.items()}
        results.append(
            CheatResult(
                cheat=cheat,
                injected={role: sum(c.injected for c in counts[role]) for role in cheaters},
                rejected={role: dict(reasons) for role, reasons in rejected.items() if reasons},
                delivered={role: count for role, count in delivered.items() if count},
            )
        )
    return results
