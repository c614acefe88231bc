"""The commands from start to end, each with a lab of its own."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.harness import BIN, ROOT, Hoplab, alive, eventually, family, flow, inside, rtt

LONG = [rtt(600, "100ms")]


def test_both_programs_have_one_version(fresh):
    agent = subprocess.check_output([BIN / "hoplab-agent", "--version"], text=True)
    assert fresh("--version").stdout.split() == ["hoplab", agent.split()[1]]


def test_validate_reports_each_file_and_needs_no_server(fresh):
    bad = fresh.folder / "bad.yaml"
    bad.write_text((ROOT / "experiments/scp-chain.yaml").read_text().replace("to: d", "to: e"))
    shipped = list((ROOT / "experiments").glob("*.yaml"))
    done = fresh("validate", bad, "missing.yaml", *shipped, status=2)
    assert done.stdout.count(": valid;") == len(shipped) > 0
    assert done.stderr.count('no role "e". Roles here: a, b, c, d.') == 2
    assert "cannot read missing.yaml" in done.stderr
    assert fresh("run", bad, "--json", status=2).stdout == ""
    assert not fresh.home.exists()


def test_a_run_is_read_back_after_everything_has_stopped(tmp_path):
    # Longer than a Unix socket's path may be, and with a space.
    (folder := tmp_path / ("deep {} " * 16)).mkdir()
    command = Hoplab(folder)
    name = "[bold]'; DROP TABLE runs; --\u202e"
    first, second = command.run(name=name, measure=[rtt(5)]), command.run(measure=[rtt(5)])
    assert command.lab_process() is None

    assert command.json("show", first["id"]) == first
    assert [run["id"] for run in command.json("runs")] == [second["id"], first["id"]]
    shown = command("show", first["id"][:8].upper()).stdout
    assert "[bold]'; DROP TABLE runs; --\\u202e: succeeded" in shown
    assert "a > b > c > d: 3 hops" in shown
    assert 'no run "nothing"' in command("show", "nothing", status=2).stderr


def test_ctrl_c_cancels_and_keeps_what_was_measured(fresh):
    process = fresh.start_run(measure=LONG)
    processes = family(fresh)
    process.send_signal(signal.SIGINT)
    run = fresh.result_of(process, status=1)
    assert (run["status"], run["trials"][0]["status"]) == ("cancelled", "cancelled")
    eventually(lambda: alive(processes), lambda now: not now, seconds=2)
    assert fresh.json("show") == run


@pytest.mark.parametrize("with_lab", [False, True], ids=["command", "command and lab"])
def test_kill_9_leaves_nothing_and_the_next_run_works(fresh, with_lab):
    process = fresh.start_run(
        protocol="scp", measure=[{"type": "tcp", "from": "a", "to": "d", "duration": "60s"}]
    )
    processes = family(fresh)
    if with_lab:
        processes[0].kill()
    process.kill()
    eventually(lambda: alive(processes), lambda now: not now, seconds=30)

    assert fresh.run(protocol="scp", measure=[rtt(5)])["status"] == "succeeded"
    abandoned = fresh.json("runs")[1]
    assert abandoned["status"] == "failed"
    assert "ended before it did" in abandoned["error"]


def test_commands_that_start_together_share_one_lab(fresh):
    processes = [fresh.start_run(measure=[rtt(5)]) for _ in range(3)]
    assert [fresh.result_of(process)["status"] for process in processes] == ["succeeded"] * 3


def test_a_missing_agent_is_named_with_its_remedy(fresh):
    fresh.env["HOPLAB_AGENT"] = str(fresh.folder / "none")
    done = fresh("run", fresh.write({"measure": [rtt()]}), status=1)
    assert "HOPLAB_AGENT is" in done.stderr


@pytest.mark.alone
def test_an_ordinary_user_runs_a_signed_chain_on_emulated_air(tmp_path):
    script = ROOT / "tests/support/ordinary_user.py"
    as_nobody = ["unshare", "--mount", sys.executable, script, tmp_path]
    command = Hoplab(tmp_path, [] if os.geteuid() else as_nobody)
    run = command.run(protocol="scp", medium={"delay": "5ms"}, measure=[rtt(5)])
    assert run["trials"][0]["measurements"][0]["rtt_ms"]["min"] > 30
    assert run["trials"][0]["nodes"]["b"]["packets"]["verified"] == 10
    assert command.home.stat().st_uid != 0


def test_without_user_namespaces_the_lab_says_what_it_needs(tmp_path):
    # The limit holds only within the namespace that the first unshare makes. The second uses it up.
    allow_one = (
        "import os, pathlib, sys;"
        "pathlib.Path('/proc/sys/user/max_user_namespaces').write_text('1');"
        "os.execvp(sys.argv[1], sys.argv[1:])"
    )
    confined = ["unshare", "-Ur", sys.executable, "-c", allow_one, "unshare", "--map-user=65534"]
    command = Hoplab(tmp_path, confined)
    done = command("run", command.write({"measure": [rtt()]}), status=1)
    assert "Run as root, or allow user namespaces" in done.stderr
    assert command.json("runs") == []


@pytest.mark.slow
@pytest.mark.alone
def test_make_demo_sets_the_replay_beside_the_paper(fresh):
    done = subprocess.run(["make", "demo"], cwd=ROOT, env=fresh.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for expected in ("proven before and after 6 of 6", "calibrated", "HTTP, l = 2"):
        assert expected in done.stdout
    assert fresh("show").stdout in done.stdout
    rows = fresh.json("show")["comparison"]
    predicted = [row for row in rows if "RTT" in row["figure"] and not row["calibrated"]]
    assert len(predicted) == 3
    assert all(row["value"] == pytest.approx(row["reference"], rel=0.1) for row in predicted)
    assert [row["verdict"] for row in predicted] == ["agrees"] * 3
    assert [row["verdict"] for row in rows if "order" in row["figure"]] == ["agrees"] * 2


def test_progress_names_a_trial_by_the_index_that_its_result_has(hoplab):
    file = hoplab.write(
        {"measure": [rtt(5, "100ms", size="$s")], "sweep": {"s": [64, 99]}, "repeat": 2}
    )
    done = hoplab("run", file, "--json")
    for trial in json.loads(done.stdout)["trials"]:
        line = f"trial {trial['index']} ({trial['position'] + 1} of 4)  s: {trial['params']['s']}"
        assert line in done.stderr


def states(hoplab):
    return {node["state"] for node in hoplab.json("nodes")} - {"offline"}


def test_a_cancelled_job_leaves_no_device_locked(hoplab):
    process = hoplab.start_run(measure=[rtt(600, "100ms")])
    pid = hoplab.measuring_on("v4")
    hoplab("cancel", "latest")
    assert (states(hoplab), inside(pid, "nft", "list", "ruleset").stdout) == ({"idle"}, "")
    assert hoplab.result_of(process, status=1)["status"] == "cancelled"


def test_editing_the_file_during_a_run_changes_neither_it_nor_its_teardown(hoplab, lab):
    path = hoplab.write({"measure": [rtt(20, "50ms")], "repeat": 2})
    written, process = path.read_text(), hoplab.start("run", path, "--json")
    pid = hoplab.measuring_on("v4")
    path.write_text("nodes: [x]\n{")
    run = hoplab.result_of(process)
    assert [trial["measurements"][0]["received"] for trial in run["trials"]] == [20, 20]
    assert lab.api.get(f"/api/v1/runs/{run['id']}/source").text == written
    assert inside(pid, "nft", "list", "ruleset").stdout == ""


def test_a_crash_orphans_no_process(fresh):
    process = fresh.start_run(measure=[flow("tcp", duration="60s")])
    family(fresh)
    agent = fresh.agent("v1")
    eventually(
        lambda: [child.name() for child in alive(agent.children())], lambda now: "iperf3" in now
    )
    processes = family(fresh)
    for each in (processes[0], process):
        each.send_signal(signal.SIGKILL)
    eventually(lambda: alive(processes), lambda now: not now, seconds=30)
