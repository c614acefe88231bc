"""What earlier releases stored opens whole.

Each folder in `released` holds one run as a release left it: its database, by `pg_dump --inserts
--no-owner`, its bundle, and what its `show --json` and `export --format csv` gave.
"""

import gzip
import json
import re
from pathlib import Path

import psycopg
import pytest
from psycopg import sql

from tests.harness import eventually, read_until

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda path: path.name
)


def unzipped(release, name):
    return gzip.decompress((release / f"{name}.gz").read_bytes())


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


def test_its_database_is_migrated_with_every_figure_and_sample(release, lab, fresh):
    with psycopg.connect(lab.database_url(), autocommit=True) as connection:
        connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(release.name)))
    url = f"{lab.database_url().rpartition('/')[0]}/{release.name}"
    with psycopg.connect(url) as connection:
        connection.execute(unzipped(release, "database.sql"))

    server = fresh.start("serve", "--listen=127.0.0.1:0", f"--database-url={url}")
    fresh.env["HOPLAB_CONTROLLER"] = re.search(r"http\S+", read_until(server, "HOPLAB_TOKEN"))[0]
    fresh.env["HOPLAB_TOKEN"] = (fresh.home / "server/user.token").read_text()
    shown = json.loads(unzipped(release, "shown.json"))
    assert list(changes(shown, fresh.json("show"))) == []
    fresh("export", "latest", "--format=csv", "-o", table := fresh.folder / "samples.csv")
    assert table.read_bytes() == unzipped(release, "samples.csv")
    fresh("export", "latest", "-o", bundle := fresh.folder / "again.hoplab")
    fresh("verify", bundle)

    with psycopg.connect(url, autocommit=True) as connection:
        count = "SELECT count(*) FROM views.summary"
        assert eventually(lambda: connection.execute(count).fetchone()[0]) > 0


def test_its_bundle_is_verified_imported_and_reported(release, hoplab, tmp_path):
    shown = json.loads(unzipped(release, "shown.json"))
    hoplab("verify", release / "run.hoplab")
    hoplab("import", release / "run.hoplab")
    found = hoplab.json("show", shown["id"])
    assert list(changes(shown["trials"], found["trials"])) == []
    hoplab("report", shown["id"], "-o", page := tmp_path / "report.html")
    assert "ecdsa-sect163k1" in page.read_text()
