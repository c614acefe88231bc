"""What is known of a run while it goes. Nodes send news only while somebody asks for it."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from hoplab.engine.analysis.artifacts import LogEntry, entry_of
from hoplab.engine.analysis.proof import judge_topology
from hoplab.engine.analysis.reports import NodeReport
from hoplab.experiment.experiment import Point
from hoplab.experiment.plan import Plan
from hoplab.kinds.measurements.data import Phase
from hoplab.model.results.proof import TopologyResult
from hoplab.model.results.trial import TrialHead
from hoplab.model.wire.messages import News
from hoplab.model.wire.programs import LogLine
from hoplab.model.wire.routing import NextHop
from hoplab.output.scene import Scene

_WATCHED_SECONDS = 15
_MOST_LINES = 20_000


@dataclass
class LiveTrial:
    """Nothing here is signed or kept. The result comes from the batches alone."""

    head: TrialHead
    point: Point
    plans: Mapping[str, Plan]
    reports: dict[str, NodeReport] = field(default_factory=dict)
    """They hold only the proofs."""
    next_hops: dict[str, list[NextHop]] = field(default_factory=dict)
    starts: dict[int, float] = field(default_factory=dict)
    """By step: when it began, on the monotonic clock."""
    by_hand: Phase | None = None
    """Its links, if a user has changed them."""
    scene: Scene | None = None
    """For the console's map, with what it was made from."""
    scene_key: str = ""
    _judged: tuple[int, TopologyResult] | None = None

    def report_of(self, role: str) -> NodeReport:
        if role not in self.reports:
            self.reports[role] = NodeReport(self.plans[role], [])
        return self.reports[role]

    def proof(self) -> TopologyResult:
        """As far as it has been taken."""
        reports = {role: self.report_of(role) for role in self.plans}
        count = sum(len(report.steps) for report in reports.values())
        if not self._judged or self._judged[0] != count:
            self._judged = count, judge_topology(self.point, reports)
        return self._judged[1]


class Feed:
    def __init__(self, on_first_watcher: Callable[[], None]) -> None:
        self.trial: LiveTrial | None = None
        self._on_first_watcher = on_first_watcher
        self._watched_until = 0.0
        self._lines: deque[tuple[int, LogEntry]] = deque(maxlen=_MOST_LINES)
        self._heard: set[tuple[str, float]] = set()
        self._more = asyncio.Event()

    @property
    def is_watched(self) -> bool:
        return time.monotonic() < self._watched_until

    def watch(self) -> bool:
        """Says whether the nodes were sending news already."""
        was_watched, self._watched_until = self.is_watched, time.monotonic() + _WATCHED_SECONDS
        if not was_watched:
            self._on_first_watcher()
        return was_watched

    def begin_trial(self, head: TrialHead, point: Point, plans: Mapping[str, Plan]) -> LiveTrial:
        self.trial = LiveTrial(head, point, plans)
        self._heard.clear()
        self.wake()
        return self.trial

    def take_news(self, role: str, news: News) -> None:
        if self.trial and news.trial == self.trial.head.index:
            self.trial.report_of(role).steps |= {report.step: report for report in news.steps}
            if news.next_hops is not None:
                self.trial.next_hops[role] = news.next_hops
            self.take_log(role, news.log)

    def take_log(self, role: str, lines: list[LogLine]) -> None:
        """A trial's last batch has all of its lines again."""
        for line in lines:
            if self.trial and (role, line.time_s) not in self._heard:
                self._heard.add((role, line.time_s))
                # From the clock, so that it still rises when the run goes to another attempt.
                number = max(time.time_ns() // 1000, self._lines[-1][0] + 1 if self._lines else 0)
                self._lines.append((number, entry_of(self.trial.head, role, line)))
        if lines:
            self.wake()

    def lines_after(self, number: int) -> tuple[list[LogEntry], int]:
        """In order of time, and with the number from which to go on."""
        found = [each for each in self._lines if each[0] > number]
        entries = sorted((entry for _, entry in found), key=lambda entry: entry.time)
        return entries, found[-1][0] if found else number

    def wake(self) -> None:
        self._more.set()
        self._more = asyncio.Event()

    async def wait(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._more.wait(), seconds)
