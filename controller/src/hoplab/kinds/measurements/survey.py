from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from hoplab.kinds.measurements.base import Measurement
from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import Traits
from hoplab.kinds.measurements.path import LONGEST_SECONDS, SEGMENT, PathModel, milliseconds
from hoplab.model import limits
from hoplab.model.results.figures import NUMBER, Figures, InTable
from hoplab.model.wire.abilities import RELAY, Ability
from hoplab.model.wire.base import U16, U32, U64, Facts, Task

# A full-size broadcast takes 12 ms at Wi-Fi's lowest rate.
_TURN_MS = 25


def _turn_ms(path: PathModel) -> int:
    return max(_TURN_MS, milliseconds(1.1 * replace(path, added_bytes=0).channel_seconds(SEGMENT)))


class SurveyFacts(Facts):
    heard: dict[str, U64] | None = None
    """Probes that arrived, by the sender's link address."""


class SurveyTask(Task):
    type: Literal["survey"] = "survey"
    port: U16
    count: U32
    interval_ms: U32
    offset_ms: U32
    delay_ms: U32 = 0
    """How long a probe may be under way."""

    facts = (SurveyFacts,)


class SurveyFigures(Figures):
    pairs_heard: Annotated[int | None, NUMBER, InTable("Heard", unit="pairs")] = None
    """Pairs of a listener and a sender in which some probe arrived."""
    pairs: Annotated[int | None, NUMBER] = None
    """All such pairs."""
    heard: dict[str, dict[str, float]] | None = None
    """By listener, then by sender: the share of probes that arrived."""
    count: int = 0
    """The setting of that name."""


class Survey(Measurement):
    """The share of each node's full-size broadcasts that reach each other node."""

    type: Literal["survey"] = "survey"
    count: Annotated[int, Field(ge=1, le=1000)] = 20
    """Probes from each node."""

    task_types = (SurveyTask,)
    traits = Traits(needs_topology=False, counts_bytes=False)
    method = "Each node broadcast {count} full-size probes, and the others counted them."
    figures = SurveyFigures

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[Ability]:
        return {RELAY}

    @property
    def paths(self) -> list[tuple[str, str]]:
        return []

    @property
    def expected_seconds(self) -> float:
        return 1 + self.count * _TURN_MS * 4 / 1000

    def longest_seconds(self, path: PathModel) -> float:
        turns = (self.count + 1) * _turn_ms(path) * limits.ROLES / 1000
        return min(20 + turns + path.one_way(SEGMENT), LONGEST_SECONDS)

    def tasks(self, context: TaskContext) -> dict[str, Task]:
        turn_ms, delay_ms = _turn_ms(context.path), milliseconds(context.path.one_way(SEGMENT))
        return {
            role: SurveyTask(
                port=context.port,
                count=self.count,
                interval_ms=turn_ms * len(context.addresses),
                offset_ms=turn * turn_ms,
                delay_ms=delay_ms,
            )
            for turn, role in enumerate(context.addresses)
        }

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[SurveyFigures]:
        counts = {role: each.read(SurveyFacts).heard for role, each in step_data.items()}
        if None in counts.values():
            return Summary(SurveyFigures(heard=None), error="a node did not report")
        heard = {
            listener: {
                sender: (own or {}).get(theirs.link_address, 0) / self.count
                for sender, theirs in step_data.items()
                if sender != listener
            }
            for listener, own in counts.items()
        }
        shares = [share for senders in heard.values() for share in senders.values()]
        return Summary(
            SurveyFigures(heard=heard, pairs=len(shares), pairs_heard=sum(map(bool, shares)))
        )
