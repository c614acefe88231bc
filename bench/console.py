"""How long the console's pages take with 10,000 stored runs, against the same pages with 100."""

import contextlib
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx
import psycopg

from tests.support.harness import Hoplab, Lab, rtt
from tests.support.watched import MANY_RUNS

ROUNDS = 40


def milliseconds(browser: httpx.Client, path: str) -> float:
    times = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        browser.get(path).raise_for_status()
        times.append(time.perf_counter() - started)
    return median(times) * 1000


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Hoplab(Path(folder))) as hoplab,
    ):
        lab = Lab(hoplab)
        run = hoplab.run(measure=[rtt()])["id"]
        browser = httpx.Client(base_url=lab.url, headers={"Origin": lab.url}, trust_env=False)
        browser.post("/sign-in", data={"token": (lab.folder / "user.token").read_text()})
        found: dict[str, list[float]] = {}
        for count in (100, 10_000):
            with psycopg.connect(lab.database_url(), autocommit=True) as owner:
                owner.execute("DELETE FROM runs WHERE name LIKE 'filler %'")
                owner.execute(MANY_RUNS.replace("10000", str(count - 1)))
                owner.execute("ANALYZE")
            pages = {
                "history": "/runs",
                "its last page": f"/runs?offset={count - 50}",
                "a search that finds nothing": "/runs?search=nowhere",
                "queue": "/queue",
                "a run": f"/runs/{run}",
            }
            for name, path in pages.items():
                found.setdefault(name, []).append(milliseconds(browser, path))
    for name, (few, many) in found.items():
        print(f"{name:30}{few:7.1f} ms{many:7.1f} ms{many / few:6.1f}×")


if __name__ == "__main__":
    main()
