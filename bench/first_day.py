"""The fleet tutorial, from a fresh clone to a proven chain, step by step. Needs root."""

import contextlib
import itertools
import tempfile
from pathlib import Path

from tests.fleet.docker import DEBIAN, docker
from tests.fleet.first_day import FirstDay


def main() -> None:
    # With a new base image, Docker has no layer of the controller's in its cache.
    docker("rmi", "--force", DEBIAN, check=False)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(FirstDay(Path(folder), {}, cold=True)) as day,
    ):
        day.open()
        day.follow_tutorial()
    whole = day.steps[-1][0] - day.steps[0][0]
    for (began, step), (ended, _) in itertools.pairwise(day.steps):
        print(f"{ended - began:5.0f} s  {(ended - began) / whole:4.0%}  {step}")
    print(f"{whole:5.0f} s in all")


if __name__ == "__main__":
    main()
