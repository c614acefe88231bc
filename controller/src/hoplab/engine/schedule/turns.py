"""The order in which waiting runs get to choose."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import get_args

from hoplab.engine.schedule.facts import FairShare, Priority, Request

MOST_OVERTAKEN = 10
_URGENCY = {priority: rank for rank, priority in enumerate(get_args(Priority))}


def give_turns(
    queue: Sequence[Request],
    users: Mapping[str, FairShare],
    reserving: set[str],
    turn: Callable[[Request], bool],
) -> None:
    """First the owners of current reservations, then overdue runs, then by priority, then by how
    little of their share the owners have used, then by age.

    `queue` is oldest first. `turn` says whether the run took anything, which its owner pays for.
    """
    age = {request: place for place, request in enumerate(queue)}

    def urgency(request: Request) -> int:
        return len(_URGENCY) if is_overdue(request) else _URGENCY[request.priority]

    by_owner: dict[str, list[Request]] = defaultdict(list)
    for request in sorted(queue, key=lambda request: (urgency(request), -age[request])):
        by_owner[request.owner].append(request)
    shares = {owner: users.get(owner, FairShare()) for owner in by_owner}
    used = {owner: shares[owner].used for owner in by_owner}

    def rank(owner: str) -> tuple[bool, int, float, int]:
        request = by_owner[owner][-1]
        share = 0 if is_overdue(request) else used[owner] / shares[owner].share
        return owner not in reserving, -urgency(request), share, age[request]

    while by_owner:
        owner = min(by_owner, key=rank)
        if turn(request := by_owner[owner].pop()):
            used[owner] += request.cost
        if not by_owner[owner]:
            del by_owner[owner]


def is_overdue(request: Request) -> bool:
    return request.overtaken >= MOST_OVERTAKEN
