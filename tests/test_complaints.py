"""What users of other testbeds report. Each test is one complaint, which must not hold here."""

import json
import signal

import psutil
import pytest

from tests.support.harness import alive, eventually, family, flow, inside, rtt
from tests.support.serving import Corner, Server, later, starts, why


def states(hoplab):
    return {node["state"] for node in hoplab.json("nodes")} - {"offline"}


def test_a_cancelled_job_leaves_no_device_locked(hoplab):
    process = hoplab.start_run(measure=[rtt(600, "100ms")])
    pid = hoplab.measuring_on("v4")
    hoplab("cancel", "latest")
    assert (states(hoplab), inside(pid, "nft", "list", "ruleset").stdout) == ({"idle"}, "")
    assert hoplab.result_of(process, status=1)["status"] == "cancelled"


def test_a_restart_loses_no_reservation_and_no_place_in_the_queue(own_server):
    corner, (_, other) = Corner(own_server, 2), own_server.user("experimenter")
    made = own_server.post("reservations", nodes=corner.names, end=later(hours=1))
    before = why(corner, run := corner.submit(0, 1, by=other))
    own_server.process.kill()
    corner.server = again = Server(own_server.hoplab, own_server.database)
    for node in corner.nodes:
        node.hang_up()
        node.dial(again)
    assert again.get("reservations") == [made]
    eventually(lambda: corner.run(run)["waiting_for"] == before)
    corner.close()


def test_an_offline_device_is_not_allocated(corner):
    corner.nodes[0].hang_up()
    eventually(lambda: corner.listed()[0]["state"] == "offline")
    assert why(corner, corner.submit(0, 1)) == f"{corner.names[0]} to come online"
    any_two = {role: {"labels": {"room": corner.room}} for role in ("n0", "n1")}
    starts(corner, corner.submit(0, 1, nodes=any_two))
    assert [node["state"] for node in corner.listed()] == ["offline", "busy", "busy", "idle"]


def test_taking_several_devices_is_atomic(corner):
    starts(corner, first := corner.submit(0, 1))
    why(corner, corner.submit(2, 3, 1))
    assert [node["run"] for node in corner.listed()] == [first, first, None, None]


def test_an_evicted_user_keeps_no_access(server, corner, remote):
    name, client = server.user("experimenter")
    client.post("/api/v1/reservations", json={"nodes": corner.names, "end": later(hours=1)})
    running, waiting = (corner.submit(0, 1, by=client) for _ in range(2))
    starts(corner, running)
    remote("user", "remove", name)
    assert client.get("/api/v1/runs").status_code == 401
    for node in corner.nodes[:2]:
        node.expect("release")
        node.say(type="released", run=running, reason="it was released")
    eventually(lambda: {corner.run(run)["status"] for run in (running, waiting)} == {"cancelled"})
    assert corner.run(running)["error"] == f"{name} was removed from the lab"
    assert name not in [each["owner"] for each in server.get("reservations")]
    server.post("users", name=name)
    assert client.get("/api/v1/runs").status_code == 401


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
    eventually(lambda: "iperf3" in [child.name() for child in alive(agent.children())])
    processes = family(fresh)
    for each in (processes[0], process):
        each.send_signal(signal.SIGKILL)
    eventually(lambda: not alive(processes), seconds=30)


@pytest.fixture
def dropping(hoplab):
    """Makes the last node drop what a rule matches."""
    pid = hoplab.agent("v4").pid

    def drop(match):
        hook = "type filter hook input priority 0;"
        inside(pid, "nft", f"table ip lossy {{ chain c {{ {hook} {match} drop; }}; }}")

    yield drop
    inside(pid, "nft", "delete table ip lossy")


def test_zero_throughput_does_not_pass(hoplab, dropping):
    dropping("udp dport 20002 udp length > 100")
    run = hoplab.run(status=1, measure=[flow("udp", rate="1Mbit/s", size=500, duration="1s")])
    assert (run["status"], run["trials"][0]["topology"]["verified"]) == ("failed", True)
    assert run["summary"] == []


def test_a_probe_does_not_stall_on_loss(hoplab, lab, dropping):
    dropping("udp dport 20002 numgen inc mod 2 == 0")
    run = hoplab.run(measure=[rtt(20, "10ms", timeout="1s")])
    assert run["trials"][0]["measurements"][0]["loss"] == 0.5
    sent = lab.get(f"runs/{run['id']}/samples")
    assert [each["value"] is None for each in sent] == [True, False] * 10


def test_nodes_out_of_range_do_not_hear_each_other(hoplab):
    [trial] = hoplab.run(measure=[rtt(3)])["trials"]
    for proof in (trial["topology"]["before"], trial["topology"]["after"]):
        assert (list(proof["heard"]["a"]), sorted(proof["dropped"]["a"])) == (["b"], ["c", "d"])


@pytest.mark.alone
def test_a_virtual_run_that_measures_the_host_says_so(fresh):
    fresh.prefix = ["taskset", "--cpu-list", str(psutil.Process().cpu_affinity()[0])]
    busy = fresh.run(protocol="scp", measure=[flow("tcp", duration="2s")])
    assert "show this machine's limit" in json.dumps(busy["warnings"])
    assert fresh.run(protocol="scp", measure=[rtt(20, "50ms")])["warnings"] == []
