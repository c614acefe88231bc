"""Routes that check experiments without running them."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from hoplab.api.context import Body
from hoplab.spec.experiment import Experiment
from hoplab.spec.load import load, no_files
from hoplab.spec.problems import InvalidExperiment, Problem
from hoplab.spec.schema import json_schema

router = APIRouter(tags=["experiments"])


class ExperimentText(Body):
    source: str
    """The YAML file's text."""
    filename: Annotated[str, Field(max_length=4096)] = "experiment"
    """For error messages."""
    files: dict[str, str] = {}
    """The text of each device profile, by the path that the experiment gives."""

    async def load(self) -> Experiment:
        return await asyncio.to_thread(load, self.source, self.filename, self._read)

    def _read(self, path: str) -> bytes:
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


@router.get("/schema")
def schema() -> dict[str, Any]:
    """The JSON Schema of an experiment file."""
    return json_schema()
