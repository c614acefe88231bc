"""Real nodes whose own programs fail."""

import contextlib
import shutil

import pytest

from tests.support.harness import PATH, inside, rtt, wait_for_measurement
from tests.support.room import Room
from tests.support.sensors import write_tree

PAIR = {"nodes": {"a": {"name": "laptop"}, "d": {"name": "pi"}}, "topology": {"chain": list("ad")}}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    with contextlib.closing(Room(tmp_path_factory.mktemp("troubles"), ["laptop", "pi"])) as made:
        made.enrol("laptop")
        yield made


def enrol_with_wrapper(room, folder, program, lines):
    """The node's `program` first runs these lines of shell."""
    wrapper = f'#!/bin/sh\n{lines}\nexec {shutil.which(program, path=PATH)} "$@"'
    room.enrol("pi", env={"PATH": f"{write_tree(folder, {program: wrapper})}:{PATH}"})


def test_a_filter_that_cannot_be_read_is_not_called_changed(room, tmp_path):
    failing = '[ "$1" != --json ] || { echo "Cannot allocate memory" >&2; exit 1; }'
    enrol_with_wrapper(room, tmp_path, "nft", failing)
    [trial] = room.hoplab.run(1, **PAIR, measure=[rtt(3)])["trials"]
    assert (trial["status"], trial["topology"]["faults"]) == ("failed", [])
    assert "cannot read the filter: nft failed: Cannot allocate memory" in trial["error"]


def test_a_node_that_cannot_be_restored_after_a_cancelled_run_says_so_at_once(room, tmp_path):
    (stuck := tmp_path / "stuck").touch()
    failing = (
        f'[ "$1 $2" != "-4 -batch" ] || [ ! -e {stuck} ] || {{ echo "I/O error" >&2; exit 1; }}'
    )
    enrol_with_wrapper(room, tmp_path, "ip", failing)
    process = room.hoplab.start_run(**PAIR, measure=[rtt(600, "100ms")])
    wait_for_measurement(room.nodes["pi"])
    room.hoplab("cancel", "latest")
    problem = "cannot restore this node: ip failed: I/O error"
    assert room.hoplab.result_of(process, 1)["warnings"] == [f"pi is not restored: {problem}"]
    assert f"pi is not restored: {problem}" in room.hoplab("nodes").stdout
    assert problem in next(line for line in room.agents["pi"].stderr if "ERROR" in line)

    stuck.unlink()
    assert room.hoplab.run(**PAIR, measure=[rtt(3)])["warnings"] == []
    assert [node["unrestored"] for node in room.hoplab.json("nodes")] == [None, None]


def test_doctor_names_a_firewall_that_came_up_after_the_agent_and_its_fix_works(room):
    room.enrol("pi")
    chain = "chain c { type filter hook forward priority 0; policy drop; }"
    inside(room.nodes["pi"], "nft", f"table inet wall {{ {chain}; }}")

    def forwarding():
        pi = room.hoplab.json("doctor")["nodes"][1]
        return next(check for check in pi["checks"] if check["ability"] == "forwarding")

    assert "`policy drop` in chain c of nftables table inet wall" in forwarding()["detail"]
    inside(room.nodes["pi"], *forwarding()["fix"].split()[1:])
    assert forwarding()["found"]
