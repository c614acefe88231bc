"""The join command, pasted into a stand-in for Termux. `tests/fleet` has it under systemd."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.harness import BIN, PATH, entering, eventually, rtt
from tests.support.room import Room
from tests.support.sensors import write_tree

MACHINE = os.uname().machine


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    with contextlib.closing(Room(tmp_path_factory.mktemp("join"), ["laptop", "phone"])) as made:
        made.enrol("laptop")
        yield made


class Phone:
    def __init__(self, room, folder):
        programs = {"pkg": "", "getprop": "echo Pixel 7a", "termux-wake-lock": ""}
        write_tree(
            folder / "usr/bin", {name: f"#!/bin/sh\n{code}" for name, code in programs.items()}
        )
        (folder / "usr/bin/sh").symlink_to("/bin/sh")
        self.room, self.state, self.bin = room, folder / "state", folder / "usr/bin"
        self.env = {"TERMUX_VERSION": "0.118", "PREFIX": str(folder / "usr"), "HOME": str(folder)}
        self.env |= {"PATH": f"{self.bin}:{PATH}", "HOPLAB_STATE_DIR": str(self.state)}

    def paste(self, command):
        shell = [*entering(self.room.nodes["phone"]), "bash", "-o", "pipefail", "-c", command]
        return subprocess.run(shell, capture_output=True, text=True, env=self.env, timeout=100)

    def close(self):
        with contextlib.suppress(FileNotFoundError):
            agent = int((self.state / "agent.pid").read_text())
            if Path(f"/proc/{agent}/exe").resolve() == self.bin / "hoplab-agent":
                os.kill(agent, signal.SIGTERM)


@pytest.fixture
def phone(room, tmp_path):
    room.builds.mkdir(exist_ok=True)
    shutil.copy(BIN / "hoplab-agent", room.builds / f"hoplab-agent-{MACHINE}")
    with contextlib.closing(Phone(room, tmp_path)) as made:
        yield made


def command(room, *options):
    return room.hoplab("node", "join", *options).stdout.strip()


def test_one_line_enrols_a_phone_and_the_same_line_upgrades_it(room, phone):
    line = command(room)
    done = phone.paste(f"""{line} --label "room=it's 5%" --meter none""")
    assert done.returncode == 0 and "enrol as Pixel-7a" in done.stdout, done.stderr
    assert not (phone.state / "enrol.token").exists()
    pair = {"nodes": {"a": {"name": "laptop"}, "d": {"labels": {"room": "it's 5%"}}}}
    run = room.hoplab.run(**pair, topology={"chain": list("ad")}, measure=[rtt(3)])
    assert run["nodes"]["d"]["name"] == "Pixel-7a"

    first = (phone.state / "agent.pid").read_text()
    with (room.builds / f"hoplab-agent-{MACHINE}").open("ab") as newer:
        newer.write(b"another build")
    assert phone.paste(line).returncode == 0
    assert (phone.bin / "hoplab-agent").read_bytes().endswith(b"another build")
    assert (phone.state / "agent.pid").read_text() != first
    assert "start the agent as it was" in phone.paste(f"{line} --name laptop").stdout
    eventually(lambda: [node["state"] for node in room.hoplab.json("nodes")] == ["idle"] * 2)
    assert {"room": "it's 5%"} in [node["labels"] for node in room.hoplab.json("nodes")]


def test_a_refused_node_hears_why_and_keeps_no_token(room, phone):
    done = phone.paste(f"{command(room)} --name laptop")
    assert done.returncode == 1 and 'another key is enrolled as "laptop"' in done.stderr
    assert not (phone.state / "enrol.token").exists()


def test_nothing_is_installed_from_another_controller_or_with_a_bad_token_or_program(room, phone):
    def refusal(line):
        done = phone.paste(line)
        assert done.returncode and not (phone.bin / "hoplab-agent").exists()
        return done.stderr

    line, brief = command(room), command(room, "--expires=1s")
    assert "pinned public key" in refusal(re.sub(r"sha256//\S+=", f"sha256//{'A' * 43}=", line))
    time.sleep(1)
    assert "the token has expired" in refusal(brief)
    program = room.builds / f"hoplab-agent-{MACHINE}"
    altered = line.replace(
        " | ", f" | {{ sed -n p >$HOME/join; echo >>{program}; cat $HOME/join; }} | "
    )
    assert "does not have the controller's digest" in refusal(altered)
    program.unlink()
    assert f"make dist ARCH={MACHINE}" in refusal(line)


def test_the_one_machine_lab_has_nothing_to_join(fresh):
    assert "Set HOPLAB_CONTROLLER" in fresh("node", "join", status=2).stderr
