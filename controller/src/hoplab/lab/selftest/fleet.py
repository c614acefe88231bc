"""The nodes under test, and running small experiments on them."""

import contextlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

from hoplab.client import Client
from hoplab.engine.plan.layout import FIRST_MEASUREMENT_STEP
from hoplab.errors import Conflict, HoplabError
from hoplab.model.results.run import NodeStatus
from hoplab.model.results.selftest import RUN_NAME
from hoplab.model.results.trial import TrialResult
from hoplab.model.wire.messages import Check, Inspection
from hoplab.model.wire.payloads import batch_in
from hoplab.model.wire.results import Batch
from hoplab.model.wire.sensed import StationUse

_PATIENCE_SECONDS = 180
"""For a run to start, for a node to be idle, and for a controller that is down."""


@dataclass
class Attempt:
    """A run whose roles have the nodes' names."""

    error: str | None
    trials: list[TrialResult] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)

    @property
    def unfit(self) -> dict[str, str]:
        """The nodes that could not set a trial up, and why."""
        failures = ((batch.role, batch.end.failure) for batch in self.batches if batch.end)
        return {node: why.message for node, why in failures if why and why.kind == "setup"}

    def stations(self, trial: int, node: str, measurement: int = 0) -> list[StationUse] | None:
        """As the driver gave them. The result leaves out those that hoplab does not trust."""
        own = (batch for batch in self.batches if (batch.trial, batch.role) == (trial, node))
        step = FIRST_MEASUREMENT_STEP + measurement
        uses = (each.wifi for batch in own for each in batch.steps if each.step == step)
        return next((use.stations for use in uses if use), None)


def pings(source: str, to: str, count: int = 10) -> dict[str, Any]:
    return {"type": "rtt", "from": source, "to": to, "count": count, "interval": "25ms"}


class Fleet:
    def __init__(self, client: Client, say: Callable[[str], None]) -> None:
        self.client, self.say = client, say
        self.nodes: dict[str, NodeStatus] = {}
        self.before: dict[str, Inspection] = {}
        self.latest: dict[str, Inspection] = {}
        self.hears: dict[str, list[str]] = defaultdict(list)
        """The nodes that each has a working link with, in an ad hoc cell."""

    def add(self, node: NodeStatus) -> None:
        self.nodes[node.name], self.before[node.name] = node, self.inspect(node.name)

    def inspect(self, name: str) -> Inspection:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                self.latest[name] = self.client.inspect(name)
                return self.latest[name]
            except Conflict as error:
                if time.monotonic() > deadline:
                    raise
                self.say(f"waiting: {error}")
                time.sleep(1)

    def able(self, ability: str) -> list[str]:
        return [name for name, node in self.nodes.items() if ability in node.abilities]

    def check_of(self, name: str, ability: str) -> Check | None:
        return next((each for each in self.latest[name].checks if each.ability == ability), None)

    def attempt(self, what: str, names: Sequence[str], **keys: Any) -> Attempt:
        """The first node founds the cell, if there is one."""
        self.say(what)
        written = {"name": RUN_NAME, "description": what, "topology": {"full": list(names)}}
        written |= {"nodes": {name: {"name": name} for name in names}}
        # A node that drops out is a finding.
        written |= {"recovery": {"wait": "0s"}}
        run, began = uuid4(), time.monotonic()
        try:
            self.client.submit(run, json.dumps(written | keys), RUN_NAME, virtual=False)
        except Conflict as refusal:
            return Attempt(str(refusal))
        try:
            for progress in self.client.follow(run, _PATIENCE_SECONDS):
                if progress.waiting_for:
                    self.say(f"{what}: waits for {progress.waiting_for}")
                    if time.monotonic() - began > _PATIENCE_SECONDS:
                        self.client.cancel(run)
                        return Attempt(f"its run waited too long for {progress.waiting_for}")
        except KeyboardInterrupt:
            with contextlib.suppress(HoplabError):
                self.client.stop(run)
            raise
        result = self.client.result(run)
        error = next((trial.error for trial in result.trials if trial.error), result.error)
        return Attempt(error, result.trials, self._batches(run))

    def _batches(self, run: UUID) -> list[Batch]:
        found, after = list[Batch](), 0
        while page := self.client.request("GET", f"runs/{run}/batches", params={"after": after}):
            found += (batch_in(signed["payload"]) for signed in page)
            after = page[-1]["id"]
        return found
