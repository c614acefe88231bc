from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from hoplab.measurements.base import Column, Evidence, Measurement, Site, Summary
from hoplab.spec import limits
from hoplab.wire.base import U16, U32, Task

# A full-size broadcast takes 12 ms at Wi-Fi's lowest rate.
_TURN_MS = 25


class SurveyTask(Task):
    type: Literal["survey"] = "survey"
    port: U16
    count: U32
    interval_ms: U32
    offset_ms: U32


class Survey(Measurement):
    """The share of each node's full-size broadcasts that reach each other node."""

    type: Literal["survey"] = "survey"
    count: Annotated[int, Field(ge=1, le=1000)] = 20
    """Probes from each node."""

    task = SurveyTask
    needs_topology = False
    method = "Each node broadcast {count} full-size probes, and the others counted them."
    figures = ("pairs_heard", "pairs")
    columns = (Column("Heard", "pairs", ("pairs_heard",)),)

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[str]:
        return {"relay"}

    @property
    def paths(self) -> list[tuple[str, str]]:
        return []

    @property
    def expected_seconds(self) -> float:
        return 1 + self.count * _TURN_MS * 4 / 1000

    @property
    def timeout_seconds(self) -> float:
        return 20 + self.count * _TURN_MS * limits.ROLES / 1000

    def tasks(self, site: Site) -> dict[str, Task]:
        interval = _TURN_MS * len(site.addresses)
        return {
            role: SurveyTask(
                port=site.port, count=self.count, interval_ms=interval, offset_ms=turn * _TURN_MS
            )
            for turn, role in enumerate(site.addresses)
        }

    def summarise(self, evidence: Mapping[str, Evidence]) -> Summary:
        if not all("heard" in each.facts for each in evidence.values()):
            return Summary({"heard": None}, error="a node did not report")
        heard = {
            listener: {
                sender: own.facts["heard"].get(theirs.link_address, 0) / self.count
                for sender, theirs in evidence.items()
                if sender != listener
            }
            for listener, own in evidence.items()
        }
        shares = [share for senders in heard.values() for share in senders.values()]
        return Summary(
            {"heard": heard, "pairs": len(shares), "pairs_heard": sum(map(bool, shares))}
        )
