"""Disks that fill up, and state files that a power cut has damaged."""

import contextlib
import json
import os
import shutil
import time

from tests.support.faults.stand import LEASE, NAMES
from tests.support.harness import eventually

_DAMAGE = {
    "emptied": lambda content, dice: b"",
    "truncated": lambda content, dice: content[: dice.randrange(1, len(content))],
    "zeroed": lambda content, dice: bytes(len(content)),
    "garbled": lambda content, dice: dice.randbytes(len(content)),
}


def _keep_full(disk, seconds):
    """Whatever is freed meanwhile is taken too."""
    deadline, size = time.monotonic() + seconds, 0
    with (disk / "filler").open("wb") as filler:
        (disk / "filler").unlink()
        while time.monotonic() < deadline:
            if free := shutil.disk_usage(disk).free:
                with contextlib.suppress(OSError):
                    os.posix_fallocate(filler.fileno(), size, free)
                    size += free
            time.sleep(0.02)


def fill_spool_disk(case):
    name = case.dice.choice(NAMES)
    case.await_moment()
    case.strike("fill the disk of", [name])
    _keep_full(case.stand.disk(name), case.dice.uniform(2, LEASE + 1))
    case.note("freed")


def fill_database_disk(case):
    case.await_moment()
    case.strike("fill PostgreSQL's disk")
    _keep_full(case.stand.database_disk, case.dice.uniform(2, LEASE + 3))
    case.note("freed")


def _damage(case, path, content):
    how = case.dice.choice(list(_DAMAGE))
    path.write_bytes(_DAMAGE[how](content, case.dice))
    case.note(f"{path.name} is {how}")


def _kill_agent(stand, name):
    stand.agents[name].kill()
    stand.agents[name].wait()


def damage_journal(case):
    """As after a power cut, the node itself starts clean."""
    stand, name = case.stand, case.dice.choice(NAMES)
    journal = stand.disk(name) / "journal.json"
    case.await_moment()

    def read():
        with contextlib.suppress(FileNotFoundError):
            return journal.read_bytes()
        return case.has_ended()

    if (content := eventually(read)) is True:
        return
    case.strike("SIGKILL to", [name])
    _kill_agent(stand, name)
    stand.await_restored(name)
    _damage(case, journal, content)
    stand.start_agent(name)


def damage_spool(case):
    """The file of a batch that the controller has not got."""
    stand, name = case.stand, case.dice.choice(NAMES)
    spool = stand.disk(name) / "spool"
    case.await_moment(barrier=0)
    stand.tap.withholding.add(name)
    eventually(lambda: any(spool.glob("*.batch")) or case.has_ended())
    _kill_agent(stand, name)
    stand.tap.withholding.clear()
    stand.await_restored(name)
    if files := sorted(spool.glob("*.batch")):
        case.strike("SIGKILL to", [name])
        content = (file := case.dice.choice(files)).read_bytes()
        case.destroyed.add(json.loads(content)["signature"])
        _damage(case, file, content)
    stand.start_agent(name)
    case.await_end()
    if files:
        # The agent keeps it for a person to look at.
        eventually(lambda: list(spool.glob("*.batch")), lambda now: not now)
        [kept] = spool.iterdir()
        kept.unlink()
