"""Networks whose plans and proofs grow with their links."""

import json
import subprocess
import zipfile

import pytest

from tests.support.harness import BIN, inside, only, rtt

ROWS = [[f"n{row}-{column}" for column in range(6)] for row in range(6)]
GRID = {"nodes": [role for row in ROWS for role in row], "topology": {"grid": ROWS}}
ENDS = {"from": "n0-0", "to": "n5-5"}


def test_a_node_is_told_only_of_those_near_it_and_of_the_measured_ends(hoplab, tmp_path):
    trial = only(run := hoplab.run(**GRID, measure=[rtt(3, **ENDS)]))
    assert trial["measurements"][0]["hops"] == 10
    for proof in (trial["topology"]["before"], trial["topology"]["after"]):
        assert set(proof["heard"]["n0-0"]) == {"n0-1", "n1-0"}
        assert set(proof["dropped"]["n0-0"]) == {"n0-2", "n1-1", "n2-0"}
    hoplab("export", run["id"], "-o", bundle := tmp_path / "run.hoplab")
    plans = json.loads(zipfile.ZipFile(bundle).read("trials/0/plans.json")).values()
    assert max(len(p["network"]["blocked"]) + len(p["network"]["routes"]) for p in plans) <= 10


def test_a_program_still_reaches_any_role(hoplab):
    ping = {"type": "command", "role": "n0-0", "run": ["ping", "-c1", "-W2", "198.18.0.20"]}
    run = hoplab.run(**GRID, measure=[ping])
    assert "1 received" in hoplab("logs", run["id"], "--role", "n0-0").stdout


@pytest.mark.parametrize(
    ("change", "leaks"),
    [
        ("add element netdev hoplab audible { 02:68:6c:00:00:24 }", 1),
        ("delete table netdev hoplab", 33),
    ],
)
def test_a_leak_from_the_far_corner_is_found(fresh, change, leaks):
    process = fresh.start_run(**GRID, measure=[rtt(30, "100ms", **ENDS)])
    fresh.measuring_on("v36")
    inside(fresh.agent("v1").pid, "nft", change)
    [trial] = fresh.result_of(process, status=1)["trials"]
    faults = [(fault["kind"], *fault["roles"]) for fault in trial["topology"]["faults"]]
    assert {("leak", "n0-0", "n5-5"), ("filter_changed", "n0-0")} <= set(faults)
    assert len(faults) == leaks + 1


def test_a_limit_that_is_too_low_is_named_with_its_remedy(fresh):
    def limited(*arguments):
        command = ["prlimit", "--nofile=150", BIN / "hoplab", *arguments]
        return subprocess.run(command, env=fresh.env, capture_output=True, text=True)

    doctor = limited("doctor")
    assert doctor.returncode == 0 and "--nofile=6050" in doctor.stdout
    refused = limited("run", fresh.write(GRID | {"measure": [rtt(**ENDS)]}))
    assert refused.returncode == 1 and "allows about 16 virtual nodes" in refused.stderr
