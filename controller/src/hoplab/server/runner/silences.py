"""Real nodes that drop out during a trial, and are back before their lease lapses."""

from collections import Counter
from collections.abc import Mapping

from hoplab.server.agents.fleet import Agent

TICK_SECONDS = 0.5
SHORTEST_SECONDS = 3
"""An agent sends a live sample each second."""


class Silences:
    """It counts ticks and not time, so a controller that was frozen finds no node silent."""

    def __init__(self, agents_by_role: Mapping[str, Agent]) -> None:
        self._agents = {r: agent for r, agent in agents_by_role.items() if not agent.hello.virtual}
        self._heard_at: dict[str, float] = {}
        self._ticks, self._longest = Counter[str](), Counter[str]()
        self.seconds: dict[str, float] = {}
        """By role, of those that were silent before the trial's last barrier so far."""

    def begin_trial(self) -> None:
        self._ticks.clear()
        self._longest.clear()
        self.seconds = {}

    def tick(self) -> None:
        for role, agent in self._agents.items():
            is_silent = self._heard_at.get(role) == agent.heard_at
            self._ticks[role] = self._ticks[role] + 1 if is_silent else 0
            self._longest[role] = max(self._longest[role], self._ticks[role])
            self._heard_at[role] = agent.heard_at

    def note_barrier(self) -> None:
        """After the last one, a long upload may keep a node silent, and nothing is measured."""
        lasted = {role: ticks * TICK_SECONDS for role, ticks in self._longest.items()}
        self.seconds = {role: each for role, each in lasted.items() if each >= SHORTEST_SECONDS}
