"""Which run goes next, and on which nodes. No I/O."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from hoplab.analysis.result import Player
from hoplab.schedule.needs import OF_REAL_NODES
from hoplab.spec.base import fold
from hoplab.spec.experiment import NodeChoice
from hoplab.wire.messages import Inventory


@dataclass(frozen=True)
class Candidate:
    """A node that is online."""

    id: UUID
    name: str
    labels: Mapping[str, str]
    virtual: bool
    inventory: Inventory = field(default_factory=lambda: Inventory(hardware={}, versions={}))

    def lacks(self, needed: frozenset[str]) -> frozenset[str]:
        if not needed:
            return needed
        return (needed - OF_REAL_NODES if self.virtual else needed) - self.inventory.abilities


@dataclass(frozen=True)
class Request:
    run: UUID
    roles: Mapping[str, NodeChoice]
    virtual: bool
    """Virtual nodes stand in for all roles, whatever nodes the experiment asks for."""
    needs: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Abilities, by role."""


@dataclass(frozen=True)
class Decision:
    start: dict[UUID, dict[str, Candidate]]
    waiting: dict[UUID, str]
    """What each of the other runs waits for."""


def decide(queue: Sequence[Request], online: Sequence[Candidate], leased: set[UUID]) -> Decision:
    """First come, first served. A run gets all its nodes at once, or none.

    Nodes that an earlier run is waiting for are held for it, so small runs cannot starve a large
    one. A run that the online nodes could not serve even when idle holds nothing.
    """
    decision = Decision({}, {})
    # One unprivileged node weakens the filter of the whole run, so those are taken last.
    online = sorted(
        online,
        key=lambda node: ("filter" not in node.inventory.abilities, natural_order(node.name)),
    )
    taken = set(leased)
    for request in queue:
        # Virtual nodes share one machine's cores: two runs at once would measure each other.
        machine_busy = any(node.virtual and node.id in taken for node in online)
        free = [n for n in online if n.id not in taken and not (n.virtual and machine_busy)]
        if len(cast := _match(request, free)) == len(request.roles):
            decision.start[request.run] = cast
        elif len(cast := _match(request, online)) == len(request.roles):
            decision.waiting[request.run] = "its nodes to finish earlier runs"
        else:
            missing = [role for role in request.roles if role not in cast]
            decision.waiting[request.run] = _describe_missing(request, missing, online)
            continue
        taken |= {node.id for node in cast.values()}
    return decision


def recast(
    asked: Mapping[str, NodeChoice], played: Mapping[str, Player], online: Sequence[Player]
) -> dict[str, NodeChoice]:
    """For a replay: each role's own node if it is online, else one like it, else any."""
    names = {node.public_key: node.name for node in online}
    kept = {role: names[p.public_key] for role, p in played.items() if p.public_key in names}
    others = [node for node in online if node.name not in kept.values()]

    def choice(role: str) -> NodeChoice:
        if role in kept:
            return NodeChoice(name=kept[role])
        labels = asked[role].labels
        return NodeChoice(labels=labels if any(_has(n.labels, labels) for n in others) else {})

    return {role: choice(role) for role in asked}


def _has(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    folded = {fold(key): fold(value) for key, value in labels.items()}
    return all(folded.get(fold(key)) == fold(value) for key, value in wanted.items())


def natural_order(name: str) -> list[str | int]:
    parts = re.split("([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _is_asked_for(request: Request, role: str, node: Candidate) -> bool:
    choice = request.roles[role]
    named = choice.name is None or fold(choice.name) == fold(node.name)
    return named and _has(node.labels, choice.labels)


def _fits(request: Request, role: str, node: Candidate) -> bool:
    if request.virtual:
        return node.virtual
    return _is_asked_for(request, role, node) and not node.lacks(
        request.needs.get(role, frozenset())
    )


def _match(request: Request, nodes: Sequence[Candidate]) -> dict[str, Candidate]:
    """A largest assignment: an easy role never keeps the only node that a picky one fits."""
    fitting = {r: [n for n in nodes if _fits(request, r, n)] for r in request.roles}
    cast: dict[str, Candidate] = {}
    holder: dict[UUID, str] = {}
    for newcomer in request.roles:
        # Searches breadth first for a free node, through roles that could move to another.
        wanted_by: dict[UUID, str] = {}
        roles, vacancy = [newcomer], None
        for role in roles:
            unseen = [node for node in fitting[role] if node.id not in wanted_by]
            wanted_by |= {node.id: role for node in unseen}
            if vacancy := next((node for node in unseen if node.id not in holder), None):
                break
            roles += [holder[node.id] for node in unseen]
        while vacancy:
            role = holder[vacancy.id] = wanted_by[vacancy.id]
            cast[role], vacancy = vacancy, cast.get(role)
    return {role: cast[role] for role in request.roles if role in cast}


def _describe_missing(request: Request, roles: list[str], online: Sequence[Candidate]) -> str:
    def describe(role: str) -> str:
        choice = NodeChoice() if request.virtual else request.roles[role]
        wants = [f"name {choice.name}"] if choice.name else []
        wants += [f"{key}={value}" for key, value in choice.labels.items()]
        return f"{role} ({', '.join(wants)})" if wants else role

    more = f" and {len(roles) - 8} more" if len(roles) > 8 else ""
    lacks = {
        _describe_lack(node, ability): None
        for role in ([] if request.virtual else roles)
        for node in online
        if _is_asked_for(request, role, node)
        for ability in sorted(node.lacks(request.needs.get(role, frozenset())))[:1]
    }
    wanted = f"a node to come online for role {', '.join(map(describe, roles[:8]))}{more}"
    return "; ".join([wanted, *list(lacks)[:8]])


def _describe_lack(node: Candidate, ability: str) -> str:
    check = next((check for check in node.inventory.checks if check.ability == ability), None)
    why = (
        check.detail + (f"; fix: {check.fix}" if check.fix else "")
        if check
        else "upgrade its agent"
    )
    return f"{node.name} lacks {ability} ({why})"
