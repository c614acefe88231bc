"""`hoplab serve` and agents started by hand, on hosts that are namespaces made here."""

import contextlib
import json
import os
import signal
import subprocess

import pytest

from tests.harness import (
    BIN,
    PATH,
    Hoplab,
    entering,
    eventually,
    inside,
    read_until,
    rtt,
    wait_for_measurement,
)

URL = "https://10.77.0.1:8470"
PAIR = {"nodes": {"a": {}, "d": {"labels": {"model": "pi4"}}}, "topology": {"chain": ["a", "d"]}}
LEASE = 5


class Room:
    """A controller's host, and nodes with a cable to it and a radio each."""

    def __init__(self, folder):
        self.folder, self._processes = folder, []
        own_user = ["--user", "--map-root-user"] if os.geteuid() else []
        self.host = self._namespace(["unshare", *own_user])
        for bridge in ("lan", "air"):
            inside(self.host, "ip", "link", "add", bridge, "up", "type", "bridge")
        inside(self.host, "ip", "address", "add", "10.77.0.1/24", "dev", "lan")
        self.nodes = {name: self._node(number) for number, name in enumerate(["laptop", "pi"], 2)}
        # Entering a user namespace makes its user root, whom PostgreSQL refuses.
        as_self = ["unshare", f"--map-user={os.geteuid()}"] if os.geteuid() else []
        self.hoplab = Hoplab(folder, [*entering(self.host), *as_self])
        self.server = self.serve()
        self.token_file = self.hoplab.home / "server/enrol.token"
        token = (self.hoplab.home / "server/user.token").read_text()
        self.hoplab.env |= {"HOPLAB_CONTROLLER": URL, "HOPLAB_TOKEN": token}
        self.agents = {
            name: self.agent(name, "--token-file", self.token_file) for name in self.nodes
        }

    def _start(self, command, **options):
        self._processes.append(subprocess.Popen(command, text=True, env={"PATH": PATH}, **options))
        return self._processes[-1]

    def _namespace(self, unshare):
        pipe = subprocess.PIPE
        holder = self._start([*unshare, "--net", "cat"], stdin=pipe, stdout=pipe)
        print(file=holder.stdin, flush=True)
        assert holder.stdout.readline()
        inside(holder.pid, "ip", "link", "set", "lo", "up")
        return holder.pid

    def _node(self, number):
        pid = self._namespace([*entering(self.host), "unshare"])
        for bridge, name in (("lan", "eth0"), ("air", "wlan0")):
            link = f"link add {bridge}{number} up master {bridge} type veth peer {name} netns {pid}"
            inside(self.host, "ip", *link.split())
            inside(pid, "ip", "link", "set", name, "up")
        inside(pid, "ip", "address", "add", f"10.77.0.{number}/24", "dev", "eth0")
        return pid

    def serve(self):
        server = self.hoplab.start("serve", "--listen=10.77.0.1:8470", f"--lease={LEASE}s")
        assert URL in read_until(server, "HOPLAB_TOKEN")
        return server

    def agent(self, name, *more, state=None):
        options = [f"--controller={URL}", "--interface=wlan0", f"--name={name}"]
        options += [f"--state-dir={self.folder / (state or name)}", f"--label=model={name}4"]
        command = [*entering(self.nodes.get(name, self.host)), BIN / "hoplab-agent", "run"]
        return self._start([*command, *options, *more], stderr=subprocess.PIPE)

    def state(self, name):
        settings = ["conf/all/send_redirects", "conf/wlan0/forwarding", "tcp_no_metrics_save"]
        commands = [
            ["nft", "list", "ruleset"],
            ["ip", "-4", "address"],
            ["ip", "-4", "route"],
            ["ip", "-4", "neigh", "show", "nud", "permanent"],
            ["cat", *(f"/proc/sys/net/ipv4/{setting}" for setting in settings)],
        ]
        return [inside(self.nodes[name], *command).stdout for command in commands]

    def start_measuring(self, measure):
        process = self.hoplab.start_run(**PAIR, measure=[measure])
        wait_for_measurement(self.nodes["pi"])
        return process

    def close(self):
        self.hoplab.close()
        for process in self._processes:
            process.kill()
            process.wait()


@pytest.fixture
def room(tmp_path):
    with contextlib.closing(Room(tmp_path)) as made:
        yield made


def test_nodes_enrol_over_tls_run_and_are_left_as_they_were(room):
    before = room.state("pi")
    run = room.hoplab.run(**PAIR, protocol="$p", sweep={"p": ["plain", "scp"]}, measure=[rtt(5)])
    assert {role: node["name"] for role, node in run["nodes"].items()} == {"a": "laptop", "d": "pi"}
    assert run["trials"][0]["nodes"]["d"]["cpu_scope"] == "machine"
    assert room.state("pi") == before
    assert list((room.folder / "pi/spool").iterdir()) == []


def test_real_nodes_are_slowed_to_a_profile_and_replay_their_own_roles(room):
    nodes = {"a": {"name": "pi", "emulate": "cashnet-a"}, "d": {}}
    sweep = {"p": ["plain", {"type": "scp", "signature": "rsa-1024"}]}
    settings = {"medium": "802.11b", "protocol": "$p", "sweep": sweep, "measure": [rtt(3, "50ms")]}
    plain, signed = room.hoplab.run(**PAIR | {"nodes": nodes}, **settings)["trials"]
    assert "the medium was not emulated" in plain["warnings"][0]
    assert "real nodes run at their own speed" in plain["warnings"][1]
    assert (plain["emulation"], plain["measurements"][0]["source"]) == (None, "measured")
    assert signed["measurements"][0]["rtt_ms"]["min"] > 36 + 2
    again = room.hoplab.json("replay", "latest")
    assert (again["nodes"]["a"]["name"], again["differences"]) == ("pi", [])


def test_strangers_are_turned_away_on_both_sides(room):
    eventually(lambda: len(room.hoplab.json("nodes")) == 2)
    _, secret, pin = room.token_file.read_text().strip().split(".")
    forged = room.folder / "forged.token"

    forged.write_text(f"hoplab.{'0' * 64}.{pin}")
    assert "no valid enrolment token" in room.agent("x", "--token-file", forged).communicate()[1]
    namesake = room.agent("PI", "--token-file", room.token_file, state="other")
    assert 'another key is enrolled as "PI"' in namesake.communicate()[1]

    forged.write_text(f"hoplab.{secret}.{'0' * 64}")
    assert "no link to" in room.agent("y", "--token-file", forged).stderr.readline()
    assert len(room.hoplab.json("nodes")) == 2
    room.hoplab.env["HOPLAB_TOKEN"] = forged.read_text()
    assert "not the controller that made this token" in room.hoplab("nodes", status=1).stderr
    plain = room.hoplab("nodes", "--controller=http://10.77.0.1:8470", status=2)
    assert "loopback only" in plain.stderr


def test_a_killed_agent_restores_its_node_at_its_next_start(room):
    before = room.state("pi")
    process = room.start_measuring(rtt(600, "100ms"))
    room.agents["pi"].kill()
    room.agents["pi"].wait()
    assert all(now != then for now, then in zip(room.state("pi"), before, strict=True))

    room.agent("pi")
    eventually(lambda: room.state("pi") == before)
    assert "node pi (role d)" in room.hoplab.result_of(process, status=1)["error"]
    assert room.hoplab.run(**PAIR, measure=[rtt(5)])["status"] == "succeeded"


def test_a_run_outlasts_a_broken_control_connection(room):
    process = room.start_measuring(rtt(30, "100ms"))
    rule = "type filter hook output priority 0; tcp dport 8470 reject with tcp reset;"
    inside(room.nodes["pi"], "nft", f"table ip cut {{ chain c {{ {rule} }}; }}")
    while "no link to" not in room.agents["pi"].stderr.readline():
        pass
    inside(room.nodes["pi"], "nft", "delete", "table", "ip", "cut")
    assert room.hoplab.result_of(process)["trials"][0]["measurements"][0]["received"] == 30


@pytest.mark.slow
def test_when_the_controller_dies_leases_lapse_and_spools_wait_for_its_return(room):
    before = room.state("laptop")
    process = room.start_measuring(rtt(600, "100ms"))
    room.server.send_signal(signal.SIGKILL)
    eventually(lambda: room.state("laptop") == before, seconds=2 * LEASE)
    spool = room.folder / "laptop/spool"
    batches = eventually(lambda: list(spool.glob("*.batch")))
    assert json.loads(json.loads(batches[0].read_text())["payload"])["samples"]

    room.serve()
    assert (
        room.hoplab.result_of(process, status=1)["error"] == "the controller stopped during the run"
    )
    eventually(lambda: not list(spool.iterdir()))
    assert room.hoplab.run(**PAIR, measure=[rtt(5)])["status"] == "succeeded"
