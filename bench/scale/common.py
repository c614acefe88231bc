"""What the parts share."""

import contextlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

from hoplab.lab.connection import Needs, local_lab
from tests.support.harness import Hoplab


@contextlib.contextmanager
def new_home() -> Iterator[Hoplab]:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Hoplab(Path(folder))) as made:
        os.environ["HOPLAB_HOME"] = str(made.home)
        with local_lab(Needs()):
            pass
        yield made


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def span(record: dict[str, Any]) -> float:
    """Seconds from a run's start to its end."""
    start, end = (datetime.fromisoformat(record[key]) for key in ("started_at", "finished_at"))
    return (end - start).total_seconds()


def peak_megabytes(pid: int) -> float:
    [kibibytes] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def show(what: str, values: list[float], unit: str = "") -> None:
    spread = f"  ({min(values):.4g} to {max(values):.4g})" if len(values) > 1 else ""
    print(f"{what:64}{median(values):10.4g} {unit}{spread}", flush=True)
