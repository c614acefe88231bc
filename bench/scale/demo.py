"""`make demo` in a fresh clone of the last commit, and in one of the release.

The system's packages are installed already, and the libraries' sources are in their caches.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from bench.scale.common import show, timed
from bench.scale.release import released
from tests.support.harness import ROOT


def demo(commit: str) -> tuple[float, float]:
    """The seconds of its set-up, and of the rest."""
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder, "hoplab")
        env = os.environ | {"HOPLAB_HOME": f"{folder}/home", "HOPLAB_LINGER": "0"}

        def run(*command: object, within: Path = clone) -> None:
            words = list(map(str, command))
            subprocess.run(words, cwd=within, env=env, check=True, stdout=subprocess.DEVNULL)

        run("git", "clone", "--quiet", ".", clone, within=ROOT)
        run("git", "checkout", "--quiet", commit)
        return timed(lambda: run("scripts/setup")), timed(lambda: run("make", "demo"))


def main() -> None:
    own, old = demo("HEAD"), demo((released() / "commit").read_text().strip())
    for name, (setup, rest) in (("`make demo`", own), ("  the release", old)):
        show(name, [setup + rest], "s")
        show("    of which set-up", [setup], "s")
    show("  ratio", [sum(own) / sum(old)])
