"""Routes that check experiments without running them."""

import asyncio
from typing import Annotated, Any
from uuid import uuid4

from fastapi import APIRouter
from pydantic import BaseModel, Field

from hoplab.engine.schedule.preview import Preview, preview
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load, no_files
from hoplab.experiment.schema import json_schema
from hoplab.model.problems import InvalidExperiment, Problem
from hoplab.model.wire.base import Bytes
from hoplab.server.api.context import Body, Experimenter, Parts
from hoplab.server.store import queue

router = APIRouter(tags=["experiments"])


class ExperimentText(Body):
    source: str
    """The YAML file's text."""
    filename: Annotated[str, Field(max_length=4096)] = "experiment"
    """For error messages."""
    files: dict[str, str] = {}
    """The text of each device profile and graph, by the path that the experiment gives."""
    attachments: dict[str, Bytes] = {}
    """What the experiment lists under `files`, as base64."""

    async def load(self) -> Experiment:
        return await asyncio.to_thread(load, self.source, self.filename, self._read)

    def _read(self, path: str) -> bytes:
        if path in self.attachments:
            return self.attachments[path]
        if path not in self.files:
            return no_files(path)
        return self.files[path].encode(errors="replace")


class Validation(BaseModel):
    valid: bool
    trials: int | None = None
    problems: list[Problem] = []


@router.post("/validate")
async def validate(text: ExperimentText) -> Validation:
    """Lists every mistake in an experiment."""
    try:
        return Validation(valid=True, trials=(await text.load()).trial_count)
    except InvalidExperiment as invalid:
        return Validation(valid=False, problems=invalid.problems)


@router.post("/plan")
async def plan(parts: Parts, caller: Experimenter, text: ExperimentText) -> Preview:
    """The trials, nodes, rules and duration of a run, without starting it."""
    experiment, nodes_by_role, obstacle = await text.load(), None, None
    if not parts.is_one_machine:
        entry = queue.Entry(uuid4(), text.source, experiment, False, "normal")
        online = parts.dispatcher.fleet.inventories
        nodes_by_role, obstacle = await parts.database(queue.preview_nodes, caller, entry, online)
    return await asyncio.to_thread(preview, experiment, nodes_by_role, obstacle)


@router.get("/schema")
def schema() -> dict[str, Any]:
    """The JSON Schema of an experiment file."""
    return json_schema()
