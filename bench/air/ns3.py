"""Writes the table that the air is held to, from Debian's ns-3."""

import csv
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path

from tests.support.harness import ROOT

TABLE = ROOT / "node-agent/air/tests/ns3.csv"
SIZES = {"star": (1, 2, 3, 5, 10, 15, 20), "room": (2, 3, 4, 6, 8), "hidden": (2, 3, 4, 5, 6, 8)}
_MODULES = "core network internet wifi mobility propagation applications traffic-control"
# Each standard sends about as many frames in that time. A quarter as much goes before, uncounted.
_SECONDS = {"802.11b": 16, "802.11g": 4}


@dataclass(frozen=True)
class Case:
    standard: str
    layout: str
    """star: senders around one receiver. room and hidden: a chain."""
    size: int
    """Senders, or hops."""
    rts: int
    traffic: str
    payload: int

    @classmethod
    def of(cls, row: list[str]) -> "Case":
        standard, layout, size, rts, traffic, payload, *_ = row
        return cls(standard, layout, int(size), int(rts), traffic, int(payload))

    @property
    def seconds(self) -> int:
        """The queues of a chain in a room drift at random, which only a long run evens out."""
        return _SECONDS[self.standard] * (
            4 if (self.layout, self.traffic) == ("room", "udp") else 1
        )


def _cases() -> Iterator[Case]:
    for standard, rts in product(_SECONDS, (0, 1)):
        for layout, sizes in SIZES.items():
            yield from (Case(standard, layout, size, rts, "udp", 1472) for size in sizes)
            yield Case(standard, layout, 5, rts, "udp", 200)
        for layout, size in [("room", 1), *product(("room", "hidden"), (2, 3, 4, 6))]:
            yield Case(standard, layout, size, rts, "tcp", 1448)


def read() -> dict[Case, float]:
    """Mbit/s."""
    with TABLE.open(newline="") as table:
        return {Case.of(row): float(row[6]) for row in [*csv.reader(table)][1:]}


def _row(program: Path, case: Case) -> dict[str, object]:
    def goodput(run: int) -> float:
        arguments = (*asdict(case).values(), run, case.seconds / 4, case.seconds)
        return float(subprocess.check_output([program, *map(str, arguments)]))

    runs = [goodput(run + 1) for run in range(2 if case.layout == "star" else 5)]
    # ns-3's TCP now and then stalls for a whole run.
    usual = statistics.median(runs) if case.traffic == "tcp" else statistics.mean(runs)
    found = {"mbps": usual, "least": min(runs), "most": max(runs), "seconds": case.seconds}
    return asdict(case) | {name: f"{value:.4g}" for name, value in found.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "ns3"), Path(__file__).with_suffix(".cc")
        libraries = [f"-lns3-{module}" for module in _MODULES.split()]
        subprocess.run(["c++", "-std=c++17", "-O1", source, "-o", program, *libraries], check=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            rows = list(pool.map(partial(_row, program), _cases()))
    with TABLE.open("w", newline="") as table:
        writer = csv.DictWriter(table, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print(f"wrote {TABLE.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
