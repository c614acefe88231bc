"""Routes for nodes: the list, taking them out of service, the agents' WebSocket, live metrics."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import StreamingResponse
from pydantic import Field
from sqlalchemy.orm import Session

from hoplab.errors import Conflict
from hoplab.model.problems import quoted
from hoplab.model.results.run import NodeStatus
from hoplab.model.section import Text
from hoplab.model.wire.abilities import INSPECTION
from hoplab.model.wire.messages import Inspection
from hoplab.server.agents.connection import Connection
from hoplab.server.agents.metrics import CONTENT_TYPE, exposition
from hoplab.server.api.context import Admin, Body, Experimenter, Parts
from hoplab.server.store import nodes, queue
from hoplab.server.store.database import OUTAGE

router = APIRouter(prefix="/nodes", tags=["nodes"])


_AT_ONCE = 100
"""Nodes in one piece of the list, between which other requests are served."""


class Why(Body):
    reason: Annotated[Text, Field(max_length=200)] = ""


@router.get("", response_model=list[NodeStatus])
async def list_nodes(parts: Parts) -> Response:
    """Every enrolled node."""
    listed = await parts.nodes()

    async def pieces() -> AsyncIterator[bytes]:
        for start in range(0, len(listed), _AT_ONCE):
            some = b",".join([each.json for each in listed[start : start + _AT_ONCE]])
            yield (b"," if start else b"[") + some
        yield b"]" if listed else b"[]"

    length = len(b"[]") + sum(len(each.json) for each in listed) + max(len(listed) - 1, 0)
    return StreamingResponse(
        pieces(), headers={"Content-Length": str(length)}, media_type="application/json"
    )


@router.get("/{name}/inspection")
async def inspect(parts: Parts, _: Experimenter, name: str) -> Inspection:
    """Has an idle node repeat its checks, and describe the state that runs must leave it in."""
    node = await parts.database(lambda session: nodes.find(session, name).id)
    agent = parts.dispatcher.fleet.agents.get(node)
    if not agent or not agent.online or agent.assignment:
        raise Conflict(f"{quoted(name)} is not idle")
    if INSPECTION not in agent.hello.inventory.abilities:
        raise Conflict(f"{quoted(name)} cannot be inspected. Upgrade its agent.")
    if not (found := await agent.inspect()):
        raise Conflict(f"{quoted(name)} did not answer")
    return found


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
    if action == "resume" and (agent := parts.dispatcher.fleet.agents.get(node)) and agent.unfit:
        raise Conflict(f"{quoted(name)} stays quarantined until this is mended: {agent.unfit}")


async def metrics(parts: Parts) -> Response:
    """Live figures per node, for Prometheus. A metrics token will do."""
    return Response(await exposition(parts.dispatcher.fleet), media_type=CONTENT_TYPE)


async def agent(parts: Parts, socket: WebSocket) -> None:
    """Open to all: an agent proves who it is in its first message."""
    await socket.accept()
    fleet, authority = parts.dispatcher.fleet, parts.keys.authority_key
    # The agent redials. A KeyError is how Starlette meets a binary frame.
    with contextlib.suppress(WebSocketDisconnect, TimeoutError, KeyError, *OUTAGE):
        await Connection(socket, fleet, parts.database, authority).serve()
