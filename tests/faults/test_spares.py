"""A real agent that never comes back, and a spare in its place."""

import contextlib
import json
import zipfile

import pytest

from tests.support.harness import PAIR, eventually, rtt
from tests.support.room import Room

pytestmark = pytest.mark.slow


def test_trials_of_two_nodes_in_one_role_verify_and_are_reported(tmp_path):
    with contextlib.closing(Room(tmp_path, ["laptop", "pi", "zero"], lease=4)) as room:
        hoplab = room.hoplab
        for name in room.nodes:
            room.enrol(name, "--label=model=any")
        sweep = {"protocol": "$p", "sweep": {"p": ["plain", "pass"]}, "repeat": 3}
        process = hoplab.start_run(
            **PAIR, **sweep, measure=[rtt(20, "20ms")], recovery={"spare": True}
        )
        eventually(lambda: room.sql("SELECT 1 FROM runs WHERE trials_finished > 0"))
        room.agents["pi"].kill()
        run = hoplab.result_of(process)

        assert [trial["status"] for trial in run["trials"]] == ["succeeded"] * 6
        [swap] = run["swaps"]
        assert (swap["before"]["name"], run["nodes"]["d"]["name"]) == ("pi", "zero")
        assert "the node of role d changed during the run" in " ".join(run["warnings"])
        named = "SELECT DISTINCT node FROM views.roles WHERE role = 'd' ORDER BY 1"
        eventually(lambda: room.sql(named).split(), lambda now: now == ["pi", "zero"])

        bundle, report = tmp_path / "run.hoplab", tmp_path / "report.html"
        hoplab("export", run["id"], "--format=bundle", "-o", bundle)
        verified = hoplab.json("verify", bundle)
        assert verified["recomputed"] and "node pi" in [key["owner"] for key in verified["keys"]]
        with zipfile.ZipFile(bundle) as parts:
            assert json.loads(parts.read("manifest.json"))["version"] == 5
            assert json.loads(parts.read("result.json"))["swaps"] == [swap]
        hoplab("report", run["id"], "-o", report)
        assert "During the run, role d went from pi to zero." in report.read_text()
        assert "swap: role d went from pi to zero" in hoplab("show").stdout
