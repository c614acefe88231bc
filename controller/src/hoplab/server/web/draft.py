"""An experiment in the editor, with the files that it names."""

import asyncio
import errno
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Self

from pydantic import TypeAdapter, ValidationError

from hoplab.errors import BadInput
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load
from hoplab.model.wire.base import Bytes
from hoplab.studies import replay

_FILES = TypeAdapter(dict[str, Bytes])


@dataclass
class Draft:
    source: str
    added: Mapping[str, bytes]
    """By name. A browser does not tell a file's folder."""
    inherited: Mapping[str, bytes]
    """By path: those of the run that this is a copy of."""
    used: dict[str, bytes] = field(default_factory=dict)
    """By the path that the experiment gives, once it is loaded."""

    @classmethod
    def of(cls, form: Mapping[str, str], inherited: Mapping[str, bytes]) -> Self:
        try:
            added = _FILES.validate_json(form.get("files") or "{}")
        except ValidationError:
            raise BadInput("the form's files cannot be read. Add them again.") from None
        return cls(form.get("source", "").replace("\r\n", "\n"), added, inherited)

    async def load(self) -> Experiment:
        return await asyncio.to_thread(load, self.source, "experiment", self._read)

    def _read(self, path: str) -> bytes:
        name = PurePosixPath(path).name
        if name in self.added and any(p != path and p.endswith(f"/{name}") for p in self.used):
            raise OSError(errno.EEXIST, "another file has the same name. Use `hoplab run`")
        for found in (self.added.get(name), self.inherited.get(path), replay.shipped_file(path)):
            if found is not None:
                return self.used.setdefault(path, found)
        raise OSError(errno.ENOENT, "it is missing. Give it with the button Add files")
