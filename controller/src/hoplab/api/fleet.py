"""Routes for nodes: the list, taking them out of service, the agents' WebSocket, live metrics."""

import asyncio
import contextlib
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Response, WebSocket, WebSocketDisconnect
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import Field
from sqlalchemy.orm import Session

from hoplab.analysis.result import NodeStatus
from hoplab.api.context import Admin, Body, Parts
from hoplab.errors import Conflict
from hoplab.fleet.connection import Connection
from hoplab.fleet.metrics import FleetCollector
from hoplab.schedule.facts import natural_order
from hoplab.spec.base import Text
from hoplab.store import nodes, queue
from hoplab.store.database import OUTAGE
from hoplab.wire.messages import Inventory

router = APIRouter(prefix="/nodes", tags=["nodes"])


class Why(Body):
    reason: Annotated[Text, Field(max_length=200)] = ""


@router.get("")
async def list_nodes(parts: Parts) -> list[NodeStatus]:
    """Every enrolled node."""
    online = {agent.node for agent in parts.dispatcher.fleet.online}

    def listed(session: Session) -> list[NodeStatus]:
        found = [
            NodeStatus(
                name=node.name,
                virtual=node.virtual,
                public_key=node.public_key,
                labels=node.labels,
                **dict(inventory := Inventory.model_validate(node.inventory)),
                abilities=sorted(inventory.abilities),
                state="offline" if node.id not in online else "busy" if node.run_id else "idle",
                run=node.run_id,
                seen_at=node.seen_at,
                condition=node.condition,
                reason=node.reason,
            )
            for node in nodes.with_leases(session)
        ]
        return sorted(found, key=lambda node: natural_order(node.name))

    return await parts.database(listed)


@router.post("/{name}/{action}", status_code=204)
async def change(
    parts: Parts, caller: Admin, name: str, action: nodes.Action, why: Why | None = None
) -> None:
    """`drain` lets a node finish its run, and gives it no other. `resume` ends that, or a
    quarantine. `revoke` shuts its key out for good, and frees its name."""

    def apply(session: Session) -> UUID:
        queue.take_turn(session)
        return nodes.change(session, caller, name, action, why.reason if why else "")

    if action == "revoke" and parts.is_one_machine:
        raise Conflict("the one-machine lab makes its own nodes, and cannot revoke one")
    node = await parts.database(apply)
    if action == "revoke":
        parts.dispatcher.fleet.expel(node)
    parts.dispatcher.wake()


async def metrics(parts: Parts) -> Response:
    """Live figures per node, for Prometheus. A metrics token will do."""
    registry = CollectorRegistry()
    registry.register(FleetCollector(parts.dispatcher.fleet))
    text = await asyncio.to_thread(generate_latest, registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def agent(parts: Parts, socket: WebSocket) -> None:
    """Open to all: an agent proves who it is in its first message."""
    await socket.accept()
    fleet, authority = parts.dispatcher.fleet, parts.keys.authority_key
    # The agent redials. A KeyError is how Starlette meets a binary frame.
    with contextlib.suppress(WebSocketDisconnect, TimeoutError, KeyError, *OUTAGE):
        await Connection(socket, fleet, parts.database, authority).serve()
