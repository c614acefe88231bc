"""Routes for nodes: the list, the agents' WebSocket, and live metrics."""

import contextlib

from fastapi import APIRouter, Response, WebSocket, WebSocketDisconnect
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from hoplab.analysis.result import NodeStatus
from hoplab.api.context import Parts, token_of_kind
from hoplab.fleet.connection import Connection
from hoplab.fleet.metrics import FleetCollector
from hoplab.schedule import natural_order
from hoplab.store import nodes
from hoplab.wire.messages import Inventory

router = APIRouter(tags=["nodes"])


@router.get("/api/v1/nodes", dependencies=[token_of_kind("user")])
async def list_nodes(parts: Parts) -> list[NodeStatus]:
    """Every enrolled node."""
    online = {agent.node for agent in parts.dispatcher.fleet.online}
    listed = [
        NodeStatus(
            name=node.name,
            virtual=node.virtual,
            public_key=node.public_key,
            labels=node.labels,
            **node.inventory,
            abilities=sorted(Inventory.model_validate(node.inventory).abilities),
            state="offline" if node.id not in online else "busy" if run else "idle",
            run=run,
            seen_at=node.seen_at,
        )
        for node, run in await parts.database(nodes.with_leases)
    ]
    return sorted(listed, key=lambda node: natural_order(node.name))


@router.get("/metrics", dependencies=[token_of_kind("metrics", "user")], response_class=Response)
async def metrics(parts: Parts) -> Response:
    """Live figures per node, for Prometheus."""
    registry = CollectorRegistry()
    registry.register(FleetCollector(parts.dispatcher.fleet))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.websocket("/api/v1/agent")
async def agent(parts: Parts, socket: WebSocket) -> None:
    """Open to all: an agent proves who it is in its first message."""
    await socket.accept()
    fleet, authority = parts.dispatcher.fleet, parts.keys.authority_key
    with contextlib.suppress(WebSocketDisconnect, TimeoutError):
        await Connection(socket, fleet, parts.database, authority).serve()
