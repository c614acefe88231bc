"""What an interruption costs a run."""

from dataclasses import dataclass
from typing import Literal

MOST_LOST = 3
"""Trials in a row. It ends a run that itself brings a node or the controller down."""
_LEAST_STALLS = 2
_LONGEST_PAUSE_SECONDS = 15


@dataclass(frozen=True)
class Fault:
    """Something that interrupted a run, and that may pass."""

    cause: Literal["node", "controller"]
    reason: str
    role: str | None = None
    """The role whose node was at fault, if it was one alone."""


CONTROLLER_STOPPED = Fault("controller", "the controller or its database stopped")
DISK_FULL = Fault("controller", "the controller's disk was full")


def most_stalls(retries: int) -> int:
    """Interruptions in a row before a trial has begun. They spoil nothing, so some are allowed
    even without retries."""
    return max(retries, _LEAST_STALLS)


def pause_seconds(in_a_row: int) -> float:
    """Before the next attempt. A fault that returns at once must not use up the retries at once."""
    return 0 if in_a_row < 2 else min(2.0 ** (in_a_row - 2), _LONGEST_PAUSE_SECONDS)
