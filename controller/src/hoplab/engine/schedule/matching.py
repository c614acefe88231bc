"""Which nodes fit a role, and a node for each role of a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from hoplab.engine.schedule.facts import Candidate, NodeSelector, Request, folded, natural_order
from hoplab.engine.schedule.needs import OF_REAL_NODES, PASSING
from hoplab.experiment.experiment import NodeChoice
from hoplab.model.results.run import NodeSnapshot
from hoplab.model.section import fold
from hoplab.model.wire.abilities import FILTER, Ability

NodesByRole = dict[str, Candidate]


def is_asked_for(selector: NodeSelector, node: Candidate) -> bool:
    if selector.virtual:
        return node.virtual
    return selector.labels <= node.labels and (
        selector.name is None or selector.name == fold(node.name)
    )


def lacks(selector: NodeSelector, node: Candidate) -> frozenset[Ability]:
    """A need such as "flows or iperf3" is met by either."""
    unmet = (selector.needs - OF_REAL_NODES if node.virtual else selector.needs) - node.abilities
    return frozenset(need for need in unmet if node.abilities.isdisjoint(need.alternatives))


class Pool:
    """All enrolled nodes. It remembers who fits, since most roles ask the same."""

    def __init__(self, nodes: Iterable[Candidate]) -> None:
        # One unprivileged node weakens the filter of the whole run, so those are taken last.
        self.nodes = sorted(nodes, key=lambda n: (FILTER not in n.abilities, natural_order(n.name)))
        self._fitting: dict[NodeSelector, list[Candidate]] = {}
        self._rooms: dict[Request, Sequence[str | None]] = {}

    def fitting(self, selector: NodeSelector) -> list[Candidate]:
        """Now, or once a passing state has changed."""
        if selector not in self._fitting:
            asked = (node for node in self.nodes if is_asked_for(selector, node))
            self._fitting[selector] = [node for node in asked if lacks(selector, node) <= PASSING]
        return self._fitting[selector]

    def largest(self, request: Request) -> NodesByRole:
        return _match(
            request, {selector: self.fitting(selector) for selector in set(request.roles.values())}
        )

    def allocate(
        self,
        request: Request,
        may: Callable[[NodeSelector, Candidate], bool],
        dislike: Callable[[Candidate], int],
    ) -> NodesByRole | None:
        """Within one room, unless no room has all that the run asks for."""
        options = {
            selector: sorted(
                (node for node in self.fitting(selector) if may(selector, node)), key=dislike
            )
            for selector in set(request.roles.values())
        }
        if not all(options.values()):
            return None
        allocations = (_whole(request, options, room) for room in self._rooms_for(request))
        found = (nodes_by_role for nodes_by_role in allocations if nodes_by_role)
        return min(
            found, key=lambda nodes_by_role: sum(map(dislike, nodes_by_role.values())), default=None
        )

    def _rooms_for(self, request: Request) -> Sequence[str | None]:
        if request not in self._rooms:
            options = {selector: self.fitting(selector) for selector in set(request.roles.values())}
            rooms = dict.fromkeys(node.room for node in min(options.values(), key=len))
            self._rooms[request] = [r for r in rooms if _whole(request, options, r)] or [None]
        return self._rooms[request]


def _whole(
    request: Request, options: Mapping[NodeSelector, Sequence[Candidate]], room: str | None
) -> NodesByRole | None:
    here = {
        selector: [n for n in nodes if room in (None, n.room)]
        for selector, nodes in options.items()
    }
    if sum(map(len, here.values())) < len(request.roles):
        return None
    return (
        nodes_by_role if len(nodes_by_role := _match(request, here)) == len(request.roles) else None
    )


def _match(request: Request, options: Mapping[NodeSelector, Sequence[Candidate]]) -> NodesByRole:
    """A largest assignment: an easy role never keeps the only node that a picky one fits."""
    nodes_by_role: NodesByRole = {}
    holder: dict[Candidate, str] = {}
    # A node that has a role keeps having one, so nobody need look at it again for a vacancy.
    untried = {selector: iter(nodes) for selector, nodes in options.items()}
    for newcomer in request.roles:
        # Searches breadth first for a free node, through roles that could move to another.
        wanted_by: dict[Candidate, str] = {}
        roles, searched, vacancy = [newcomer], set[NodeSelector](), None
        for role in roles:
            if (selector := request.roles[role]) in searched:
                continue
            searched.add(selector)
            if vacancy := next((node for node in untried[selector] if node not in holder), None):
                wanted_by[vacancy] = role
                break
            unseen = [node for node in options[selector] if node not in wanted_by]
            wanted_by |= dict.fromkeys(unseen, role)
            roles += [holder[node] for node in unseen]
        while vacancy:
            role = holder[vacancy] = wanted_by[vacancy]
            nodes_by_role[role], vacancy = vacancy, nodes_by_role.get(role)
    return {role: nodes_by_role[role] for role in request.roles if role in nodes_by_role}


def reassign(
    asked: Mapping[str, NodeChoice],
    played: Mapping[str, NodeSnapshot],
    online: Sequence[NodeSnapshot],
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
