"""Changes of links that a user makes by hand, in the words of a time line's events."""

from collections.abc import Mapping, Sequence

from hoplab.engine.plan.context import RunContext
from hoplab.engine.plan.network import networks
from hoplab.errors import BadInput
from hoplab.experiment.experiment import Point, Trial
from hoplab.kinds.measurements.data import Phase
from hoplab.kinds.measurements.probing.events import Event, phase_after
from hoplab.model.wire.session import LinksJob


def phase_of(point: Point, changes: Sequence[Event]) -> Phase:
    """Refuses a change that cannot follow those before."""
    if point.schedule or point.phases:
        raise BadInput(
            "this experiment changes its links itself, so they cannot be changed by hand"
        )
    links = set(map(frozenset, point.topology.pairs))
    for pair in (change.restore for change in changes if change.restore):
        if frozenset(pair) not in links:
            raise BadInput(f"the experiment has no link {'–'.join(pair)} to restore")
    try:
        return phase_after(changes, point.topology)
    except ValueError as error:
        raise BadInput(str(error)) from None


def in_force(point: Point, phase: Phase) -> dict[str, list[str]]:
    """How the links differ from the experiment's: the words, each with the roles concerned."""
    up = set(map(frozenset, phase.topology.pairs))
    found = {f"cut {a}–{b}": [a, b] for a, b in point.topology.pairs if frozenset((a, b)) not in up}
    told = set()
    for (sender, receiver), loss in phase.losses.items():
        if loss and (sender, receiver) not in told:
            link = f"from {sender} to {receiver}"
            if phase.losses.get((receiver, sender)) == loss:
                link = f"{sender}–{receiver}"
                told.add((receiver, sender))
            found[f"loss {loss * 100:g}% {link}"] = [sender, receiver]
    return found


def jobs_for(context: RunContext, trial: Trial, phase: Phase) -> Mapping[str, LinksJob]:
    """By role. A change is noted at the first of its roles."""
    changes = in_force(trial.point, phase)
    return {
        role: LinksJob(
            network=network,
            news=", ".join(words for words, roles in changes.items() if roles[0] == role),
        )
        for role, network in networks(context, trial, phase).items()
    }
