"""The fleet, the queue and the history."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Annotated, Literal, get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from hoplab.engine.analysis.conditions import HOT_CELSIUS, LOW_BATTERY_PERCENT
from hoplab.experiment.differences import in_words
from hoplab.kinds.radios import RADIOS
from hoplab.model.results.run import UNFINISHED, NodeStatus
from hoplab.model.results.trial import Status
from hoplab.model.section import fold
from hoplab.model.wire.abilities import FILTER
from hoplab.model.wire.messages import Gauges
from hoplab.server.api.context import Parts
from hoplab.server.api.runs import Word
from hoplab.server.store import reservations
from hoplab.server.store import search as finding
from hoplab.server.web.pages import page

router = APIRouter()

_PAGE = 50
_LONGEST_QUEUE = 500
_SILENT_SECONDS = 10


def _troubles(node: NodeStatus, gauges: Gauges, silent: float) -> Iterator[str]:
    if node.condition:
        yield f"{node.condition}: {node.reason}" if node.reason else node.condition
    if node.outdated:
        yield "outdated agent"
    if node.unrestored:
        yield f"not restored: {node.unrestored}"
    if node.state != "offline" and silent > _SILENT_SECONDS:
        yield f"silent for {silent:.0f} s"
    if gauges.get("on_battery") and gauges.get("battery_ratio", 1) * 100 < LOW_BATTERY_PERCENT:
        yield "low battery"
    if gauges.get("temperature_celsius", 0) >= HOT_CELSIUS:
        yield "hot"
    if FILTER not in node.abilities:
        yield "no MAC filter"


@router.get("/")
async def fleet(request: Request, parts: Parts) -> Response:
    agents = {agent.hello.name: agent for agent in parts.dispatcher.fleet.shown}
    rows = []
    for node, _ in await parts.nodes():
        agent = agents.get(node.name)
        # The one-machine lab makes and removes virtual nodes as runs need them.
        if node.virtual and node.state == "offline" and parts.is_one_machine:
            continue
        gauges = agent.live[-1].gauges if agent and agent.live else {}
        troubles = list(_troubles(node, gauges, agent.silent_seconds if agent else 0))
        radios = [kind.label for kind in RADIOS.values() if kind.ability in node.abilities]
        rows.append({"node": node, "gauges": gauges, "radios": radios, "troubles": troubles})
    return page(request, "fleet.html", rows=rows)


@router.get("/queue")
async def queue(request: Request, parts: Parts) -> Response:
    waiting = await parts.database(
        finding.runs, finding.Filter(statuses=UNFINISHED), _LONGEST_QUEUE, 0
    )
    in_turn = sorted(waiting, key=lambda run: (run.status != "running", run.created_at))
    calendar = await parts.database(reservations.coming)
    return page(
        request,
        "queue.html",
        runs=in_turn,
        calendar=calendar,
        is_cut=len(waiting) == _LONGEST_QUEUE,
    )


class Asked(BaseModel):
    """The history's form. A field that is left empty filters nothing."""

    search: Word = ""
    status: Status | Literal[""] = ""
    tag: Word = ""
    user: Word = ""
    since: date | Literal[""] = ""
    until: date | Literal[""] = ""
    where: Word = ""
    offset: Annotated[int, Field(ge=0, lt=2**31)] = 0

    @property
    def filter(self) -> finding.Filter:
        return finding.Filter(
            search=self.search,
            statuses=[self.status] if self.status else [],
            tags=fold(self.tag).replace("\0", "").split(),
            owner=self.user,
            since=datetime.combine(self.since, time.min, UTC) if self.since else None,
            before=datetime.combine(self.until, time.max, UTC) if self.until else None,
            # The form is sent while a user types, so half a setting is no mistake yet.
            where=[each for each in self.where.split(",") if re.search(r"\S\s*=\s*\S", each)],
        )


@router.get("/runs")
async def past(request: Request, parts: Parts, asked: Annotated[Asked, Query()]) -> Response:
    found = await parts.database(finding.runs, asked.filter, _PAGE + 1, asked.offset)
    given = asked.model_dump(exclude_defaults=True, exclude={"offset"})

    def at(start: int) -> str:
        return f"/runs?{urlencode(given | {'offset': max(start, 0)})}"

    return page(
        request,
        "history.html",
        runs=found[:_PAGE],
        asked=asked,
        is_filtered=bool(given),
        in_words=in_words,
        statuses=get_args(Status),
        newer=asked.offset and at(asked.offset - _PAGE),
        older=len(found) > _PAGE and at(asked.offset + _PAGE),
    )
