"""One trial of millions of real probes, stored and exported by today's code and by the release's.

At the default of ten million it takes about an hour, most of which is probing.
"""

import os
import time
from pathlib import Path

import pyarrow.parquet

from bench.scale.common import peak_megabytes, show, span
from bench.scale.release import today_and_released
from tests.support.harness import BIN, Hoplab, Lab, rtt

PROBES, INTERVAL_US = 100_000, 100
MILLIONS = int(os.environ.get("HOPLAB_MILLIONS", 10))


def export(hoplab: Hoplab, source: object, file: Path) -> dict[str, float]:
    words = [str(word) for word in (BIN / "hoplab", "export", source, "-o", file)]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, hoplab.env), 0)
    assert status == 0
    return {
        f"Seconds to export {file.name}": time.perf_counter() - started,
        f"MB to export {file.name}": usage.ru_maxrss * 1024 / 1e6,
    }


def measure(hoplab: Hoplab) -> dict[str, float]:
    Lab(hoplab)
    count, pair = MILLIONS * 10**6, {"nodes": ["a", "d"], "topology": {"chain": ["a", "d"]}}
    path = hoplab.write(pair | {"measure": [rtt(PROBES, f"{INTERVAL_US}us")] * (count // PROBES)})
    assert hoplab.start("run", path).wait() == 0
    seconds = span(hoplab.json("show"))
    figures = {
        "Seconds of the run": seconds,
        "Those beyond the probing: to store and judge": seconds - count * INTERVAL_US / 1e6,
    }
    bundle, table, typed = (hoplab.folder / f"run.{end}" for end in ("hoplab", "csv", "parquet"))
    figures |= export(hoplab, "latest", bundle)
    figures["MB of the controller"] = peak_megabytes(hoplab.lab_process().pid)
    figures |= export(hoplab, bundle, table) | export(hoplab, bundle, typed)
    with table.open("rb") as rows:
        assert sum(1 for _ in rows) - 1 == count == pyarrow.parquet.read_metadata(typed).num_rows
    return figures


def main() -> None:
    print(f"{MILLIONS} million samples", flush=True)
    with today_and_released() as both:
        own, old = map(measure, both)
    for what in own:
        show(what, [own[what]])
        show("  the release", [old[what]])
        show("  ratio", [own[what] / old[what]])
