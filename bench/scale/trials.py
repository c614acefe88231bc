"""What hoplab adds to a trial, and how that grows with trials and stored runs."""

import psycopg

from bench.scale.common import new_home, peak_megabytes, show, span, timed
from hoplab.lab.connection import Needs, local_lab
from hoplab.lab.folder import Folder
from hoplab.lab.postgres import private_url
from tests.support.harness import rtt
from tests.support.watched import MANY_RUNS


def per_trial(count: int, stored: int = 0) -> None:
    with new_home() as hoplab, local_lab(Needs(nodes=4)):
        hoplab.run(measure=[rtt(1)])
        with psycopg.connect(private_url(Folder(hoplab.home / "lab")), autocommit=True) as owner:
            owner.execute(MANY_RUNS.replace("10000", str(stored)))
            owner.execute("ANALYZE")
        runs = [hoplab.run(measure=[rtt(1)], repeat=count) for _ in range(3)]
        each = [1000 * span(run) / count for run in runs]
        show(f"A trial of one probe on four nodes, of {count}; {stored:,} stored runs", each, "ms")
        show("  the controller's peak memory", [peak_megabytes(hoplab.lab_process().pid)], "MB")
        show("  `hoplab show`", [timed(lambda: hoplab("show")) for _ in range(3)], "s")


def main() -> None:
    per_trial(20, stored=10_000)
    per_trial(200, stored=10_000)
    per_trial(20, stored=100_000)
