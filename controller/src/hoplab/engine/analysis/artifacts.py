"""What a trial's nodes said and wrote, from their batches."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby

from hoplab.errors import printable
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

    @property
    def line(self) -> str:
        """For a terminal, in local time."""
        clock = self.time.astimezone().time().isoformat("milliseconds")
        return printable(f"{clock} trial {self.trial} {self.role} {self.source}: {self.text}")

    @property
    def is_routine(self) -> bool:
        """Every agent says this in every trial."""
        return self.source == "agent" and self.text.startswith(("begins ", "restored"))


class LiveLog(Result):
    lines: list[LogEntry]
    cursor: int


class _Artifacts(Wire):
    files: list[FilePiece] = []
    log: list[LogLine] = []


def entry_of(trial: TrialHead, role: str, line: LogLine) -> LogEntry:
    at = trial.started_at + timedelta(seconds=min(abs(line.time_s), _LONGEST_SECONDS))
    return LogEntry(time=at, trial=trial.index, role=role, source=line.source, text=line.text)


def log_of(trial: TrialHead, batches: Batches) -> list[LogEntry]:
    """Of all nodes, in order of time."""
    entries = [
        entry_of(trial, role, line)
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
