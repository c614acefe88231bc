"""One trial of ten million real probes, against one of a million. It takes about 40 minutes."""

import os
import time
from functools import partial
from pathlib import Path

import pyarrow.parquet

from bench.scale.common import new_home, peak_megabytes, show, timed
from hoplab.lab.connection import Needs, local_lab
from tests.support.harness import BIN, Hoplab, rtt

PROBES = 100_000


def command(hoplab: Hoplab, *arguments: object) -> None:
    """Shows its time and peak memory."""
    started, words = time.perf_counter(), [str(word) for word in (BIN / "hoplab", *arguments)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, hoplab.env, file_actions=quiet), 0)
    assert status == 0
    name = f"  `hoplab {arguments[0]}` of {Path(words[-1]).name}"
    show(name, [time.perf_counter() - started], "s")
    show("    its peak memory", [usage.ru_maxrss * 1024 / 1e6], "MB")


def measure(measurements: int) -> None:
    with new_home() as hoplab, local_lab(Needs(nodes=2)):
        print(f"{(count := measurements * PROBES):,} samples", flush=True)
        pair = {"nodes": ["a", "d"], "topology": {"chain": ["a", "d"]}}
        path = hoplab.write(pair | {"measure": [rtt(PROBES, "100us")] * measurements})
        command(hoplab, "run", path)
        bundle, table, typed = (
            hoplab.folder / f"run.{end}" for end in ("hoplab", "csv", "parquet")
        )
        command(hoplab, "export", "latest", "-o", bundle)
        show("  the controller's peak memory", [peak_megabytes(hoplab.lab_process().pid)], "MB")
        for file in (table, typed):
            command(hoplab, "export", bundle, "-o", file)
        with table.open("rb") as rows:
            assert (
                sum(1 for _ in rows) - 1 == count == pyarrow.parquet.read_metadata(typed).num_rows
            )
        show("  `hoplab show`", [timed(partial(hoplab, "show")) for _ in range(5)], "s")


def main() -> None:
    measure(10)
    measure(100)
