"""Enrolled nodes, and taking them out of service."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import (
    ARRAY,
    Text,
    Uuid,
    all_,
    any_,
    bindparam,
    delete,
    func,
    insert,
    literal,
    literal_column,
    select,
    update,
)
from sqlalchemy.orm import Session

from hoplab.engine.schedule.facts import Absence, Candidate, folded
from hoplab.errors import NotFound, Refusal
from hoplab.model.problems import quoted, suggest
from hoplab.model.results.run import NodeStatus
from hoplab.model.section import fold
from hoplab.model.wire.messages import Hello, Inventory
from hoplab.server.auth.access import CONTROLLER, Caller
from hoplab.server.store import audit, tokens
from hoplab.server.store.tables import Booking, Lease, Node

Action = Literal["drain", "resume", "revoke"]
FAILURES_BEFORE_QUARANTINE = 3
REVOKED = "its key has been revoked"
_ENROLLED = Node.folded_name.is_not(None)
_OUT_OF_SERVICE: dict[str | None, Absence] = {"drained": "drained", "quarantined": "quarantined"}
# Made once. Making a statement takes longer than running it, and a large lab starts all at once.
_OF_KEY = (
    select(Node.id, Node.name, Node.folded_name, Node.labels, Node.condition)
    .filter_by(public_key=bindparam("key"))
    .with_for_update(key_share=True)
)
_OF_NAME = select(Node.id).filter_by(folded_name=bindparam("name"))
_INSERT = insert(Node)
_UPDATE = update(Node).filter_by(id=bindparam("own")).values(seen_at=func.now())
_CANDIDATES: dict[UUID, Candidate] = {}
_FIELDS = attrgetter(*(field.name for field in fields(Candidate)))


class UnfitInventory(Inventory):
    """Of a node whose agent says that it cannot take a trial now."""


def admit(session: Session, hello: Hello) -> UUID:
    """Enrols a new key, or updates what is known of an old one."""
    execute, folded_name = session.connection().execute, fold(hello.name)
    node = execute(_OF_KEY, {"key": hello.public_key}).first()
    if node and node.condition == "revoked":
        raise Refusal(REVOKED)
    if node is None:
        if not (token := tokens.spend_enrolment(session, hello.token or "")):
            raise Refusal(
                "its key is unknown, and it gave no valid enrolment token "
                "(one that has expired, is used up or was revoked does not count)"
            )
        audit.note(session, CONTROLLER, "node.enrol", hello.name, f"with the token {token}")
    own: UUID = node.id if node else uuid4()
    is_as_named = node and node.folded_name == folded_name
    if not is_as_named and execute(_OF_NAME, {"name": folded_name}).first():
        raise Refusal(
            f"another key is enrolled as {quoted(hello.name)}; choose another --name, "
            "or free this one with `hoplab node revoke`"
        )
    if node and (node.name, node.labels) != (hello.name, hello.labels):
        audit.note(session, CONTROLLER, "node.relabel", node.name, f"{hello.name} {hello.labels}")
    stated = hello.model_dump(include={"name", "virtual", "labels", "inventory"})
    stated["folded_name"] = folded_name
    if node:
        execute(_UPDATE, stated | {"own": own})
    else:
        execute(_INSERT, stated | {"id": own, "public_key": hello.public_key})
    return own


def mark_seen(session: Session, nodes: Iterable[UUID]) -> None:
    # One that is locked is being changed anyway, and waiting for it could deadlock.
    free = (
        select(Node.id).where(Node.id.in_(nodes)).with_for_update(skip_locked=True, key_share=True)
    )
    session.execute(update(Node).where(Node.id.in_(free)).values(seen_at=func.now()))


def find(session: Session, name: str) -> Node:
    if node := session.scalar(select(Node).filter_by(folded_name=fold(name))):
        return node
    names = session.scalars(select(Node.name).where(_ENROLLED)).all()
    raise NotFound(f"no node {quoted(name)}. {suggest(name, names, 'Enrolled')}")


def change(session: Session, by: Caller, name: str, action: Action, reason: str) -> UUID:
    node = find(session, name)
    node.condition = {"drain": "drained", "resume": None, "revoke": "revoked"}[action]
    node.reason, node.failures = (reason or None) if node.condition else None, 0
    if action == "revoke":
        node.folded_name = None
        _CANDIDATES.pop(node.id, None)
        session.execute(delete(Booking).filter_by(node_id=node.id))
    audit.note(session, by.user, f"node.{action}", node.name, reason)
    return node.id


def keep_score(session: Session, cleared: Iterable[UUID], blamed: Mapping[UUID, str]) -> None:
    session.execute(update(Node).where(Node.id.in_(cleared), Node.failures > 0).values(failures=0))
    for node in session.scalars(select(Node).where(Node.id.in_(blamed), Node.condition.is_(None))):
        node.failures += 1
        if node.failures >= FAILURES_BEFORE_QUARANTINE:
            node.condition = "quarantined"
            node.reason = f"it spoiled {node.failures} runs in a row; last: {blamed[node.id]}"
            audit.note(session, CONTROLLER, "node.quarantine", node.name, node.reason)


def candidates(session: Session, online: Mapping[UUID, Inventory]) -> list[Candidate]:
    wanted = select(Node.id, Node.name, Node.labels, Node.virtual, Node.condition).where(_ENROLLED)
    # An array, since a list of a thousand parameters is slow to send.
    absent = select(Node.id, Node.inventory).where(_ENROLLED, Node.id != all_(_array(online)))
    stored = {node: Inventory.model_validate(found) for node, found in session.execute(absent)}
    found = [
        Candidate(
            node.id,
            node.name,
            folded(node.labels),
            node.virtual,
            inventory,
            _OUT_OF_SERVICE.get(node.condition) or _absence(online.get(node.id)),
        )
        for node in session.execute(wanted)
        if (inventory := online.get(node.id) or stored.get(node.id))
    ]
    return [_known(node) for node in found]


def _known(node: Candidate) -> Candidate:
    """An earlier one that is the same has worked out its abilities already."""
    earlier = _CANDIDATES.get(node.id)
    if not earlier or _FIELDS(earlier) != _FIELDS(node):
        earlier = _CANDIDATES[node.id] = node
    return earlier


def _absence(live: Inventory | None) -> Absence | None:
    if live is None:
        return "offline"
    return "quarantined" if isinstance(live, UnfitInventory) else None


def _array(nodes: Iterable[UUID]) -> Any:
    return literal(list(nodes), ARRAY(Uuid))


def revisions(session: Session) -> dict[str, str]:
    """By the id of each node that is not revoked: a text that changes with its row and its run."""
    revision = func.concat(literal_column("nodes.xmin"), " ", Lease.run_id)
    # As one object, which spares making a Python row for each of thousands.
    every = select(func.json_object_agg(Node.id, revision)).select_from(Node).outerjoin(Lease)
    return session.scalar(every.where(_ENROLLED)) or {}


def statuses(session: Session, ids: Iterable[str]) -> dict[str, NodeStatus]:
    """By id, and as if they were online."""
    own = (Node.id, Node.name, Node.virtual, Node.public_key, Node.seen_at, Node.condition)
    more = (Node.labels, Node.reason, Node.inventory.cast(Text).label("inventory"))
    wanted = select(*own, *more, Lease.run_id.label("run")).outerjoin(Lease)
    rows = session.execute(wanted.where(_ENROLLED, Node.id == any_(_array(map(UUID, ids)))))
    return {
        str(row.id): NodeStatus.model_validate(
            row._asdict() | _described(row.inventory) | {"state": "busy" if row.run else "idle"}
        )
        for row in rows
    }


@lru_cache(maxsize=1024)
def _described(inventory: str) -> dict[str, Any]:
    """Nodes of one make share their checks."""
    found = Inventory.model_validate_json(inventory)
    return dict(found) | {"abilities": sorted(found.abilities)}


def real_ones(session: Session) -> dict[UUID, tuple[str, datetime]]:
    """Each one's name, and when it was last seen."""
    real = session.scalars(select(Node).where(~Node.virtual, _ENROLLED))
    return {node.id: (node.name, node.seen_at) for node in real}
