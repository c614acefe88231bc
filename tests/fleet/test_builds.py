"""What `make dist` builds. The Arm agents run under qemu-user."""

import contextlib
import os
import subprocess

import pytest

from hoplab import __version__
from tests.fleet import DIST
from tests.support.harness import rtt
from tests.support.room import Room

# CI has time for one Arm build. `make test-dist` names both.
ARM = os.environ.get("HOPLAB_ARM", "aarch64").split()
BUILDS = {
    name: [f"qemu-{name.removesuffix('v7')}-static", DIST / f"hoplab-agent-{name}"]
    for name in ("x86_64", *ARM)
}


@pytest.mark.parametrize("architecture", BUILDS)
def test_each_agent_is_static_and_runs(architecture):
    command = BUILDS[architecture]
    assert b"NEEDED" not in subprocess.check_output(["readelf", "--dynamic", command[1]])
    assert subprocess.check_output([*command, "--version"], text=True).split()[1] == __version__


def test_the_builds_check_each_others_signatures_in_one_chain(tmp_path):
    with contextlib.closing(Room(tmp_path, list("abd"))) as room:
        room.enrol("a", program=BUILDS["x86_64"][1:])
        # qemu-user does not pass on all of TUN and netlink, so these two work as a phone does.
        without_privileges = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        for name, build in (("b", ARM[0]), ("d", ARM[-1])):
            room.enrol(name, program=BUILDS[build], under=without_privileges)
        schemes = ["ed25519", "ecdsa-sect163k1", "ecdsa-prime256v1", "rsa-1024", "ml-dsa-44"]
        run = room.hoplab.run(
            nodes={name: {"name": name} for name in "abd"},
            topology={"chain": list("abd")},
            protocol={"type": "scp", "signature": "$scheme"},
            sweep={"scheme": schemes},
            measure=[rtt(3, "50ms")],
        )
    assert [node["hardware"]["architecture"][:3] for node in run["nodes"].values()] == [
        "x86",
        ARM[0][:3],
        ARM[-1][:3],
    ]
    for trial in run["trials"]:
        assert trial["measurements"][0]["received"] == 3
        assert trial["nodes"]["b"]["packets"]["verified"] == 6
