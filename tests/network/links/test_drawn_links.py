"""A figure is within its range, or null with a reason, or carries a warning. The last two are rare.

CI takes the first few draws that are quick. `make links` takes the first 300, whatever they are.
"""

import contextlib
import json
import os
import queue
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest

from hoplab.engine.analysis.summary import look_up
from tests.network.links.arithmetic import RANGES
from tests.network.links.draws import Draw
from tests.support.harness import Hoplab, Lab

DRAWS = int(os.environ.get("HOPLAB_DRAWS", 0))
FIRST = int(os.environ.get("HOPLAB_FIRST_DRAW", 0))
# Most draws only wait, so several labs take them side by side.
LABS = 10 if DRAWS else 3
_SHORT_FORM, _RARE = 18, 0.08


def verdicts(draw, run):
    """Each figure's verdict and name, and what was said of it."""
    [trial] = run["trials"]
    if trial["status"] == "invalid":
        # Only the host may spoil a trial, and never the link.
        yield "null" if "could not keep up" in trial["error"] else "WRONG", "trial", trial["error"]
        return
    if len(trial["measurements"]) < len(draw.experiment["measure"]):
        yield "WRONG", "trial", trial["error"]
    for place, found in enumerate(trial["measurements"]):
        own = [
            w for w in trial["warnings"] if w.startswith((f"measure[{place}]", "the host ran late"))
        ]
        said = "; ".join(filter(None, [found["error"], *own]))
        for figure, (low, high) in RANGES[found["type"]](draw, found):
            value, name = look_up(found, figure), f"{found['type']}.{figure}"
            if value is None:
                yield "null" if said else "WRONG", name, said
            elif low - 1e-9 <= value <= high + 1e-9:
                yield "right", name, ""
            else:
                yield (
                    "warned" if own else "WRONG",
                    name,
                    f"{value:g}, not {low:g} to {high:g}. {said}",
                )


def take(draws, labs, at_once):
    def one(draw):
        hoplab = labs.get()
        try:
            output, complaints = hoplab.start_run(**draw.experiment).communicate(timeout=1500)
        finally:
            labs.put(hoplab)
        assert output, f"{draw}: {complaints}"
        found = list(verdicts(draw, json.loads(output)))
        for verdict, name, said in (each for each in found if each[0] != "right"):
            print(f"{verdict} {name}: {said} ({draw})", flush=True)
        return found

    with ThreadPoolExecutor(at_once) as pool:
        return [each for found in pool.map(one, draws) for each in found]


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.timeout(600 + 30 * DRAWS)
def test_every_figure_on_drawn_links_is_right_or_says_why_not(tmp_path_factory):
    every = map(Draw.of, count(FIRST))
    draws = list(
        islice(every, DRAWS) if DRAWS else islice((d for d in every if d.is_quick), _SHORT_FORM)
    )
    labs = queue.Queue()
    with contextlib.ExitStack() as stack:
        for _ in range(LABS):
            hoplab = stack.enter_context(contextlib.closing(Hoplab(tmp_path_factory.mktemp("lab"))))
            Lab(hoplab)
            labs.put(hoplab)
        # The slowest first, so that no lab is left with one at the end.
        patient = sorted((d for d in draws if not d.needs_the_host), key=lambda d: -d.one_way(1448))
        found = take(patient, labs, LABS) + take([d for d in draws if d.needs_the_host], labs, 1)
    counts = Counter(verdict for verdict, _, _ in found)
    print(f"{len(draws)} draws, {len(found)} figures: {dict(counts)}")
    assert [each for each in found if each[0] == "WRONG"] == []
    assert counts["null"] + counts["warned"] <= _RARE * len(found)
