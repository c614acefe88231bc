"""An experiment from its file on disk."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hoplab.errors import BadInput, printable
from hoplab.experiment import tree
from hoplab.experiment.decode import decode
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load, load_plots
from hoplab.experiment.movement import trace_text
from hoplab.experiment.overrides import overridden
from hoplab.experiment.plots import PlotSpec
from hoplab.experiment.write import as_yaml
from hoplab.model import limits


def start_of(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    """Enough of it to tell whether it is too large."""
    with path.open("rb") as stream:
        return stream.read(limit + 1)


def _content(file: Path) -> bytes:
    try:
        return start_of(file)
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None


def read(file: Path, settings: Sequence[str] = ()) -> tuple[str, dict[str, str], Experiment]:
    """The file's text, that of the profiles and graphs which it names, and what it means."""
    return interpret(_content(file), file, settings)


def read_plots(file: Path) -> list[PlotSpec]:
    return load_plots(_content(file), str(file))


def interpret(
    data: bytes, file: Path, settings: Sequence[str] = ()
) -> tuple[str, dict[str, str], Experiment]:
    named: dict[str, bytes] = {}

    def beside(path: str) -> bytes:
        if path not in named:
            named[path] = start_of(file.parent / path, limits.TRACE_BYTES)
        return named[path]

    experiment, source = load(data, str(file), beside, settings), decode(data)
    if settings:
        # The run keeps a text that gives the same experiment by itself.
        origin = printable(" --set ".join([file.name, *settings]))
        keys = overridden(tree.parse(source)[0], settings).plain()
        source = f"# {origin}\n{as_yaml(tree.typed(keys))}"
    return source, texts_of(named, experiment), experiment


def texts_of(named: Mapping[str, bytes], experiment: Experiment) -> dict[str, str]:
    """Of the profiles, graphs and traces among the files that an experiment named."""
    traces = {point.mobility.file for point in experiment.points if point.mobility}
    return {
        path: trace_text(path, data) if path in traces else decode(data, limits.MAP_BYTES)
        for path, data in named.items()
        if path not in experiment.files
    }
