"""Enrolled nodes."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID, uuid4

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from hoplab.errors import Refusal
from hoplab.spec.base import fold
from hoplab.spec.problems import quoted
from hoplab.store import tokens
from hoplab.store.tables import Lease, Node
from hoplab.wire.messages import Hello


def admit(session: Session, hello: Hello) -> UUID:
    """Enrols a new key, or updates what is known of an old one."""
    node = session.scalar(select(Node).where(Node.public_key == hello.public_key))
    if node is None and tokens.kind_of(session, hello.token or "") != "enrol":
        raise Refusal("its key is unknown, and it gave no valid enrolment token")
    namesake = session.scalar(select(Node).where(Node.folded_name == fold(hello.name)))
    if namesake not in (None, node):
        raise Refusal(f"another key is enrolled as {quoted(hello.name)}; choose another --name")
    node = node or Node(id=uuid4(), public_key=hello.public_key)
    node.name, node.folded_name = hello.name, fold(hello.name)
    node.virtual, node.labels = hello.virtual, hello.labels
    node.inventory, node.seen_at = hello.inventory.model_dump(), func.now()
    session.add(node)
    return node.id


def mark_seen(session: Session, node: UUID) -> None:
    session.execute(update(Node).where(Node.id == node).values(seen_at=func.now()))


def with_leases(session: Session) -> Sequence[tuple[Node, UUID | None]]:
    """Every node, and the run that holds it."""
    rows = session.execute(select(Node, Lease.run_id).outerjoin(Lease))
    return [(node, run) for node, run in rows]


def real_ones(session: Session) -> dict[UUID, tuple[str, datetime]]:
    """Each one's name, and when it was last seen."""
    real = session.scalars(select(Node).where(~Node.virtual))
    return {node.id: (node.name, node.seen_at) for node in real}
