"""Small jobs, each beside the last release's time for it in the same round."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.scale.common import show, span, timed
from tests.support.harness import ROOT, Hoplab, Lab, rtt

ROUNDS, TRIALS = 5, 20
_IDLE_SECONDS = 8


def released() -> Path:
    """The folder of the last release, built."""
    subprocess.run([ROOT / "scripts/released"], check=True)
    return ROOT / "build/released"


@contextlib.contextmanager
def today_and_released() -> Iterator[tuple[Hoplab, Hoplab]]:
    release = released()
    with contextlib.ExitStack() as stack:
        folders = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        own, old = (stack.enter_context(contextlib.closing(Hoplab(each))) for each in folders)
        old.env["PYTHONPATH"] = str(release / "controller/src")
        old.env["HOPLAB_AGENT"] = str(release / "hoplab-agent")
        del own.env["HOPLAB_LINGER"]
        yield own, old


def compare(
    what: str, both: tuple[Hoplab, Hoplab], measure: Callable[[Hoplab], float], unit: str
) -> None:
    """The first round only warms up."""
    _, *rounds = ([measure(each) for each in both] for _ in range(1 + ROUNDS))
    show(what, [own for own, _ in rounds], unit)
    show("  the release", [old for _, old in rounds], unit)
    show("  ratio", [own / old for own, old in rounds])


def seconds_of(*arguments: object) -> Callable[[Hoplab], float]:
    return lambda hoplab: timed(lambda: hoplab(*arguments))


def idle_agents(both: tuple[Hoplab, Hoplab]) -> None:
    """After a run that signed its packets."""
    for hoplab in both:
        Lab(hoplab)
        hoplab.run(protocol="scp", measure=[rtt()])
    time.sleep(_IDLE_SECONDS)
    for name, hoplab in zip(("An idle agent", "  the release"), both, strict=True):
        memory = hoplab.agent("v2").memory_full_info()
        show(f"{name}, resident", [memory.rss / 1e6], "MB")
        show("    of which no file's", [(memory.rss - memory.shared) / 1e6], "MB")


def main() -> None:
    with today_and_released() as both:
        file = both[0].write({"measure": [rtt(11, "100ms")]})
        compare("`hoplab run --local` of one second", both, seconds_of("run", "--local", file), "s")
        for arguments in (["show"], ["runs"], ["validate", str(file)]):
            compare(f"`hoplab {arguments[0]}`", both, seconds_of(*arguments), "s")

        def per_trial(hoplab: Hoplab) -> float:
            return 1000 * span(hoplab.run(measure=[rtt(1)], repeat=TRIALS)) / TRIALS

        compare("A trial of one probe on four nodes", both, per_trial, "ms")
        idle_agents(both)
