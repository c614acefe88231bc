"""Which nodes fit a role, and a node for each role of a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from hoplab.engine.schedule.facts import Candidate, Request, Wish, folded, natural_order
from hoplab.engine.schedule.needs import OF_REAL_NODES, PASSING
from hoplab.experiment.experiment import NodeChoice
from hoplab.model.results.run import Player
from hoplab.model.section import fold

Cast = dict[str, Candidate]


def is_asked_for(wish: Wish, node: Candidate) -> bool:
    if wish.virtual:
        return node.virtual
    return wish.labels <= node.labels and (wish.name is None or wish.name == fold(node.name))


def lacks(wish: Wish, node: Candidate) -> frozenset[str]:
    """A need such as "flows or iperf3" is met by either."""
    unmet = (wish.needs - OF_REAL_NODES if node.virtual else wish.needs) - node.abilities
    return frozenset(need for need in unmet if node.abilities.isdisjoint(need.split(" or ")))


class Pool:
    """All enrolled nodes. It remembers who fits, since most roles ask the same."""

    def __init__(self, nodes: Iterable[Candidate]) -> None:
        # One unprivileged node weakens the filter of the whole run, so those are taken last.
        self.nodes = sorted(
            nodes, key=lambda n: ("filter" not in n.abilities, natural_order(n.name))
        )
        self._fitting: dict[Wish, list[Candidate]] = {}
        self._rooms: dict[Request, Sequence[str | None]] = {}

    def fitting(self, wish: Wish) -> list[Candidate]:
        """Now, or once a passing state has changed."""
        if wish not in self._fitting:
            asked = (node for node in self.nodes if is_asked_for(wish, node))
            self._fitting[wish] = [node for node in asked if lacks(wish, node) <= PASSING]
        return self._fitting[wish]

    def largest(self, request: Request) -> Cast:
        return _match(request, {wish: self.fitting(wish) for wish in set(request.roles.values())})

    def cast(
        self,
        request: Request,
        may: Callable[[Wish, Candidate], bool],
        dislike: Callable[[Candidate], int],
    ) -> Cast | None:
        """Within one room, unless no room has all that the run asks for."""
        options = {
            wish: sorted((node for node in self.fitting(wish) if may(wish, node)), key=dislike)
            for wish in set(request.roles.values())
        }
        if not all(options.values()):
            return None
        casts = (_whole(request, options, room) for room in self._rooms_for(request))
        found = (cast for cast in casts if cast)
        return min(found, key=lambda cast: sum(map(dislike, cast.values())), default=None)

    def _rooms_for(self, request: Request) -> Sequence[str | None]:
        if request not in self._rooms:
            options = {wish: self.fitting(wish) for wish in set(request.roles.values())}
            rooms = dict.fromkeys(node.room for node in min(options.values(), key=len))
            self._rooms[request] = [r for r in rooms if _whole(request, options, r)] or [None]
        return self._rooms[request]


def _whole(
    request: Request, options: Mapping[Wish, Sequence[Candidate]], room: str | None
) -> Cast | None:
    here = {wish: [n for n in nodes if room in (None, n.room)] for wish, nodes in options.items()}
    if sum(map(len, here.values())) < len(request.roles):
        return None
    return cast if len(cast := _match(request, here)) == len(request.roles) else None


def _match(request: Request, options: Mapping[Wish, Sequence[Candidate]]) -> Cast:
    """A largest assignment: an easy role never keeps the only node that a picky one fits."""
    cast: Cast = {}
    holder: dict[Candidate, str] = {}
    # A node that has a role keeps having one, so nobody need look at it again for a vacancy.
    untried = {wish: iter(nodes) for wish, nodes in options.items()}
    for newcomer in request.roles:
        # Searches breadth first for a free node, through roles that could move to another.
        wanted_by: dict[Candidate, str] = {}
        roles, searched, vacancy = [newcomer], set[Wish](), None
        for role in roles:
            if (wish := request.roles[role]) in searched:
                continue
            searched.add(wish)
            if vacancy := next((node for node in untried[wish] if node not in holder), None):
                wanted_by[vacancy] = role
                break
            unseen = [node for node in options[wish] if node not in wanted_by]
            wanted_by |= dict.fromkeys(unseen, role)
            roles += [holder[node] for node in unseen]
        while vacancy:
            role = holder[vacancy] = wanted_by[vacancy]
            cast[role], vacancy = vacancy, cast.get(role)
    return {role: cast[role] for role in request.roles if role in cast}


def recast(
    asked: Mapping[str, NodeChoice], played: Mapping[str, Player], online: Sequence[Player]
) -> dict[str, NodeChoice]:
    """For a replay: each role's own node if it is online, else one like it, else any."""
    names = {node.public_key: node.name for node in online}
    kept = {role: names[p.public_key] for role, p in played.items() if p.public_key in names}
    others = [folded(node.labels) for node in online if node.name not in kept.values()]

    def choice(role: str) -> NodeChoice:
        if role in kept:
            return NodeChoice(name=kept[role])
        labels = asked[role].labels
        return NodeChoice(labels=labels if any(folded(labels) <= has for has in others) else {})

    return {role: choice(role) for role in asked}
