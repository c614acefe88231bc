"""Backups, deleting runs, and the certificate."""

import asyncio
import contextlib
import ssl
import stat
import zipfile
from datetime import timedelta

import psycopg
import pytest
from cryptography import x509

from hoplab.server.auth import certificate
from hoplab.server.auth.keys import Keys
from hoplab.util.signatures import pin_of
from tests.support.harness import Hoplab, rtt
from tests.support.serving import Corner, Server, new_database

pytestmark = pytest.mark.slow


@pytest.fixture
def elsewhere(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    with contextlib.closing(Hoplab(folder)) as command:
        yield command


def test_a_backup_of_the_one_machine_lab_comes_back_whole_and_runs(fresh, elsewhere):
    run = fresh.run(name="tab\t\\N Küche", protocol="scp", measure=[rtt(5)])
    fresh("export", "latest", "-o", before := fresh.folder / "before")
    backup = fresh.folder / "lab.backup"
    assert "runs: 1" in fresh("backup", "-o", backup).stderr
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600

    with zipfile.ZipFile(backup) as whole, zipfile.ZipFile(short := fresh.folder / "x", "w") as out:
        for name in whole.namelist():
            out.writestr(name, b"" if name == "tables/sample_columns" else whole.read(name))
    assert "rows of sample_columns are missing" in elsewhere("restore", short, status=2).stderr
    assert "not a backup" in elsewhere("restore", before, status=2).stderr
    elsewhere("restore", backup)
    assert "not empty" in elsewhere("restore", backup, status=1).stderr
    elsewhere("export", run["id"], "-o", after := fresh.folder / "after")
    assert after.read_bytes() == before.read_bytes()
    assert elsewhere.json("replay", run["id"])["nodes"] == run["nodes"]


def test_a_running_controller_is_backed_up_with_its_users_nodes_and_keys(own_server, elsewhere):
    corner, (name, user) = Corner(own_server, 2), own_server.user("experimenter")
    run = corner.submit(0, 1, by=user)
    corner.nodes[0].expect("lease")
    backup = elsewhere.folder / "backup"
    own_server.hoplab("backup", "-o", backup, f"--database-url={own_server.database}")
    corner.close()

    elsewhere("restore", backup, f"--database-url={(url := new_database(own_server.database))}")
    again = Server(elsewhere, url)
    user.base_url, corner.nodes[0].token = again.url, None
    assert user.get("/api/v1/me").json()["name"] == name
    assert again.token("user") == own_server.token("user")
    assert "restored from a backup" in again.get(f"runs/{run}")["error"]
    assert corner.nodes[0].dial(again)["type"] == "welcome"
    assert again.get("nodes")[0]["state"] == "idle"
    corner.nodes[0].hang_up()


def test_old_runs_are_deleted_with_their_samples_but_not_a_replays_original(hoplab, lab):
    old, replayed = (hoplab.run(measure=[rtt(5)])["id"] for _ in range(2))
    hoplab("replay", replayed)
    with psycopg.connect(lab.database_url(), autocommit=True) as owner:
        age = "UPDATE runs SET finished_at = now() - interval '9 years' WHERE id IN (%s, %s)"
        owner.execute(age, [old, replayed])

        def samples():
            return owner.execute("SELECT count(*) FROM samples").fetchone()[0]

        before = samples()
        assert hoplab.json("delete", "--older-than=3000 days") == {"deleted": False, "runs": [old]}
        assert samples() == before
        assert hoplab("delete", "--older-than=3000d", "--yes").stdout == f"deleted run {old}\n"
        assert samples() == before - 5
    hoplab("show", old, status=2)
    hoplab("delete", replayed[:8])
    assert hoplab.json("show")["replay_of"] == replayed


def test_the_certificate_renews_itself_while_it_is_served(tmp_path, monkeypatch):
    own = Keys(tmp_path).certificate
    assert own.current() == Keys(tmp_path).certificate.current()
    for name, value in {"LIFE": 3, "_RENEW_WITH": 1}.items():
        monkeypatch.setattr(certificate, name, timedelta(seconds=value))
    monkeypatch.setattr(certificate, "_CHECK_SECONDS", 0.1)

    async def watch():
        first, context = own.current(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(own.file, own.key_file)
        renewing = asyncio.create_task(own.keep_renewed(first, context))
        server = await asyncio.start_server(lambda _, w: w.close(), "127.0.0.1", ssl=context)
        async with server, asyncio.timeout(30):
            while True:
                where = server.sockets[0].getsockname()
                text = await asyncio.to_thread(ssl.get_server_certificate, where)
                if (shown := x509.load_pem_x509_certificate(text.encode())) != first:
                    renewing.cancel()
                    return first, shown
                await asyncio.sleep(0.1)

    first, second = asyncio.run(watch())
    assert second.not_valid_after_utc > first.not_valid_after_utc
    assert pin_of(second.public_key()) == pin_of(first.public_key())
