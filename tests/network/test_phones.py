"""Agents without privileges, beside agents with them."""

import contextlib
import json
import os
import subprocess
import sys

import pytest

from tests.support.busy_host import steady_warnings
from tests.support.harness import BIN, SUPPORT, eventually, flow, inside, rtt
from tests.support.room import Room

AS_ANDROID = ["unshare", "--mount", sys.executable, SUPPORT / "as_android.py"]
NAMES = ["pi-1", "pi-2", "pi-3", "a-phone"]


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    with contextlib.closing(Room(tmp_path_factory.mktemp("phones"), NAMES)) as made:
        for name in NAMES:
            made.enrol(name, under=AS_ANDROID if name == "a-phone" else ())
        yield made


def with_phone_as(role, roles="abcd"):
    nodes = {each: {"name": "a-phone"} if each == role else {} for each in roles}
    return {"nodes": nodes, "topology": {"chain": list(roles)}}


def test_a_phone_relays_in_a_chain_and_the_result_names_the_weaker_filter(room):
    before = room.state("pi-1")
    protocols = {"protocol": "$p", "sweep": {"p": ["plain", "scp"]}}
    measure = [rtt(), flow("tcp", duration="1s")]
    plain, signed = room.hoplab.run(**with_phone_as("b"), **protocols, measure=measure)["trials"]
    for trial in (plain, signed):
        topology, phone = trial["topology"], trial["nodes"]["b"]
        assert (topology["enforcement"], topology["forwarding"]) == ("neighbour-filter", "agents")
        assert set(topology["before"]["dropped"]["b"]) == {"d"}
        assert trial["measurements"][0]["hops"] == 3 and phone["packets"]["forwarded"] > 40
        assert (phone["cpu_scope"], phone["tx_bytes"]) == ("own_processes", None)
        assert phone["energy"]["radio_joules"] is None and "airtime" in phone["energy"]["reason"]
    assert "the agents relayed" in steady_warnings(plain)[0]
    assert signed["nodes"]["b"]["packets"]["verified"] > 40 and signed["ledger"]["balanced"]
    assert "Weaker enforcement" in room.hoplab("show").stdout
    assert room.state("pi-1") == before
    room.hoplab("export", "latest", "-o", bundle := room.folder / "phone.hoplab")
    room.hoplab("verify", bundle)


def test_a_phone_signs_probes_and_answers_them(room):
    measure = [rtt(10), rtt(10, size=5000), rtt(10, size=5000, **{"from": "d", "to": "a"})]
    protocols = {"protocol": "$p", "sweep": {"p": ["scp", "sprite", "cashnet"]}}
    for trial in room.hoplab.run(**with_phone_as("a", "abd"), **protocols, measure=measure)[
        "trials"
    ]:
        found = [(m["received"], m["corrupted"], m["hops"]) for m in trial["measurements"]]
        assert found == [(10, 0, 2)] * 3
        sent, answered = (trial["nodes"][role]["packets"]["signed"] for role in "ad")
        assert sent == answered == 10 + 2 * 10 * 4


@pytest.mark.parametrize("role", "ad")
def test_a_phone_is_an_end_of_any_flow_whether_signed_or_relayed(room, role):
    measure = [
        flow("tcp", duration="1s", streams=2),
        flow("udp", duration="1s", size=3000),
        flow("http"),
    ]
    protocols = {"protocol": "$p", "sweep": {"p": ["plain", "scp"]}}
    for trial in room.hoplab.run(**with_phone_as(role, "abd"), **protocols, measure=measure)[
        "trials"
    ]:
        tcp, udp, http = trial["measurements"]
        assert (tcp["tool"], udp["tool"]) == ("agent", "agent")
        assert tcp["delivered_bytes"] > 200_000 and udp["received"] == udp["sent"] > 0
        assert (http["delivered_bytes"], http["corrupted_bytes"]) == (1_000_000, 0)
        # The phone sends the flow as `a`, and the download as `d`.
        sent_by_phone, by_kernel = (tcp, http) if role == "a" else (http, tcp)
        assert (sent_by_phone["congestion_control"], by_kernel["congestion_control"]) == (
            "none",
            "cubic",
        )
        assert any("the agent's own TCP sent" in warning for warning in trial["warnings"])


def test_a_phone_benchmarks_itself_and_runs_iperf_to_a_neighbour(room):
    crypto = {"type": "crypto", "node": "a", "signature": "rsa-2048", "count": 20}
    towards_phone = flow("udp", duration="1s", tool="iperf3", **{"from": "d", "to": "a"})
    measure = [crypto, flow("tcp", duration="1s", tool="iperf3"), towards_phone]
    [trial] = room.hoplab.run(**with_phone_as("a", "ad"), measure=measure)["trials"]
    times, tcp, udp = trial["measurements"]
    assert times["sign_ms"]["median"] > 3 * times["verify_ms"]["median"] > 0
    assert tcp["throughput_bps"] > 0 and udp["received"] > 0
    assert trial["topology"]["forwarding"] == "kernel"


def test_a_phone_refuses_what_a_stranger_sends_and_a_dead_link_is_named(room):
    process = room.hoplab.start_run(
        **with_phone_as("d", "abd"), protocol="pass", measure=[rtt(60, "50ms")]
    )
    eventually(
        lambda: inside(room.nodes["a-phone"], "ss", "-uln").stdout, lambda now: ":20002 " in now
    )
    # The phone reaches the controller by its cable, which must not carry the experiment.
    assert "10.78.0.5:19000 " in inside(room.nodes["a-phone"], "ss", "-uln").stdout
    # The port opens a moment before the counting starts.
    send = "import socket, time; time.sleep(1); "
    send += "socket.socket(2, 2).sendto(bytes(99), ('10.78.0.5', 19000))"
    inside(room.nodes["pi-1"], sys.executable, "-c", send)
    [trial] = room.hoplab.result_of(process)["trials"]
    assert trial["nodes"]["d"]["packets"]["rejected_by_reason"] == {"foreign": 1}

    wall = (
        "table ip wall { chain c { type filter hook input priority 0; ip saddr 10.78.0.2 drop; }; }"
    )
    inside(room.nodes["a-phone"], "nft", wall)
    try:
        heard = room.hoplab.json("survey")["heard"]
    finally:
        inside(room.nodes["a-phone"], "nft", "delete table ip wall")
    assert heard["a-phone"] == {"pi-1": 0, "pi-2": 1, "pi-3": 1}
    assert "pi-1" in room.hoplab.json("show")["error"]


def test_the_scheduler_spares_the_phone_and_says_what_it_lacks(room):
    run = room.hoplab.run(**with_phone_as(None, "abd"), measure=[rtt(1)])
    assert [node["name"] for node in run["nodes"].values()] == NAMES[:3]
    signed = with_phone_as("a", "ad") | {"protocol": "scp", "measure": [flow("tcp", tool="iperf3")]}
    refused = room.hoplab("run", room.hoplab.write(signed), status=2)
    assert "a-phone lacks tun (the agent has no privileges" in refused.stderr
    assert "fix: run the agent with sudo" in room.hoplab("doctor").stdout


def test_the_filter_spares_other_traffic_between_nodes_that_it_parts(room):
    process = room.hoplab.start_run(**with_phone_as(None, "abd"), measure=[rtt(40, "50ms")])
    eventually(
        lambda: inside(room.nodes["pi-3"], "ss", "-uln").stdout, lambda now: ":20002 " in now
    )
    inside(room.nodes["pi-1"], "ping", "-c1", "-W1", "10.78.0.4")
    assert "hoplab" in inside(room.nodes["pi-3"], "nft", "list tables").stdout
    [trial] = room.hoplab.result_of(process)["trials"]
    assert "a" in trial["topology"]["after"]["dropped"]["d"]


def test_a_phone_relays_on_the_network_that_also_manages_it(tmp_path):
    names = ["pi-1", "a-phone", "pi-2"]
    with contextlib.closing(Room(tmp_path, names)) as room:
        for name in names:
            under = AS_ANDROID if name == "a-phone" else ()
            room.enrol(name, under=under, env={"HOPLAB_INTERFACE": "eth0"})
        run = room.hoplab.run(**with_phone_as("b", "abd"), protocol="scp", measure=[rtt(10)])
    [trial] = run["trials"]
    assert trial["measurements"][0]["received"] == 10
    assert trial["nodes"]["b"]["packets"]["verified"] == 20


@pytest.mark.parametrize("static_runs", [True, False])
def test_the_termux_script_installs_an_agent_that_runs(tmp_path, static_runs):
    """pkg, cargo and the agents are stand-ins that note how they were called."""
    prefix, project = tmp_path / "usr", tmp_path / "hop lab"
    built = project / "node-agent/target/release/hoplab-agent"
    static = project / f"dist/hoplab-agent-{os.uname().machine}"
    scripts = {
        prefix / "bin/pkg": f'echo "$@" >>{tmp_path}/calls',
        prefix / "bin/cargo": f"echo cargo >>{tmp_path}/calls",
        static: 'echo static "$@"' if static_runs else "kill -SYS $$",
        built: 'echo built "$@"',
        project / "scripts/termux-setup": (BIN.parents[1] / "scripts/termux-setup").read_text(),
    }
    for path, text in scripts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/bash\n{text}\n")
        path.chmod(0o755)
    (token := tmp_path / "enrol.token").write_text("secret")
    env = {"PREFIX": str(prefix), "HOME": str(tmp_path), "PATH": f"{prefix}/bin:/usr/bin:/bin"}
    command = [project / "scripts/termux-setup", "https://lab:8470", token]
    expected = f"install --keep --no-start --controller https://lab:8470 --token-file {token}\n"
    printed = subprocess.check_output(command, env=env, text=True)
    assert f"{'static' if static_runs else 'built'} {expected}" in printed
    assert ("cargo" in (tmp_path / "calls").read_text()) != static_runs


def test_doctor_names_what_is_missing_and_its_fix(fresh, tmp_path):
    assert fresh.json("doctor")["healthy"]
    fresh.env["HOPLAB_AGENT"] = "true"
    assert "is not agent" in fresh("doctor", status=1).stdout
    command = [BIN / "hoplab-agent", "doctor", "--json", "--interface=lo"]
    checks = json.loads(subprocess.check_output(command, env={"PATH": str(tmp_path)}))
    fixes = {check["ability"]: check["fix"] for check in checks if not check["found"]}
    assert fixes["iperf3"] == "sudo apt-get install iperf3" and "filter" in fixes
