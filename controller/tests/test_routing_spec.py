"""Routing daemons, gateways and IPv6, as a file gives them and as nodes are told."""

import json

import pytest

from hoplab.errors import BadInput
from hoplab.experiment.load import load
from hoplab.kinds.routing import ROUTINGS
from tests.support.plans import plans_of

CHAIN = {"name": "x", "nodes": list("abcd"), "topology": {"chain": list("abcd")}}
CHAIN["measure"] = [{"type": "rtt", "from": "a", "to": "d"}]
BACKBONE = {"gateway": "c", "host": "d"}
HYBRID = {"topology": {"chain": list("abc")}, "backbone": BACKBONE}
WALK = {"model": "random-waypoint", "area": [99, 99], "speed": 1}
MISTAKES = {
    "the host d has no radio": {"backbone": BACKBONE},
    "the gateway c has no radio link": HYBRID | {"topology": {"chain": list("ab")}},
    "the same role": HYBRID | {"backbone": BACKBONE | {"host": "c"}},
    'no role "z"': HYBRID | {"backbone": BACKBONE | {"host": "z"}},
    "cannot be used with mobility": HYBRID | {"topology": {"range": 50}, "mobility": WALK},
    "cannot offer a route to the host": HYBRID | {"routing": "batman-adv"},
    "only relays between radios": HYBRID | {"protocol": "scp", "misbehave": {"c": {"drop": 1}}},
    "share a cable": HYBRID | {"medium": {"links": [{"between": ["c", "d"], "loss": 0.1}]}},
    "wired comes from the key backbone": {"topology": CHAIN["topology"] | {"wired": ["c", "d"]}},
    "aodv routes only IPv4": {"routing": "aodv", "ip": 6},
    "4 or 6": {"ip": 5},
    "no relay would run scp": {"routing": "batman-adv", "protocol": "scp"},
    "whole seconds": {"routing": {"type": "ospf", "hello": "1500ms"}},
    "warm is not for babeld": {"routing": {"type": "babeld", "warm": True}},
    "longer than hello_loss times hello": {"routing": {"type": "aodv", "route_timeout": "2s"}},
}


def loaded(more):
    return load(json.dumps(CHAIN | more), "x.yaml")


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(BadInput, match=message):
        loaded(MISTAKES[message])


@pytest.mark.parametrize("name", sorted(ROUTINGS.keys() - {"static", "program"}))
def test_every_node_is_told_how_to_know_its_daemons_frames(name):
    for plan in plans_of(loaded({"routing": name})).values():
        daemon = plan.network.daemon
        assert sum(map(bool, (daemon.port, daemon.ip_protocol, daemon.ether_type))) == 1
        assert len(daemon.nodes or []) == 4 * (name == "batman-adv")


def test_only_the_gateway_offers_routes_to_the_host():
    plans = plans_of(loaded(HYBRID | {"routing": "aodv"}))
    assert plans["d"].network.daemon is None
    offered = {role: plan.network.hosts for role, plan in plans.items() if plan.network.hosts}
    assert offered == {"c": [str(plans["d"].network.address)]}
