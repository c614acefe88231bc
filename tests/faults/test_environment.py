"""The controller's own files, its disk, and settings that are meant for other programs."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.harness import PAIR, Hoplab, eventually, rtt
from tests.support.room import Hosts

FOREIGN = {
    "PGSSLMODE": "require",
    "PGSERVICE": "none",
    "PGOPTIONS": "-c default_transaction_read_only=on",
    "PGHOSTADDR": "127.0.0.2",
    "MPLBACKEND": "of_a_notebook",
}


def test_a_lab_mends_its_files_and_ignores_settings_for_other_programs(fresh):
    run = fresh.run(**PAIR, measure=[rtt(3)])
    lab = fresh.home / "lab"
    secrets = {path: path.read_bytes() for end in ("key", "token") for path in lab.glob(f"*.{end}")}
    others = ("postgres/password", "reader.password", "postgres.port", "nodes/v1/node.key")
    for number, path in enumerate([*secrets, *(lab / name for name in others)]):
        path.write_bytes([b"", bytes(40), b"\xff\xfehoplab"][number % 3])
    fresh.env |= FOREIGN

    assert fresh.json("replay", run["id"])["nodes"] == run["nodes"]
    assert {path: path.read_bytes() for path in secrets} == secrets and len(secrets) == 5
    fresh("report", run["id"], "-o", fresh.folder / "report.html")
    fresh("backup", "-o", fresh.folder / "lab.backup")

    for name in ("authority.key", "authority.key.copy"):
        (lab / name).write_text("")
    assert "authority.key is damaged" in (said := fresh("runs", status=1).stderr)
    assert "Restore it from a backup" in said


@pytest.fixture
def small(tmp_path):
    """The command, and its home, which is on a disk of 256 MiB."""
    with contextlib.closing(Hosts("--mount")) as hosts:
        own_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        enter = ["nsenter", f"--target={hosts.host}", *own_user, "--mount"]
        (home := tmp_path / "home").mkdir()
        subprocess.run([*enter, "mount", "-t", "tmpfs", "-osize=256m", "disk", home], check=True)
        as_self = ["unshare", f"--map-user={os.geteuid()}"] if os.geteuid() else []
        with contextlib.closing(Hoplab(tmp_path, [*enter, *as_self])) as command:
            yield command, Path(f"/proc/{hosts.host}/root{home}")


def fill(disk, but=0):
    with (disk / "filler").open("ab") as filler:
        os.posix_fallocate(filler.fileno(), filler.tell(), shutil.disk_usage(disk).free - but)


@pytest.mark.slow
def test_on_a_full_disk_a_run_waits_doctor_says_so_and_delete_gives_space_back(small):
    hoplab, disk = small
    chatty = ["sh", "-c", "head -c 8000000 /dev/urandom >out/noise"]
    large = hoplab.run(**PAIR, measure=[{"type": "command", "role": "a", "run": chatty}])

    process = hoplab.start_run(**PAIR, measure=[rtt(10, "50ms")], repeat=3)
    hoplab.measuring_on("v2")
    fill(disk, but=25 << 20)
    waits = "space on the controller's disk"
    eventually(lambda: hoplab.json("runs")[0]["waiting_for"], lambda now: now == waits)
    assert "hoplab delete" in hoplab("run", hoplab.write({"measure": [rtt()]}), status=1).stderr
    (disk / "filler").unlink()
    assert hoplab.result_of(process)["trials_finished"] == 3

    fill(disk)
    check = {each["ability"]: each for each in hoplab.json("doctor", status=1)["checks"]}["disk"]
    assert "is full" in check["detail"] and "hoplab delete" in check["fix"]
    reserve = (disk / "lab/reserve").stat().st_size
    hoplab("delete", large["id"])
    kept = reserve if (disk / "lab/reserve").exists() else 0
    assert shutil.disk_usage(disk).free + kept > reserve + 7_000_000
    assert hoplab.run(**PAIR, measure=[rtt(3)])["status"] == "succeeded"
