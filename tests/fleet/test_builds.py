"""What `make dist` builds. The Arm agents run under qemu-user."""

import contextlib
import subprocess

import pytest

from hoplab import __version__
from tests.fleet import DIST
from tests.support.harness import rtt
from tests.support.room import Room

BUILDS = {
    "aarch64": ["qemu-aarch64-static", DIST / "hoplab-agent-aarch64"],
    "x86_64": ["qemu-x86_64-static", DIST / "hoplab-agent-x86_64"],
    "armv7": ["qemu-arm-static", DIST / "hoplab-agent-armv7"],
}


@pytest.mark.parametrize("architecture", BUILDS)
def test_each_agent_is_static_and_runs(architecture):
    command = BUILDS[architecture]
    assert b"NEEDED" not in subprocess.check_output(["readelf", "--dynamic", command[1]])
    assert subprocess.check_output([*command, "--version"], text=True).split()[1] == __version__


def test_the_three_builds_check_each_others_signatures_in_one_chain(tmp_path):
    with contextlib.closing(Room(tmp_path, list(BUILDS))) as room:
        room.enrol("x86_64", program=BUILDS["x86_64"][1:])
        # qemu-user does not pass on all of TUN and netlink, so these two work as a phone does.
        without_privileges = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        for name in ("aarch64", "armv7"):
            room.enrol(name, program=BUILDS[name], under=without_privileges)
        schemes = ["ed25519", "ecdsa-sect163k1", "ecdsa-prime256v1", "rsa-1024", "ml-dsa-44"]
        run = room.hoplab.run(
            nodes={"a": {"name": "x86_64"}, "b": {"name": "aarch64"}, "d": {"name": "armv7"}},
            topology={"chain": list("abd")},
            protocol={"type": "scp", "signature": "$scheme"},
            sweep={"scheme": schemes},
            measure=[rtt(3, "50ms")],
        )
    assert [node["hardware"]["architecture"][:3] for node in run["nodes"].values()] == [
        "x86",
        "aar",
        "arm",
    ]
    for trial in run["trials"]:
        assert trial["measurements"][0]["received"] == 3
        assert trial["nodes"]["b"]["packets"]["verified"] == 6
