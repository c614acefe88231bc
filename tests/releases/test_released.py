"""What earlier releases stored opens whole.

Each folder in `released` holds one run as a release left it: its database, by `pg_dump --inserts
--no-owner`, its bundle, and what its `show --json` and `export --format csv` gave. `database-4`
also has more bundles, a backup, and the state folder of an agent that was killed in a trial.

None holds a secret. The Ed25519 keys are one byte 32 times, the TLS key is the number 1, and each
token is one digit 64 times.
"""

import contextlib
import csv
import gzip
import json
import re
import shutil
import zipfile

import psycopg
import pytest
from psycopg import sql

from hoplab.client import Client
from tests.support.harness import ROOT, eventually, read_until, rtt
from tests.support.room import Room

RELEASED = ROOT / "tests/released"
OF_THE_LATEST_RUN = """
    SELECT samples.id, sequence, value, detail
    FROM public.samples JOIN public.batches ON batch_id = batches.id
    WHERE run_id = (SELECT id FROM public.runs ORDER BY created_at DESC LIMIT 1) ORDER BY 1"""
ACCESS = ("CONTROLLER", "TOKEN")
LATEST = RELEASED / "database-4"
each_release = pytest.mark.parametrize(
    "release", sorted(RELEASED.iterdir()), ids=lambda path: path.name
)


def unzipped(release, name):
    return gzip.decompress((release / f"{name}.gz").read_bytes())


def format_of(bundle):
    return json.loads(zipfile.ZipFile(bundle).read("manifest.json"))["version"]


def changes(old, new, place=""):
    """Where `new` lacks or alters something of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from changes(value, new.get(key, ...), f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from changes(*pair, f"{place}[{index}]")
    elif old != new:
        yield place, old, new


@each_release
def test_its_database_is_migrated_with_every_figure_and_sample(release, lab, fresh):
    with psycopg.connect(lab.database_url(), autocommit=True) as connection:
        connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(release.name)))
    url = f"{lab.database_url().rpartition('/')[0]}/{release.name}"
    with psycopg.connect(url) as connection:
        connection.execute(unzipped(release, "database.sql"))
        stored = connection.execute(OF_THE_LATEST_RUN).fetchall()

    server = fresh.start("serve", "--listen=127.0.0.1:0", f"--database-url={url}")
    fresh.env["HOPLAB_CONTROLLER"] = re.search(r"http\S+", read_until(server, "HOPLAB_TOKEN"))[0]
    fresh.env["HOPLAB_TOKEN"] = (fresh.home / "server/user.token").read_text()
    shown = json.loads(unzipped(release, "shown.json"))
    assert list(changes(shown, fresh.json("show"))) == []
    fresh("export", "latest", "--format=csv", "-o", table := fresh.folder / "samples.csv")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    expected = list(csv.DictReader(unzipped(release, "samples.csv").decode().splitlines()))
    # The one correction: a sample's time includes its measurement's delay.
    for row in expected:
        if "delay" in shown["trials"][0]["measurements"][int(row["measurement"])]:
            row["time_s"] = str(float(row["time_s"]) + 1)
    assert [list(row.items()) for row in rows] == [list(row.items()) for row in expected]
    with contextlib.closing(
        Client(*(fresh.env[f"HOPLAB_{key}"].strip() for key in ACCESS))
    ) as client:
        paged = [{"id": 0}]
        while page := client.request(
            "GET", "runs/latest/samples", params={"after": paged[-1]["id"], "limit": 7}
        ):
            paged += page
    assert [(s["id"], s["sequence"], s["value"], s["detail"]) for s in paged[1:]] == stored
    fresh("export", "latest", "-o", bundle := fresh.folder / "again.hoplab")
    assert fresh.json("verify", bundle)["analysis"] == 1
    assert format_of(bundle) == format_of(release / "run.hoplab")

    with psycopg.connect(url, autocommit=True) as connection:
        times = connection.execute("SELECT time_s FROM views.samples WHERE run = %s", [shown["id"]])
        assert sorted(time for (time,) in times) == sorted(float(row["time_s"]) for row in rows)
        count = "SELECT count(*) FROM views.summary"
        assert eventually(lambda: connection.execute(count).fetchone()[0]) > 0


@each_release
def test_its_bundle_is_verified_imported_and_reported(release, hoplab, tmp_path):
    shown = json.loads(unzipped(release, "shown.json"))
    hoplab("verify", release / "run.hoplab")
    hoplab("import", release / "run.hoplab")
    found = hoplab.json("show", shown["id"])
    assert list(changes(shown["trials"], found["trials"])) == []
    hoplab("report", shown["id"], "-o", page := tmp_path / "report.html")
    assert "ecdsa-sect163k1" in page.read_text()


@pytest.mark.parametrize(("name", "version"), [("resumed", 2), ("run", 3), ("long-delay", 3)])
def test_bundles_of_each_format_are_authentic(fresh, name, version):
    bundle = LATEST / f"{name}.hoplab"
    assert format_of(bundle) == version
    found = fresh.json("verify", bundle)
    assert (found["verified"], found["authentic"], found["analysis"]) == (True, True, 1)


def test_verify_lists_what_todays_analysis_would_correct(fresh):
    said = fresh("verify", LATEST / "long-delay.hoplab").stdout
    assert re.search(r"measurements\[0\].throughput_bps +178,550 +199,996", said)
    assert "Authentic: " in said and "Today's warning: measure[0] (udp): iperf3's own" in said


def test_its_backup_is_restored_and_its_agent_goes_on_from_its_state_folder(tmp_path, fresh):
    assert "runs: 3" in fresh("restore", LATEST / "lab.backup").stdout
    state = shutil.copytree(LATEST / "agent-state", tmp_path / "pi-1")
    [spooled] = [json.loads(file.read_text()) for file in state.glob("spool/*")]
    with contextlib.closing(Room(tmp_path, ["pi-1", "new"])) as room:
        shown = json.loads(unzipped(LATEST, "shown.json"))
        assert list(changes(shown, room.hoplab.json("show"))) == []
        # Without a token, so only its stored key can admit it.
        room.agent("pi-1")
        room.enrol("new")
        eventually(lambda: list(state.glob("spool/*")), lambda now: not now)
        assert not (state / "journal.json").exists()
        assert spooled["payload"] in room.sql("SELECT convert_from(payload, 'UTF8') FROM set_aside")
        pair = {"nodes": {"a": {"name": "pi-1"}, "d": {}}, "topology": {"chain": ["a", "d"]}}
        run = room.hoplab.run(**pair, measure=[rtt(3)])
        assert run["nodes"]["a"]["public_key"] == shown["nodes"]["a"]["public_key"]
