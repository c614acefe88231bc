"""One run of a small experiment, and what a fault did to it."""

import json
import time
from datetime import UTC, datetime
from uuid import uuid4

from hoplab.engine.plan.layout import FIRST_MEASUREMENT_STEP
from tests.support.harness import eventually, flow, rtt

PROBES, RATE = 20, 200_000
PROTOCOLS = ["plain", "scp"]
EXPERIMENT = {
    "name": "faults",
    "nodes": list("abd"),
    "topology": {"chain": list("abd")},
    "protocol": "$protocol",
    "measure": [
        rtt(PROBES, "10ms"),
        flow("udp", rate=f"{RATE}bit/s", size=500, duration="1s", tool="iperf3"),
    ],
    "sweep": {"protocol": PROTOCOLS},
    # A busy machine stalls nodes too, and that must not use up the retries.
    "recovery": {"retries": 50},
}
# Nodes pass one barrier before each step and one after it. Two steps of proof come last.
PROBES_START = 2 * FIRST_MEASUREMENT_STEP
FLOW_START, LAST_BARRIER = PROBES_START + 2, PROBES_START + 7


class Case:
    def __init__(self, stand, dice, repeat=1):
        self.stand, self.dice, self.run = stand, dice, str(uuid4())
        self.record = stand.tap.records[self.run]
        self.repeat, self.endings = repeat, {"succeeded"}
        """What the run must come to."""
        self.finished = []
        """The trials that had succeeded before the fault."""
        self.struck_at, self.victims = None, []
        self.destroyed = set()
        """Signatures of the batches that the fault destroyed."""
        self.story = []
        source = json.dumps(EXPERIMENT | {"seed": dice.randrange(100), "repeat": repeat})
        body = {"id": self.run, "source": source}
        stand.ask("POST", "runs", first=dice.randrange(2), json=body).raise_for_status()

    def note(self, text):
        self.story.append(f"{datetime.now(UTC):%H:%M:%S.%f}"[:-3] + f" {text}")

    def strike(self, what, victims=()):
        """Call it as the fault begins. `victims` are the names of the nodes that it hits."""
        self.struck_at, self.victims = datetime.now(UTC), list(victims)
        self.note(" ".join([what, *victims]))

    def hold(self, seconds):
        """Lets the fault last."""
        time.sleep(seconds)
        self.note(f"held for {seconds:.2f} s")

    def await_moment(self, barrier=None):
        """Counted in the controller's orders, so that it is the same on a slow machine.

        Half of all moments lie in a measurement, where a fault could spoil a figure. The others
        follow any order, from the lease to the last barrier.
        """
        position, seconds = self.dice.randrange(len(PROTOCOLS)), 0
        if barrier is None and self.dice.random() < 0.5:
            barrier, length = self.dice.choice([(PROBES_START, 0.2), (FLOW_START, 1)])
            seconds = self.dice.uniform(0, length)
        elif barrier is None:
            barrier, seconds = self.dice.randint(-2, LAST_BARRIER), self.dice.uniform(0, 0.05)
        if barrier == -2:
            position, barrier = -1, 0
        self.note(f"the moment is {seconds:.2f} s after barrier {barrier} at position {position}")
        if position > 0:
            self.stand.tap.await_progress(self.run, (position, -1))
            self.note_finished_trials()
        self.stand.tap.await_progress(self.run, (position, barrier))
        time.sleep(seconds)

    def note_finished_trials(self):
        self.finished += [t for t in self.result()["trials"] if t["status"] == "succeeded"]

    def result(self):
        return self.stand.get(f"runs/{self.run}")

    def has_ended(self):
        return bool(self.stand.get(f"runs/{self.run}/progress")["finished_at"])

    def await_end(self):
        last = {}

        def follow():
            after = {"cursor": last["cursor"]} if last else {}
            last.update(self.stand.get(f"runs/{self.run}/progress", **after))
            return last

        eventually(follow, lambda now: now["finished_at"], seconds=150)
