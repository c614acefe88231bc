"""The emulated air during one trial. It emulates measurements, and lets proofs pass."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

from hoplab.engine.plan.layout import StepLayout
from hoplab.model.results.packet_path import AirModel, AirTally
from hoplab.util.seeded_random import draw

Period = int | Mapping[str, int] | None
"""A seed, a seed under the key `held` for work by hand, or None for no emulation."""
Switch = Callable[[Period], Awaitable[AirTally]]
"""Begins a period, and gives the tally of the one before."""
OpenAir = Callable[[list[str], Mapping[str, Any]], AbstractAsyncContextManager[Switch]]
"""Takes the nodes' names and the air's settings."""


class TrialAir:
    def __init__(
        self, switch: Switch, script: StepLayout, ticket: str, model: AirModel, routes: bool = False
    ) -> None:
        """With `routes`, a daemon finds its routes under the medium too."""
        self._switch, self._measurements, self._ticket = switch, script.measurements, ticket
        self._emulated = range(script.measurements.start - routes, script.measurements.stop)
        self._overflowed = 0
        self._before_hold: AirTally | None = None
        self.model = model
        self.tallies: list[AirTally] = []
        """One for each measurement."""

    async def hold(self) -> None:
        """Emulates until the next step begins. What happens meanwhile is in no tally."""
        self._before_hold = await self._switch({"held": draw(f"{self._ticket}:air:held", 8)})

    async def begin(self, step: int) -> None:
        seed = draw(f"{self._ticket}:air:{step}", 8) if step in self._emulated else None
        tally = await self._switch(seed)
        tally, self._before_hold = self._before_hold or tally, None
        if step - 1 in self._measurements:
            overflowed, self._overflowed = tally.overflowed + self._overflowed, 0
            self.tallies.append(tally.model_copy(update={"overflowed": overflowed}))
        elif step - 1 in self._emulated:
            # Frames that the host lost would lengthen the time to converge.
            self._overflowed = tally.overflowed
