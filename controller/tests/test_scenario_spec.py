"""Programs, time lines, graphs, pairs and overrides, as a file gives them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hoplab.errors import BadInput
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load, no_files
from hoplab.kinds.measurements.probing import e_model
from hoplab.kinds.measurements.probing.recovery import recovery_ms
from hoplab.model.wire.results import Sample

RTT = {"type": "rtt", "from": "a", "to": "c"}
BASE = {"name": "x", "nodes": list("abc"), "topology": {"chain": list("abc")}, "measure": [RTT]}
NETJSON = {
    "type": "NetworkGraph",
    "nodes": [{"id": "02:aa"}, {"id": "10.0.0.2"}, {"id": "Küche"}],
    "links": [{"source": "02:aa", "target": "Küche"}, {"source": "10.0.0.2", "target": "Küche"}],
}
GRAPHML = """<?xml version="1.0" encoding="UTF-16"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph edgedefault="directed">
<node id="02:aa"/><node id="10.0.0.2"/><node id="Küche"/><edge source="Küche" target="Küche"/>
<edge source="02:aa" target="Küche"/><edge source="10.0.0.2" target="Küche"/></graph></graphml>"""
FROM_FILE = {"name": "x", "topology": {"file": "g"}, "measure": [{"type": "rtt", "pairs": {}}]}


def loaded(keys, files=None, settings=()):
    def read(name):
        return (files or {}).get(name) or no_files(name)

    experiment = load(json.dumps(keys), "x.yaml", read, settings)
    stored = experiment.model_dump(mode="json", exclude_none=True)
    assert Experiment.stored(stored).model_dump() == experiment.model_dump()
    return experiment


def command(*run, **more):
    return {"measure": [{"type": "command", "role": "a", "run": run} | more]}


def events(*each):
    return {"measure": [RTT | {"type": "timeline", "events": each}]}


MISTAKES = {
    'run[1]: no role "z"': command("ping", "$address.z"),
    "run: expected a list": command(run="ping -c1 b"),
    "cannot be given a NUL": command("a\0"),
    '"HOPLAB_ROLE" cannot be set': command("x", env={"HOPLAB_ROLE": "b"}),
    "must be single words": command("x", "-n${n}") | {"sweep": {"n": [[1]]}},
    "are over 16 KiB": command("x" * 20_000),
    "not in or below": {"files": ["../secret"]},
    'files[0]: cannot read "absent"': {"files": ["absent"]},
    "over 4 MiB together": {"files": ["big", "big2"]},
    "are hoplab's": {"services": [{"run": ["x"], "port": 20002}]},
    "needs the key run": {"routing": "program"},
    "this is the first": {"measure": [RTT | {"alongside": True}]},
    "alongside survey": {"measure": [{"type": "survey"}, RTT | {"alongside": True}]},
    "no such link then": events({"at": "1s", "cut": ["a", "c"]}),
    "not stopped then": events({"at": "1s", "start": "a"}),
    "give exactly one of: cut": events({"at": "1s"}),
    "put events in order": events({"at": "3s", "stop": "a"}, {"at": "1s", "start": "a"}),
    "ends with its one timeline": {"measure": [*events({"at": "1s", "loss": 0})["measure"], RTT]},
    "has 2 pairs 2 hops apart": {"measure": [{"type": "rtt", "pairs": {"count": 3, "hops": 2}}]},
    "add up to 50%": {"measure": [{"type": "rtt", "pairs": {"hops": {1: "50%"}}}]},
    "Raise radius": {"topology": {"random": {"radius": 0.001}}},
    "too many pairs": {"nodes": 1000, "topology": {"random": {"radius": 0.001}}},
    "is no role": {"topology": {"file": "g"}},
    "declares entities": {"topology": {"file": "bomb"}},
    "neither NetJSON nor GraphML": {"topology": {"file": "deep"}},
}
FILES = {"big": bytes(3 << 20), "big2": bytes(2 << 20), "g": json.dumps(NETJSON).encode()}
FILES |= {"bomb": b'<!DOCTYPE g [<!ENTITY a "a">]><g/>', "deep": b"[" * 100_000}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(words):
    drawn = {"measure": FROM_FILE["measure"]} if "topology" in MISTAKES[words] else {}
    with pytest.raises(BadInput) as raised:
        loaded(BASE | drawn | MISTAKES[words], FILES)
    assert words in str(raised.value)


@pytest.mark.parametrize("text", [json.dumps(NETJSON), GRAPHML])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_graph_file_gives_roles_and_links(text, encoding):
    experiment = loaded(FROM_FILE, {"g": text.replace("\n", "\r\n").encode(encoding)})
    assert list(experiment.nodes) == ["02-aa", "10.0.0.2", "Küche"]
    assert experiment.points[0].topology.pairs == [("02-aa", "Küche"), ("10.0.0.2", "Küche")]


@given(st.sampled_from([json.dumps(NETJSON), GRAPHML]), st.integers(0, 300), st.text(max_size=3))
def test_a_damaged_graph_loads_or_is_refused(text, place, noise):
    try:
        experiment = loaded(FROM_FILE, {"g": (text[:place] + noise + text[place + 2 :]).encode()})
    except BadInput as error:
        assert str(error).startswith("x.yaml:1:")
    else:
        assert set(experiment.points[0].topology.roles) == set(experiment.nodes)


@given(st.integers(0, 2**32))
def test_a_seed_gives_one_connected_graph_and_pairs_of_the_lengths_asked(seed):
    pairs = {"count": 7, "hops": {1: "60%", 2: "40%"}, "seed": seed}
    keys = BASE | {"nodes": 15, "measure": [{"type": "rtt", "pairs": pairs}]}
    keys["topology"] = {"random": {"radius": 0.4, "seed": seed}}
    [point] = loaded(keys).points
    assert len(point.topology.next_hops("n1")) == 14
    assert [len(point.topology.route(*path)) - 1 for path in point.paths] == [1] * 4 + [2] * 3
    assert loaded(keys).points[0].paths == point.paths


def test_sweep_values_reach_a_program_as_text_and_the_result_as_numbers():
    keys = BASE | command("x", "$n", "-n${N}", "echo ${HOME}") | {"sweep": {"n": [5, "007"]}}
    five, agent = loaded(keys).points
    assert five.measure[0].run == ["x", "5", "-n5", "echo ${HOME}"]
    assert (five.params, agent.params) == ({"n": 5}, {"n": "007"})


def test_settings_replace_add_and_remove_values():
    keys = BASE | {"protocol": "scp", "measure": [RTT | {"size": "$size"}, RTT]}
    settings = ["SIZE=99", "protocol.sign_every = 4", "measure[1]=", "medium.type=802.11b"]
    [point] = loaded(keys | {"sweep": {"size": [64, 128]}}, settings=settings).points
    assert [step.size for step in point.measure] == [99]
    assert (point.protocol.sign_every, point.medium.type) == (4, "802.11b")


@given(st.lists(st.sampled_from([*"=.[]{}:,$ 0a", "measure", "nodes", "sweep", "topology"])))
def test_any_setting_is_taken_or_refused(pieces):
    try:
        assert loaded(BASE, settings=["".join(pieces)]).points
    except BadInput as error:
        assert str(error).startswith(("--set", "x.yaml:"))


@pytest.mark.parametrize(
    ("pattern", "in_force", "expected"),
    [("+++++", 0, 0), ("+++---+-++++", 3, 5000), ("--+++", 0, 2000), ("+++-----++", 3, None)],
)
def test_recovery_runs_from_the_first_loss_to_three_replies(pattern, in_force, expected):
    probes = [
        Sample(step=2, metric="", sequence=n, time_s=n, value={"+": 1}.get(mark), detail={})
        for n, mark in enumerate(pattern)
    ]
    assert recovery_ms(probes, in_force) == expected


def test_the_e_model_gives_the_scores_of_g107():
    assert e_model.rating(0, 0) == 93.2
    scores = [e_model.opinion(r) for r in (90, 80, 70, 60, 50)]
    assert scores == pytest.approx([4.34, 4.03, 3.60, 3.10, 2.58], abs=0.01)
    assert e_model.rating(0, 0.251) == pytest.approx(93.2 - 95 / 2)
