"""Two nodes lose power in the middle of a run, with their state on a disk image."""

import contextlib
import os
import random
import subprocess
import time

import pytest

from tests.fleet.guest import Guest
from tests.support.harness import PAIR, PATH, eventually, rtt

CUTS = int(os.environ.get("HOPLAB_POWER_CUTS", 1))
NODES = ("pi1", "pi2")
# Short trials, so that most of the time goes into writing journals and batches.
EXPERIMENT = PAIR | {"measure": [rtt(3)], "repeat": CUTS * 3 + 1, "recovery": {"retries": 50}}


@pytest.mark.timeout(300 + 120 * CUTS)
def test_a_run_finishes_although_its_nodes_lose_power(tmp_path):
    make = ["mkfs.ext4", "-q", disk := tmp_path / "disk.img", "32M"]
    subprocess.run(make, check=True, env={"PATH": PATH})
    drive, dice = ("-drive", f"file={disk},format=raw,if=virtio"), random.Random(CUTS)
    with contextlib.closing(Guest(tmp_path, "init-with-disk", *drive)) as guest:
        guest.await_boot(NODES)
        process, attempt = guest.hoplab.start_run(**EXPERIMENT), -1

        def newest_attempt():
            return int(guest.sql("SELECT coalesce(max(sitting), -1) FROM trials"))

        for _ in range(CUTS):
            eventually(newest_attempt, lambda now, last=attempt: now > last, seconds=150)
            time.sleep(dice.uniform(0, 2))
            guest.cut_power()
            attempt = newest_attempt()
            guest.power_on()
        run = guest.hoplab.result_of(process)

        assert [trial["status"] for trial in run["trials"]] == ["succeeded"] * EXPERIMENT["repeat"]
        assert max(trial["attempt"] for trial in run["trials"]) >= CUTS and not run["swaps"]
        assert [node["condition"] for node in guest.hoplab.json("nodes")] == [None, None]
        guest.hoplab("export", run["id"], "-o", bundle := tmp_path / "run.hoplab")
        guest.hoplab("verify", bundle)
        print(f"{CUTS} cuts, {len(run['retries'])} retries")
