"""A relay with the forward policy that Docker sets, through either back end of iptables."""

import contextlib

import pytest

from tests.support.harness import inside, rtt
from tests.support.room import Room

CHAIN = {"nodes": {name: {"name": name} for name in "abd"}, "topology": {"chain": list("abd")}}


@pytest.mark.parametrize("iptables", ["iptables-nft", "iptables-legacy"])
def test_doctor_names_the_rule_and_its_fix_lets_the_chain_through(tmp_path, iptables):
    with contextlib.closing(Room(tmp_path, list("abd"))) as room:
        for name in room.nodes:
            room.enrol(name)
        for rule in ("-N DOCKER-USER", "-A FORWARD -j DOCKER-USER", "-P FORWARD DROP"):
            inside(room.nodes["b"], iptables, *rule.split())
        checks = room.hoplab.json("doctor")["nodes"][1]["checks"]
        [found] = (check for check in checks if check["ability"] == "forwarding")
        assert "FORWARD" in found["detail"] and "-I DOCKER-USER" in found["fix"]
        inside(room.nodes["b"], iptables, *found["fix"].split()[2:])
        assert room.hoplab.run(**CHAIN, measure=[rtt(3)])["trials"][0]["topology"]["verified"]
