"""A run's output files and captures, written to a folder."""

import json
from collections.abc import Iterator
from pathlib import Path

from hoplab.engine.analysis.artifacts import files_of
from hoplab.errors import BadInput, printable
from hoplab.experiment.experiment import Experiment
from hoplab.model.problems import quoted
from hoplab.output.bundle.contents import SOURCE, Contents


def _write(folder: Path, name: str, data: bytes) -> Path:
    """A node or a bundle's author chose the name."""
    parts = [printable(part).replace("\\", "_") for part in name.split("/")]
    if any(part in ("", ".", "..") or Path(part).name != part for part in parts):
        raise BadInput(f"the file {quoted(name)} would leave the folder")
    path = folder.joinpath(*parts)
    try:
        if path.exists() and path.read_bytes() != data:
            raise BadInput(f"{path} is there, with other content. Choose another folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    return path


def unpack(contents: Contents, folder: Path) -> Iterator[Path]:
    for trial in contents.result.trials:
        for role, name, data in files_of(contents.batches(trial.index)):
            yield _write(folder, f"trial-{trial.index}/{role}/{name}", data)


def unpack_inputs(contents: Contents, folder: Path) -> Iterator[Path]:
    """With the experiment as it would be replayed, which its text need not match."""
    resolved = contents.result.experiment
    yield _write(folder, SOURCE, contents.source.encode())
    keys = {key: value for key, value in resolved.items() if key != "files"}
    yield _write(folder, "resolved.json", json.dumps(keys, indent=1).encode())
    for name, data in Experiment.stored(resolved).files.items():
        yield _write(folder, name, data)
