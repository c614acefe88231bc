"""A standing network: programs, a terminal, captures, links and measurements on demand."""

import contextlib
import hashlib
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios

import psutil
import pytest

from tests.support.harness import BIN, PAIR, decoded, eventually, read_until, rtt

RING = {"topology": {"ring": list("abcd")}}


@contextlib.contextmanager
def standing(hoplab, **experiment):
    process = hoplab.start("up", hoplab.write({"measure": [rtt(10)]} | experiment))
    try:
        yield read_until(process, "Ctrl-C")
    finally:
        process.send_signal(signal.SIGINT)
        assert "The network is down" in hoplab.finish(process).stdout


def fed(hoplab, data, *arguments):
    command = [BIN / "hoplab", *arguments]
    return subprocess.run(command, input=data, capture_output=True, env=hoplab.env, timeout=100)


def sleepers(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", marker]]


def test_programs_run_on_a_role_with_their_streams_and_status(hoplab):
    assert "hoplab up FILE" in hoplab("exec", "a", "--", "true", status=2).stderr
    with standing(hoplab, medium={"delay": "10ms"}) as printed:
        assert "up and proven" in printed
        ping = hoplab("exec", "A", "--", "ping", "-c1", "d").stdout
        assert "from d (198.18.0.4)" in ping and "ttl=253" in ping
        assert float(re.search(r"time=([\d.]+)", ping)[1]) >= 60
        route = hoplab("exec", "a", "--", "traceroute", "-q1", "d").stdout
        assert re.findall(r"^ \d  (\w)", route, re.MULTILINE) == list("bcd")

        # Several windows each way, with every byte value.
        data = bytes(range(256)) * 8000
        done = fed(hoplab, data, "exec", "b", "--", "sh", "-c", "tee f; md5sum <f >&2; exit 7")
        assert (done.returncode, done.stdout == data) == (7, True)
        assert done.stderr.split()[0].decode() == hashlib.md5(data).hexdigest()
        assert fed(hoplab, b"wc -c <f", "shell", "b").stdout.strip() == b"2048000"

        assert "cannot start nothing" in hoplab("exec", "a", "--", "nothing", status=127).stderr
        assert 'no role "e"' in hoplab("exec", "e", "--", "true", status=2).stderr
        key = hoplab.home / "lab/nodes/v1/node.key"
        assert key.exists() and hoplab("exec", "a", "--", "cat", key, status=1).stdout == ""

        left = hoplab.start("exec", "c", "--", "sh", "-c", "setsid sleep 86.5 & sleep 86.5")
        eventually(lambda: len(sleepers("86.5")) == 2)
    assert "taken down" in hoplab.finish(left, 1).stderr and not sleepers("86.5")
    sessions = [each["detail"] for each in hoplab.json("audit") if each["action"] == "run.session"]
    assert "a on v1: ping -c1 d" in sessions


def test_a_shell_has_a_terminal_that_ctrl_c_and_resizing_reach(hoplab):
    with standing(hoplab):
        child, terminal = pty.fork()
        if not child:
            os.execve(BIN / "hoplab", ["hoplab", "shell", "a"], hoplab.env | {"TERM": "xterm"})

        def type_until(keys, expected):
            os.write(terminal, keys)
            shown = b""
            while expected not in shown:
                assert select.select([terminal], [], [], 20)[0], shown
                shown += os.read(terminal, 4096)

        type_until(b"", b"a$ ")
        type_until(b"ping -i0.2 d\r", b"icmp_seq=2")
        type_until(b"\x03", b"packets transmitted")
        termios.tcsetwinsize(terminal, (33, 111))
        type_until(b"until stty size | grep 111; do sleep 0.1; done\r", b"33 ")
        os.write(terminal, b"exit 5\r")
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5
        os.close(terminal)


def test_tcpdump_iperf3_and_a_capture_see_a_signing_protocols_traffic(hoplab, tmp_path):
    with standing(hoplab, protocol="scp", medium={"rate": "5Mbit/s"}):
        capture = hoplab.start("capture", "b", "-o", file := tmp_path / "b.pcap")
        eventually(lambda: file.exists() and file.stat().st_size)
        server = hoplab.start("exec", "d", "--", "iperf3", "-s", "-1", "--forceflush")
        read_until(server, "listening")
        tcpdump = hoplab.start("exec", "c", "--", "tcpdump", "-lnc1", "-iany", "udp")
        client = hoplab("exec", "a", "--", "iperf3", "-c", "d", "-t1", "-J").stdout
        # Three hops share the channel.
        assert 1e5 < json.loads(client)["end"]["sum_received"]["bits_per_second"] < 5e6 / 3
        hoplab.finish(server)

        # The capture goes on through a measurement, and into the next trial.
        trial = hoplab.json("measure")
        assert trial["nodes"]["b"]["packets"]["verified"] >= 20
        assert "b: captured frames" in trial["by_hand"]
        assert ".19000" in hoplab.finish(tcpdump).stdout
        before = len(decoded(file, "udp.port == 19000", "frame.number"))
        hoplab("exec", "a", "--", "ping", "-c1", "d")
        eventually(lambda: len(decoded(file, "udp.port == 19000", "frame.number")) >= before + 4)
        capture.send_signal(signal.SIGINT)
        hoplab.finish(capture)


def test_links_change_by_hand_and_the_measured_trials_say_so(hoplab, tmp_path):
    with standing(
        hoplab, **RING, sweep={"n": [100, 1]}, measure=[rtt("$n", "2ms", timeout="100ms")]
    ):
        untouched = hoplab.json("measure")
        assert (untouched["by_hand"], untouched["measurements"][0]["hops"]) == ([], 1)

        assert hoplab("link", "cut", "d", "a").stdout == "In force: cut d–a\n"
        hoplab("link", "loss", "b", "c", "50%", "--one-way")
        for refused, why in (
            ("cut a d", "there is no such link"),
            ("restore a c", "the experiment has no link a–c"),
            ("loss a b lots", "expected a share"),
            ("cut a x", 'no role "x"'),
        ):
            assert why in hoplab("link", *refused.split(), status=2).stderr
        for _ in range(2):
            trial = hoplab.json("measure")
            [found] = trial["measurements"]
            assert trial["topology"]["verified"] and found["hops"] == 3
            assert 0.3 < found["loss"] < 0.7
            assert trial["by_hand"] == ["b: loss 50% from b to c", "d: cut d–a"]
            assert any(each.startswith("touched by hand (b: loss") for each in trial["warnings"])

        hoplab("link", "restore", "a", "d")
        assert "as in the file" in hoplab("link", "loss", "b", "c", "0").stdout
        assert "RTT median" in hoplab("measure").stdout
    hoplab("export", "latest", "-o", bundle := tmp_path / "run.hoplab")
    assert hoplab.json("verify", bundle)["trials"] == 4


def test_a_broken_daemon_is_held_and_runs_again_with_the_file_that_was_mended(hoplab):
    (hoplab.folder / "daemon.conf").write_text("MODE=typo\n")
    script = '. ./daemon.conf; echo "mode $MODE"; [ $MODE = right ] && exec sleep 600'
    routing = {"type": "program", "run": ["sh", "-c", script]}
    with standing(hoplab, **PAIR, files=["daemon.conf"], routing=routing) as printed:
        assert "sh ended with status 1" in printed and "mode typo" in printed
        for role in "ad":
            hoplab("exec", role, "--", "sed", "-i", "s/typo/right/", "daemon.conf")
        hoplab("continue")
        eventually(lambda: "trial 1 a sh: mode right" in hoplab("logs").stdout)


def test_a_failed_trial_is_held_until_it_is_let_go_or_cancelled(hoplab):
    failing = {"type": "command", "role": "a", "run": ["sh", "-c", "echo clue >why; exit $0", "$n"]}
    file = hoplab.write({"measure": [failing], "sweep": {"n": [0, 1]}, "repeat": 3, "seed": 1})
    process = hoplab.start("run", file, "--hold-on-failure", "--json")

    def next_hold():
        line = next(line for line in process.stderr if "is held" in line)
        assert "sh ended with status 1" in line

    next_hold()
    assert hoplab("exec", "a", "--", "cat", "why").stdout == "clue\n"
    assert "hoplab continue" in hoplab("measure", status=1).stderr
    hoplab("continue")
    next_hold()
    process.send_signal(signal.SIGINT)
    run = hoplab.result_of(process, 1)
    failed = sorted((t for t in run["trials"] if t["params"]["n"]), key=lambda t: t["position"])
    assert run["status"] == "cancelled" and [t["status"] for t in failed] == ["failed"] * 2
    assert [trial["by_hand"] for trial in failed] == [["a: ran cat why"], []]


@pytest.mark.parametrize("verb", [("run", "--logs", "--json"), ("run", "--detach")])
def test_lines_come_while_their_trial_runs_and_only_once(hoplab, verb):
    script = "echo first; sleep 4; echo last"
    file = hoplab.write(
        {"measure": [{"type": "command", "role": "b", "run": ["sh", "-c", script]}]}
    )
    if "--detach" in verb:
        hoplab(*verb, file)
    command = ("logs", "--follow") if "--detach" in verb else (*verb, file)
    process = hoplab.start(*command, stderr=subprocess.STDOUT)
    printed = read_until(process, "b sh: first")
    assert hoplab.json("show")["trials"][0]["status"] == "running"
    printed += process.stdout.read()
    assert process.wait() == 0 and re.findall("b sh: (.*)", printed) == ["first", "last"]
