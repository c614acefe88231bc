"""Users' own programs, on virtual nodes."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from tests.support.busy_host import steady_warnings
from tests.support.harness import BIN, ROOT, SUPPORT, eventually, inside, rtt

EXAMPLES = ROOT / "experiments"


def python(code, *arguments):
    return ["python3", "-c", f"import json, os, sys, time\n{code}", *arguments]


def command(code, *arguments, **more):
    return {"type": "command", "role": "a", "run": python(code, *arguments)} | more


def means(measurement):
    return {name: each["mean"] for name, each in measurement["metrics"].items()}


def test_printed_numbers_get_statistics_plots_exports_and_a_replay(hoplab, fresh, tmp_path):
    (tmp_path / "count.sh").write_bytes(
        b"\xef\xbb\xbf#!/bin/sh\r\n"
        b'for n in 1 2 6; do echo "{\\"Load ms\\": $((n * $1)), \\"gone\\": null}"; done\r\n'
        b"echo plain words; echo '{\"x\": NaN}'; echo $1 >out/size; mkdir out/d; : >out/d/empty\r\n"
    )
    file = tmp_path / "own.yaml"
    file.write_text(
        "name: own\nnodes: [a, b]\ntopology: {chain: [a, b]}\nfiles: [./count.sh]\n"
        "measure: [{type: command, role: a, run: [count.sh, $size]}]\n"
        "sweep: {size: [1, 10]}\nrepeat: 2\nexpect: [{figure: metrics.load_ms.max, below: 60}]\n"
    )
    run = hoplab.json("run", file)
    last = run["trials"][-1]
    found = last["measurements"][0]["metrics"]
    assert last["params"] == {"size": 10}
    assert [found["load_ms"][key] for key in ("min", "median", "mean", "count")] == [10, 20, 30, 3]
    assert (found["gone"]["count"], found["gone"]["missing"]) == (0, 3)
    assert "1 lines of count.sh" in steady_warnings(last)[0]
    summary = [(s["mean"], s["n"]) for s in run["summary"] if s["figure"] == "metrics.load_ms.mean"]
    assert summary == [(3, 2), (30, 2)]
    assert "load_ms, mean" in hoplab("show", run["id"], "--details").stdout

    hoplab("export", run["id"], "-o", table := tmp_path / "figures.csv", "--figures")
    rows = csv.DictReader(table.read_text().splitlines())
    values = [float(row["value"]) for row in rows if row["figure"] == "metrics.load_ms.max"]
    assert values == [6, 6, 60, 60]
    hoplab("report", run["id"], "-o", page := tmp_path / "report.html")
    assert "load_ms against size" in page.read_text()
    assert "load_ms: cumulative distribution" in page.read_text()
    said = hoplab("logs", run["id"], "--role=A", "--trial=3").stdout
    assert said.count("trial 3 a count.sh: plain words") == 1 and " b agent" not in said

    hoplab("export", run["id"], "-o", bundle := tmp_path / "run.hoplab")
    assert json.loads(zipfile.ZipFile(bundle).read("manifest.json"))["version"] == 4
    assert fresh("logs", bundle).stdout == hoplab("logs", run["id"]).stdout
    fresh("files", bundle, "-o", tmp_path / "out")
    assert (tmp_path / "out/trial-3/a/out/size").read_text() == "10\n"
    assert (tmp_path / "out/trial-0/a/out/d/empty").read_text() == ""
    assert "--allow-commands" in fresh("replay", bundle, status=2).stderr
    again = fresh.json("replay", bundle, "--allow-commands")
    compared = [c for c in again["comparison"] if c["figure"].endswith("load_ms.mean")]
    assert [(c["reference"], c["value"]) for c in compared] == [(3, 3), (30, 30)]


def test_set_up_and_a_service_meet_a_command_over_signed_hops(hoplab):
    serve = """import http.server as s, socketserver
time.sleep(0.3)
socketserver.TCPServer(("", 8080), s.SimpleHTTPRequestHandler).serve_forever()"""
    fetch = """import urllib.request as u
said = u.urlopen(sys.argv[1]).read().decode()
params, everyone = (json.loads(os.environ[f"HOPLAB_{k}"]) for k in ("PARAMS", "ADDRESSES"))
print(json.dumps({"same": said == "d $(x); " + str(params["word"]), "roles": len(everyone)}))"""
    write = "open('note', 'w').write(os.environ['HOPLAB_ROLE'] + sys.argv[1] + os.environ['W'])"
    [trial] = hoplab.run(
        protocol="scp",
        setup=[{"run": python(write, " $(x); "), "env": {"W": "$word"}}],
        services=[{"roles": "d", "run": python(serve), "port": 8080}],
        measure=[command(fetch, "http://${address.D}:8080/note")],
        sweep={"word": ["07"]},
    )["trials"]
    assert means(trial["measurements"][0]) == {"same": 1, "roles": 4}
    assert trial["topology"]["before"]["paths"][0]["hops"] == 3
    assert trial["nodes"]["b"]["packets"]["verified"] > 4


SPY = """import socket
def refused(attempt):
    try: attempt()
    except OSError: return 1
    return 0
refused(lambda: open(sys.argv[1] + ".beside", "w"))
status = dict(line.split(":") for line in open("/proc/self/status") if line.count(":") == 1)
print(json.dumps({
    "key": refused(lambda: open(sys.argv[1] + "/lab/nodes/v1/node.key")),
    "token": refused(lambda: open(sys.argv[1] + "/lab/user.token")),
    "memory": refused(lambda: open(f"/proc/{os.getppid()}/mem")),
    "raw": refused(lambda: socket.socket(socket.AF_PACKET, socket.SOCK_RAW)),
    "capless": int(status["CapPrm"], 16) == 0,
}))"""


@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_a_program_has_no_privileges_and_cannot_read_the_key(fresh, user):
    if user == "ordinary":
        script = SUPPORT / "ordinary_user.py"
        fresh.prefix = ["unshare", "--mount", sys.executable, script, fresh.folder]
    [trial] = fresh.run(measure=[command(SPY, str(fresh.home))])["trials"]
    assert (fresh.home / "lab/nodes/v1/node.key").exists()
    assert set(means(trial["measurements"][0]).values()) == {1}
    assert list(fresh.folder.glob("*.beside")) == []


def test_doctor_says_what_confines_programs_on_a_kernel_without_landlock():
    doctor = [BIN / "hoplab-agent", "doctor", "--json", "--allow=commands", "--meter=none"]
    printed = subprocess.check_output([sys.executable, SUPPORT / "without_landlock.py", *doctor])
    [check] = (each for each in json.loads(printed) if each["ability"] == "commands")
    assert "the kernel has no Landlock" in check["detail"]
    assert check["found"] == ("as nobody" in check["detail"]) == (os.geteuid() == 0)


FAILURES = {
    "passed its deadline of 0.5 s": {"measure": [command("time.sleep(9)", deadline="500ms")]},
    "more than its output_limit": {"measure": [command("while 1: print(1)", output_limit="1kB")]},
    "ended with status 1: no such luck": {"measure": [command("sys.exit('no such luck')")]},
    "cannot start absent": {"measure": [command("") | {"run": ["absent"]}]},
    "more than 50 metrics": {"measure": [command("print(json.dumps({n: n for n in range(51)}))")]},
    "out/key is not a plain file": {"measure": [command("os.symlink('/etc/passwd', 'out/key')")]},
    "out holds over 16 MiB": {"measure": [command("open('out/x', 'w').truncate(2**24 + 1)")]},
    "b: false ended with status 1": {"setup": [{"roles": "b", "run": ["false"]}]},
    "did not open port 8000": {
        "services": [{"run": ["sleep", 9], "port": 8000, "deadline": "200ms"}]
    },
    "c: false ended": {"services": [{"roles": "c", "run": ["false"]}]},
    "the protocol's program failed: it answered": {"protocol": {"type": "program", "run": ["cat"]}},
    "true ended. A daemon must stay": {"routing": {"type": "program", "run": ["true"], "port": 7}},
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_program_that_fails_is_named_with_the_cause(hoplab, cause):
    run = hoplab.run(status=1, **{"measure": [rtt(2)]} | FAILURES[cause])
    assert run["status"] == "failed"
    assert cause in run["error"]


def test_nothing_of_a_program_outlasts_its_trial_or_its_agent(hoplab, fresh):
    escape = """import signal
print(os.getcwd())
if not os.fork():
    os.setsid(); signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(60)
time.sleep(float(sys.argv[1]))"""
    mark = f"marked-{fresh.folder.name}"

    def marked():
        return [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or [])]

    run = hoplab.run(measure=[command(escape, 0.2, mark)])
    [folder] = [line for line in hoplab("logs", run["id"]).stdout.split() if "/hoplab-" in line]
    assert not marked() and not Path(folder).exists()

    running = fresh.start_run(measure=[command(escape, 60, mark)], recovery={"wait": "0s"})
    eventually(lambda: len(marked()), lambda now: now == 2)
    fresh.agent("v1").kill()
    eventually(lambda: marked(), lambda now: not now, seconds=10)
    fresh.finish(running, 1)


def test_a_trials_programs_share_a_tmp_and_a_dev_shm_that_nobody_else_sees(hoplab):
    name = f"left-{uuid4().hex}"
    write = "for folder in ('/tmp', '/dev/shm'): open(f'{folder}/{sys.argv[1]}', 'x').write('7')"
    read = """seen = [os.path.exists(f"{folder}/{sys.argv[1]}") for folder in ("/tmp", "/dev/shm")]
named, flags = os.listdir(os.environ["NAMED"]), os.statvfs(os.environ["NAMED"]).f_flag
print(json.dumps({"seen": seen, "named": named == ["x"], "ro": flags & os.ST_RDONLY}))"""
    with tempfile.TemporaryDirectory(dir="/tmp") as named:
        Path(named).chmod(0o777)
        (Path(named) / "x").touch()
        measure = [command(read, name, role=role, env={"NAMED": named}) for role in "ab"]
        run = hoplab.run(
            setup=[{"roles": "a", "run": python(write, name)}], measure=measure, repeat=2
        )
    for trial in run["trials"]:
        found = [means(each) for each in trial["measurements"]]
        assert found == [{"seen": seen, "named": 1, "ro": 1} for seen in (1, 0)]
    assert not [*Path("/tmp").glob(name), *Path("/dev/shm").glob(name)]


def test_a_program_is_refused_memory_and_threads_beyond_its_limits(hoplab):
    greedy = """import mmap, threading
def refused(attempt):
    try: attempt()
    except (OSError, RuntimeError): return True
    return False
def start(count):
    for _ in range(count): threading.Thread(target=time.sleep, args=[60], daemon=True).start()
threading.stack_size(1 << 16)
memory = refused(lambda: mmap.mmap(-1, int(sys.argv[1]), mmap.MAP_PRIVATE))
print(json.dumps({"memory": memory, "few": not refused(lambda: start(100)),
    "first": open("/proc/self/oom_score_adj").read() == "1000\\n",
    "many": refused(lambda: start(int(sys.argv[2])))}))
os._exit(0)"""
    threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
    most = max(psutil.virtual_memory().total // 2, 1 << 30)
    [trial] = hoplab.run(measure=[command(greedy, most + 1, threads + 4096)])["trials"]
    assert means(trial["measurements"][0]) == {"memory": 1, "few": 1, "first": 1, "many": 1}


def test_names_that_differ_stay_apart(hoplab, tmp_path):
    write = r"""for name in (b"a\\b", b"a_b", b"a%5Cb", b"\xfe", b"\xff"):
    open(b"out/" + name, "wb").write(name)
print(json.dumps({"loss " + "%#"[int(os.environ["HOPLAB_REPEAT"])]: 1, "Kept": 2}))"""
    run = hoplab.run(measure=[command(write)], repeat=2)
    hoplab("files", run["id"], "-o", tmp_path)
    kept = {path.name: path.read_bytes() for path in tmp_path.glob("trial-0/a/out/*")}
    assert set(kept) == {"a%5Cb", "a%5Cb~2", "a_b", "%FE", "%FF"} and len(set(kept.values())) == 5
    assert '"loss #" and "loss %" both became the metric loss__' in run["warnings"][-1]
    counts = {each["figure"]: each["n"] for each in run["summary"]}
    assert (counts["metrics.kept.mean"], counts.get("metrics.loss__.mean", 0)) == (2, 0)


def test_the_cpu_time_of_a_service_counts_as_its_nodes(hoplab):
    spin = {"roles": "b", "run": ["sh", "-c", "while :; do :; done & wait"]}
    [trial] = hoplab.run(services=[spin], measure=[rtt(10, "100ms")])["trials"]
    assert trial["nodes"]["b"]["cpu_seconds"] > 5 * trial["nodes"]["c"]["cpu_seconds"]


def test_a_real_node_runs_no_program_unless_its_owner_allows_it(corner):
    source = corner.source(0, 1, measure=[command("") | {"role": "n1"}])
    answer = corner.server.admin.post("/api/v1/runs", json={"source": source})
    assert f"{corner.names[1]} lacks commands" in answer.json()["detail"]
    plan = corner.server.post("plan", source=source)
    assert (plan["roles"]["n0"]["node"], plan["roles"]["n1"]["node"]) == (corner.names[0], None)
    assert plan["obstacle"] == answer.json()["detail"]


def test_the_example_protocol_rejects_all_that_a_relay_alters(hoplab):
    bare, guarded = hoplab.json("run", EXAMPLES / "own-protocol.yaml")["trials"]
    assert bare["measurements"][0]["corrupted"] > 0 == guarded["measurements"][0]["corrupted"]
    [cheat] = guarded["cheats"]
    assert sum(each["by_program"] for each in cheat["rejected"].values()) == cheat["injected"]["b"]
    assert guarded["mtu"] == bare["mtu"] - 32


def test_the_example_daemon_follows_a_moving_node_and_leaves_no_route(hoplab):
    agent = hoplab.run(measure=[rtt(1)]) and hoplab.agent("v1").pid
    [trial] = hoplab.json("run", EXAMPLES / "own-routing.yaml")["trials"]
    changes = trial["measurements"][0]["changes"].values()
    assert [change["hops"] for change in changes] == [2, 3]
    # The daemon holds on to a silent neighbour for 0.7 s, and last heard it up to 0.2 s before.
    assert all(change["recovery_ms"] > 200 for change in changes)
    assert trial["routing"]["converged_ms"] > 0
    assert inside(agent, "ip", "route").stdout == ""


def test_the_example_script_loads_a_programs_numbers(hoplab):
    script = [sys.executable, ROOT / "examples/own_program.py"]
    folder = ROOT / "experiments"
    rows = subprocess.check_output(script, env=hoplab.env, cwd=folder, text=True).splitlines()
    assert rows[0].split() == ["metric", "connect_ms", "reply_ms"]
    assert [row.split()[0] for row in rows[2:]] == ["1000", "100000", "1000000"]
