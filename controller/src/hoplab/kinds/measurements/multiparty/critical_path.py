"""The computing in a multiparty protocol that no number of cores would let happen at once."""

from collections import defaultdict
from collections.abc import Sequence

from hoplab.model.wire.multiparty import Turn

Course = Sequence[tuple[int, Turn]]


def moments(courses: Sequence[Course]) -> dict[str, int]:
    """When the last party would mark each moment, if messages took no time. `courses` is by party.

    A party that waits for a message that was never sent marks nothing more.
    """
    marked: dict[str, int] = {}
    sent: dict[tuple[int, int], int] = {}
    waiting: dict[tuple[int, int], list[int]] = defaultdict(list)
    places, waited, ready = [0] * len(courses), [0] * len(courses), list(range(len(courses)))
    while ready:
        party = ready.pop()
        for computed, turn in courses[party][places[party] :]:
            now = computed + waited[party]
            if turn.moment is not None:
                marked[turn.moment] = max(now, marked.get(turn.moment, 0))
            elif turn.sender is None:
                sent[party, turn.label] = now
                ready += waiting.pop((party, turn.label), [])
            elif (message := (turn.sender, turn.label)) in sent:
                waited[party] += max(sent[message] - now, 0)
            else:
                waiting[message].append(party)
                break
            places[party] += 1
    return marked
