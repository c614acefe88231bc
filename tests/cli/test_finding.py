"""Tags, notes and filters, and what the commands print first."""

import shlex
from datetime import UTC, datetime, timedelta

import pytest
import typer

from hoplab.cli.app import app
from tests.support.harness import ODD_NAME, PAIR, rtt

FILE = PAIR | {
    "name": "Küche 1+1",
    "protocol": "$protocol",
    "files": ["found.conf"],
    "measure": [rtt(2, size="$size")],
    "sweep": {"protocol": [{"type": "scp", "signature": "ed25519"}], "size": [1000]},
}


@pytest.fixture(scope="module")
def ids(hoplab):
    def run(*options):
        return hoplab.json("run", hoplab.write(FILE), *options)["id"]

    (hoplab.folder / "found.conf").write_text("one")
    first = run("--tag", "Paper", "--tag=draft", "--note", ODD_NAME)
    (hoplab.folder / "found.conf").write_text("two")
    return first, run("--tag=paper", "--set=size=[64]", "--set=measure.0.count=3")


def test_each_filter_finds_its_runs(hoplab, lab, ids):
    def found(*options):
        listed = hoplab.json("runs", "--name", "KÜCHE 1+1", *options)
        return [ids.index(run["id"]) for run in listed]

    today = datetime.now().astimezone().date()
    assert found() == found("--tag=PAPER", "--user=admin", "--status=succeeded") == [1, 0]
    assert found("--tag=paper", "--tag=draft") == found("--where=SIZE=1kB") == [0]
    assert found("--where=size=64", "--where=protocol=scp", "--since=1h", f"--until={today}") == [1]
    assert found("--until=1h") == found("--where=size=6") == []

    def asked(**filters):
        return [run["id"] for run in lab.get("runs", **filters) if run["id"] in ids]

    assert asked(search="draft 📡") == [ids[0]]
    later = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    for filters in ({"name": "Küche"}, {"user": "other"}, {"since": later}, {"where": "\0=\0'("}):
        assert asked(**filters) == []
    for option, why in (("--since=soon", "expected 2031"), ("--tag=a b", "cannot be a tag")):
        assert why in hoplab("runs", option, status=2).stderr


def test_a_list_shows_the_keys_and_files_that_differ(hoplab, ids):
    second, first = (run["differs"] for run in hoplab.json("runs", "--name=Küche 1+1"))
    assert first.pop("found.conf") != second.pop("found.conf")
    assert first == {"measure.0.count": "2", "size": "[1000]"}
    assert second == {"measure.0.count": "3", "size": "[64]"}
    assert "measure.0.count=3, size=[64], found.conf=#" in hoplab("runs", "--name=Küche 1+1").stdout


def test_tags_and_notes_change_and_travel_in_a_bundle(hoplab, fresh, ids):
    hoplab("tag", ids[1], "final", "extra")
    assert "final, paper" in hoplab("tag", ids[1], "EXTRA", "--remove").stdout
    hoplab("note", ids[1], "the one")
    assert "at most" in hoplab("tag", ids[1], *map(str, range(19)), status=2).stderr
    hoplab("export", ids[1], "-o", bundle := fresh.folder / "run.hoplab")
    assert (
        "starting PostgreSQL"
        not in hoplab("run", hoplab.write(PAIR | {"measure": [rtt(1)]})).stderr
    )
    [imported] = fresh("import", bundle) and fresh.json("runs", "--tag=final")
    assert (imported["tags"], imported["note"]) == (["final", "paper"], "the one")


def test_the_answer_fits_a_screen_and_the_rest_comes_on_request(watched):
    lines = watched.hoplab("show", watched.sweep["id"]).stdout.splitlines()
    assert len(lines) <= 40 and max(len(line) for line in lines if "±" in line) <= 100
    assert "Results of rtt" in lines[:10] and "blocked" not in "".join(lines)
    assert "blocked" in watched.hoplab("show", watched.sweep["id"], "--details").stdout


def commands(command, name):
    for verb, inner in getattr(command, "commands", {}).items():
        yield f"{name} {verb}", inner
        yield from commands(inner, f"{name} {verb}")


def test_every_command_is_listed_whole_and_has_an_example_that_it_takes(fresh):
    root, printed = typer.main.get_command(app), " ".join(fresh("--help").stdout.split())
    for name, command in commands(root, "hoplab"):
        words = command.epilog.split(" | ")[0].split(" > ")[0].split()
        assert words[: len(name.split()) + 1] == ["Example:", *name.split()]
        if not hasattr(command, "commands"):
            command.make_context(name, shlex.split(" ".join(words))[len(name.split()) + 1 :])
        if name.count(" ") == 1:
            summary = " ".join(command.help.split("\n\n")[0].split())
            assert f"{name.split()[1]} {summary}" in printed
