"""A run's output files and captures, written to a folder."""

import json
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from urllib.parse import quote

from hoplab.engine.analysis.artifacts import files_of
from hoplab.errors import BadInput
from hoplab.experiment.experiment import Experiment
from hoplab.model.problems import quoted
from hoplab.output.bundle.contents import SOURCE, Contents


class _Folder:
    """Keeps apart the names that differ, also where the file system would take them for one."""

    def __init__(self, path: Path) -> None:
        self._path, self._written = path, set[tuple[int, int]]()

    def write(self, name: str, data: bytes) -> Path:
        """A node or a bundle's author chose the name."""
        parts = ["".join(map(_harmless, part)) for part in name.split("/")]
        if any(part in ("", ".", "..") or Path(part).name != part for part in parts):
            raise BadInput(f"the file {quoted(name)} would leave the folder")
        path = wanted = self._path.joinpath(*parts)
        try:
            others = (wanted.with_stem(f"{wanted.stem}~{number}") for number in count(2))
            while path.exists() and _identity(path) in self._written:
                path = next(others)
            if path.exists() and path.read_bytes() != data:
                raise BadInput(f"{path} is there, with other content. Choose another folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            self._written.add(_identity(path))
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror}") from None
        return path


def _harmless(char: str) -> str:
    return char if char.isprintable() and char != "\\" else quote(char, errors="surrogatepass")


def _identity(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_dev, status.st_ino


def unpack(contents: Contents, folder: Path) -> Iterator[Path]:
    target = _Folder(folder)
    for trial in contents.result.trials:
        for role, name, data in files_of(contents.batches(trial.index)):
            yield target.write(f"trial-{trial.index}/{role}/{name}", data)


def unpack_inputs(contents: Contents, folder: Path) -> Iterator[Path]:
    """With the experiment as it would be replayed, which its text need not match."""
    resolved, target = contents.result.experiment, _Folder(folder)
    yield target.write(SOURCE, contents.source.encode())
    keys = {key: value for key, value in resolved.items() if key != "files"}
    yield target.write("resolved.json", json.dumps(keys, indent=1).encode())
    for name, data in Experiment.stored(resolved).files.items():
        yield target.write(name, data)
