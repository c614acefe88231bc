"""Injects numbered faults on several stands at once, and keeps the logs of those that fail."""

import contextlib
import json
import random
import shutil
import threading
import time
import traceback
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from tests.support.faults import checks
from tests.support.faults.case import Case
from tests.support.faults.injections import FAULTS
from tests.support.faults.stand import Stand

_TRIES = 5
_COLUMNS = ("injected", "met a run", "cost a retry", "failed")


def kind_of(number):
    """Each kind comes equally often."""
    return list(FAULTS)[number % len(FAULTS)]


class Lane:
    """A stand that is built when it is needed, so that a broken one can be replaced."""

    def __init__(self):
        self._stand = None

    @property
    def stand(self):
        self._stand = self._stand or Stand()
        return self._stand

    def close(self):
        stand, self._stand = self._stand, None
        if stand:
            stand.close()


class Campaign:
    def __init__(self, seed, numbers, reports):
        self._seed, self._waiting, self._reports = seed, deque(numbers), reports
        self._counting = threading.Lock()
        self.tally, self.failures = defaultdict(Counter), []
        self.batches = self.repeats = 0

    def run(self, lanes):
        with ThreadPoolExecutor(len(lanes)) as threads:
            try:
                list(threads.map(self._work, lanes))
            finally:
                self._waiting.clear()

    def table(self):
        rows = [(kind, self.tally[kind]) for kind in FAULTS if kind in self.tally]
        rows.append(("all", sum(self.tally.values(), Counter())))
        lines = [f"{'':28}" + "".join(f"{column:>14}" for column in _COLUMNS)]
        for kind, counts in rows:
            lines.append(f"{kind:28}" + "".join(f"{counts[column]:14}" for column in _COLUMNS))
        return "\n".join([*lines, f"{self.batches} batches acknowledged, {self.repeats} repeated"])

    def _work(self, lane):
        runs = []
        while (number := self._next()) is not None:
            stand, cases, started = lane.stand, [], time.monotonic()
            try:
                outcome = self._inject(stand, number, cases)
                runs += [case.run for case in cases]
            except Exception as error:
                outcome = self._keep_failure(stand, number, cases, error)
                runs.clear()
                lane.close()
            seconds = time.monotonic() - started
            print(f"fault {number}, {kind_of(number)}: {outcome} ({seconds:.1f} s)\n", end="")
        if runs:
            # A later fault must not have cost an earlier run anything.
            checks.every_batch_is_stored_once(lane.stand, runs)

    def _next(self):
        with contextlib.suppress(IndexError):
            return self._waiting.popleft()
        return None

    def _inject(self, stand, number, cases):
        """A fault that comes too late for its run is tried again on another."""
        kind, dice = kind_of(number), random.Random(f"{self._seed}:{number}")
        for _ in range(_TRIES):
            cases.append(case := Case(stand, dice))
            self._count(kind, "injected")
            FAULTS[kind](case)
            result = checks.everything(case)
            stand.forget_logs()
            with self._counting:
                self.batches += len(case.record.acknowledged)
                self.repeats += case.record.repeats
            if case.struck_at and case.struck_at < datetime.fromisoformat(result["finished_at"]):
                retries = checks.retries_since_the_fault(case, result)
                self._count(kind, "met a run", *["cost a retry"] * bool(retries))
                return ", ".join([result["status"], *(f"retry ({r['cause']})" for r in retries)])
        raise AssertionError(f"it missed {_TRIES} runs")

    def _count(self, kind, *columns):
        with self._counting:
            self.tally[kind].update(columns)

    def _keep_failure(self, stand, number, cases, error):
        folder = self._reports / f"{self._seed}-{number}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        story = [line for case in cases for line in (f"run {case.run}", *case.story)]
        files = stand.logs() | {"fault.txt": "\n".join([*story, traceback.format_exc()])}
        # The controllers may be what failed.
        with contextlib.suppress(Exception):
            files["nodes.json"] = json.dumps(stand.servers[0].get("nodes"), indent=1)
            files["result.json"] = json.dumps(cases[-1].result(), indent=1)
        for name, text in files.items():
            (folder / name).write_text(text)
        self._count(kind_of(number), "failed")
        head = f"fault {number} of seed {self._seed}, {kind_of(number)}; logs in {folder}"
        tail = files.get("serve.log", "")[-2000:]
        self.failures.append("\n".join([head, files["fault.txt"], tail]))
        return f"FAILED: {error!r}"[:400]
