"""What a trial's nodes said and wrote, from their batches."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby

from hoplab.model.results.base import Result
from hoplab.model.results.trial import TrialHead
from hoplab.model.wire.base import Signed, Wire
from hoplab.model.wire.programs import FilePiece, LogLine

Batches = Iterable[tuple[str, Signed]]
"""Each with its role."""
_LONGEST_SECONDS = 10**8


class LogEntry(Result):
    time: datetime
    """The trial's start by the controller's clock, plus the node's own count since."""
    trial: int
    role: str
    source: str
    """`agent`, or a program."""
    text: str


class _Artifacts(Wire):
    files: list[FilePiece] = []
    log: list[LogLine] = []


def log_of(trial: TrialHead, batches: Batches) -> list[LogEntry]:
    """Of all nodes, in order of time."""
    entries = [
        LogEntry(
            time=trial.started_at + timedelta(seconds=min(abs(line.time_s), _LONGEST_SECONDS)),
            trial=trial.index,
            role=role,
            source=line.source,
            text=line.text,
        )
        for role, signed in batches
        for line in _Artifacts.model_validate_json(signed.payload).log
    ]
    return sorted(entries, key=lambda entry: entry.time)


def files_of(batches: Batches) -> Iterator[tuple[str, str, bytes]]:
    """Each with its role and its name."""
    pieces = (
        (role, piece)
        for role, signed in batches
        for piece in _Artifacts.model_validate_json(signed.payload).files
    )
    for (role, name), own in groupby(pieces, lambda each: (each[0], each[1].name)):
        yield role, name, b"".join(piece.data for _, piece in own)
