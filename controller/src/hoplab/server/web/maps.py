"""What the console's map and log ask for. Unlike pages, these answers are JSON."""

import asyncio
import functools
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response
from pydantic_core import to_json

from hoplab.engine.analysis.artifacts import LiveLog
from hoplab.engine.plan.layout import StepLayout
from hoplab.engine.plan.schedule import on_its_own
from hoplab.errors import NotFound
from hoplab.experiment.experiment import Experiment
from hoplab.model import limits
from hoplab.output.playback import playback
from hoplab.output.scene import Path, Scene, expected_lengths, scene_of
from hoplab.server.agents.fleet import Agent
from hoplab.server.api import runs
from hoplab.server.api.context import Parts
from hoplab.server.api.runs import Cursor, RunId
from hoplab.server.runner.feed import LiveTrial
from hoplab.server.store import bundles, history
from hoplab.server.store.database import Database

router = APIRouter(prefix="/runs/{run}")

_MOST_LINES = 500


def as_json(value: object) -> Response:
    return Response(to_json(value), 200, {"Cache-Control": "no-store"}, "application/json")


def preview(experiment: Experiment) -> Scene:
    """Of its first point. Without a seed, the run will draw another walk."""
    roles, seed = tuple(experiment.nodes), experiment.seed or 0
    point = on_its_own(experiment.points[0], roles, seed, 0)
    scene = scene_of(point, roles, seed, 0, expected_lengths(point), is_emulated=True)
    # Nobody knows yet which routes a daemon will take.
    return replace(scene, paths=[]) if point.observes_routes else scene


@functools.lru_cache(maxsize=4)
def _playback(database: Database, run: UUID, revision: str, index: int) -> bytes:
    contents = bundles.contents_of(database, run)
    if not (trial := next((t for t in contents.result.trials if t.index == index), None)):
        raise NotFound(f"the run has no trial {index}")
    return to_json({"scene": playback(contents, trial), "position": trial.position})


@router.get("/playback")
async def play(parts: Parts, run_id: RunId, trial: Annotated[int, Query(ge=0)]) -> Response:
    revision = await parts.database(history.revision, run_id)
    found = await asyncio.to_thread(_playback, parts.database, run_id, revision, trial)
    return Response(found, media_type="application/json")


@router.get("/log")
async def log(
    parts: Parts,
    run_id: RunId,
    after: Cursor = 0,
    position: Annotated[int | None, Query(ge=0, le=limits.TRIALS)] = None,
) -> Response:
    """Of a finished trial, or else as it happens."""
    if position is None:
        found = await runs.live_logs(parts, run_id, after)
    else:
        found = LiveLog(lines=await runs.logs(parts, run_id, position), cursor=0)
    lines = [line for line in found.lines if not line.is_routine]
    shown = lines[-_MOST_LINES:]
    return as_json({"lines": shown, "left_out": len(lines) - len(shown), "cursor": found.cursor})


@router.get("/map")
async def live_map(parts: Parts, run_id: RunId, have: str = "") -> Response:
    """The scene is left out if it is still the one that the browser has."""
    if not (hold := parts.dispatcher.holds.get(run_id)):
        return as_json(None)
    (feed := hold.nodes.feed).watch()
    if not (live := feed.trial):
        return as_json(None)
    agents, steps = hold.nodes.agents_by_role, StepLayout(len(live.point.measure))
    firsts = (steps.measurements[group[0]] for group in live.point.groups)
    starts = [live.starts[step] for step in firsts if step in live.starts]
    proof, now = await asyncio.to_thread(live.proof), time.monotonic()
    state = live.head.attempt, live.head.index, len(starts), bool(proof.before), len(proof.faults)
    key = f"{state}:{hash(repr(live.by_hand))}"
    lengths = [later - start for start, later in pairwise(starts)]
    lengths += expected_lengths(live.point)[len(lengths) :]
    is_emulated = all(agent.hello.virtual for agent in agents.values())
    make = functools.partial(scene_of, is_emulated=is_emulated, by_hand=live.by_hand)
    if live.scene_key != key:
        made = await asyncio.to_thread(make, live.point, list(agents), 0, 0, lengths)
        made.take_proof(proof)
        live.scene_key, live.scene = key, made
    scene, has_ended = live.scene, steps.measurements.stop in live.starts
    assert scene
    return as_json(
        {
            "key": key,
            "scene": None if have == key else scene,
            "now": live.starts.get(steps.measurements.stop, now) - starts[0] if starts else 0,
            "is_measuring": bool(starts) and not has_ended,
            "group": live.point.groups[len(starts) - 1] if starts else None,
            "routes": [_route(live, scene, path) for path in scene.paths],
            "rates": [_rates(agents[role]) for role in scene.roles],
        }
    )


def _route(live: LiveTrial, scene: Scene, path: Path) -> list[int] | None:
    """As the nodes' next hops give it now. None if the scene has it."""
    if not live.point.observes_routes:
        return None
    addresses = [str(live.plans[role].network.address) for role in scene.roles]
    source, to = (addresses[end] for end in path.ends)
    route = [path.ends[0]]
    while route[-1] != path.ends[1] and route[-1] not in route[:-1]:
        hops = live.next_hops.get(scene.roles[route[-1]], [])
        vias: Mapping[str | None, str | None] = {h.source: h.via for h in hops if h.to == to}
        if (via := vias.get(source) or vias.get(None)) not in addresses:
            break
        route.append(addresses.index(str(via)))
    return route


def _rates(agent: Agent) -> tuple[float, float]:
    """Bits a second that it sends, and that it receives."""
    if len(agent.live) < 2:
        return 0, 0
    before, now = (sample.totals for sample in agent.live)
    if (seconds := now.seconds - before.seconds) <= 0:
        return 0, 0
    sent, received = now.tx_bytes - before.tx_bytes, now.rx_bytes - before.rx_bytes
    return max(0, round(sent * 8 / seconds)), max(0, round(received * 8 / seconds))
