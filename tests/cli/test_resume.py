"""Resuming, extending and changing a run, on the one-machine lab."""

import tempfile
from pathlib import Path

import pytest

from hoplab.sdk import Lab, RunFailed
from tests.support.harness import PAIR, eventually, rtt


@pytest.fixture
def flag():
    """A file that programs can see."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder) / "flag"


def test_resume_does_what_failed_and_extends_and_leaves_good_trials_unchanged(
    hoplab, fresh, flag, tmp_path
):
    run = ["sh", "-c", f"[ $HOPLAB_REPEAT != 1 ] || [ -e {flag} ]"]
    measure = [rtt(3), {"type": "command", "role": "a", "run": run}]
    sweep = {"protocol": "$p", "sweep": {"p": ["plain", "pass"]}, "baseline": {"p": "plain"}}
    first = hoplab.run(1, **PAIR, **sweep, measure=measure, repeat=2)
    good = [trial for trial in first["trials"] if trial["status"] == "succeeded"]
    assert len(good) == 2 and first["retries"] == []

    flag.touch()
    whole = hoplab.json("resume", first["id"][:8], "--repeat=3")
    assert [(t["protocol"]["type"], t["repeat"], t["status"]) for t in whole["trials"]] == [
        (protocol, repeat, "succeeded") for protocol in ("plain", "pass") for repeat in range(3)
    ]
    assert all(trial in whole["trials"] for trial in good) and whole["id"] == first["id"]
    assert [(r["trial"], r["cause"]) for r in sorted(whole["retries"], key=str)] == [
        (1, "resume"),
        (3, "resume"),
    ]
    assert {each["n"] for each in whole["summary"] if each["figure"] == "rtt_ms.median"} == {3}
    assert hoplab.json("resume", first["id"]) == whole
    assert "can only get more" in hoplab("resume", first["id"], "--repeat=2", status=2).stderr

    hoplab("export", first["id"], "-o", bundle := tmp_path / "run.hoplab")
    assert fresh.json("verify", bundle)["recomputed"]
    fresh("report", bundle, "-o", page := tmp_path / "report.html")
    assert "extended from 2 to 3 repetitions" in page.read_text()
    for shown in (page.read_text(), hoplab("show", first["id"]).stdout):
        assert all(f"trial {index} set aside" in shown for index in (1, 3))
        assert "Warning: hoplab set trial " in shown


def test_python_resumes_a_cancelled_run(hoplab, monkeypatch):
    monkeypatch.setenv("HOPLAB_HOME", str(hoplab.home))
    with Lab(local=True) as lab:
        run = lab.submit(PAIR | {"name": "x", "measure": [rtt(10, "50ms")], "repeat": 3})
        eventually(lambda: run.result().trials_finished)
        run.cancel()
        with pytest.raises(RunFailed):
            run.wait()
        assert [trial.status for trial in run.resume().wait().trials] == ["succeeded"] * 3
        assert len(run.samples()) == 30


def test_a_replay_with_set_is_marked_as_another_experiment(hoplab):
    first = hoplab.run(**PAIR, measure=[rtt(3)])
    again = hoplab.json("replay", first["id"], "--set", "measure.0.count=5")
    assert again["trials"][0]["measurements"][0]["sent"] == 5
    assert (again["name"], again["seed"]) == ("chain (changed)", first["seed"])
    assert "count" in hoplab("replay", first["id"], "--set=measure.0.count=x", status=2).stderr
