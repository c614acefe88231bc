"""A saved survey, read as a topology and a medium."""

import json
from uuid import uuid4

import pytest

from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load
from hoplab.model.problems import InvalidExperiment
from hoplab.output.terminal.survey import SurveyResult
from hoplab.output.twin import as_netjson

HEARD = {
    "pi-1": {"pi-2": 1, "pi-3": 0},
    "pi-2": {"pi-1": 0.7, "pi-3": 0.9},
    "pi-3": {"pi-1": 0.25, "pi-2": 1},
}
SAVED = as_netjson(SurveyResult(run=uuid4(), probes=20, heard=HEARD, radio=None, warnings=[]))
ENDS = "measure: [{type: rtt, from: pi-1, to: pi-3}]\n"
WHOLE = f"name: x\n{ENDS}topology: {{file: room}}\nmedium: {{file: room}}\n"


def loaded(text, saved=SAVED):
    return load(text, read_file={"room": saved.encode()}.get)


def losses(experiment):
    return {ends: link.loss for ends, link in experiment.points[0].medium.by_direction.items()}


def test_links_and_losses_come_back_by_direction_and_are_kept_by_value():
    experiment = Experiment.stored(loaded(WHOLE).model_dump(mode="json"))
    topology = experiment.points[0].topology
    assert topology.pairs == [("pi-1", "pi-2"), ("pi-2", "pi-3")]
    assert topology.one_way == [["pi-1", "pi-3"]]
    lossy = {("pi-1", "pi-2"): 0.3, ("pi-1", "pi-3"): 0.75, ("pi-3", "pi-2"): 0.1}
    assert losses(experiment) == lossy | {("pi-3", "pi-1"): 1}
    assert [choice.name for choice in experiment.nodes.values()] == list(HEARD)


def test_a_shape_of_ones_own_takes_the_losses_of_the_nodes_that_it_names():
    text = """\
name: x
nodes: {a: {name: PI-1}, b: {name: pi-2}}
topology: {chain: [a, b]}
medium: {file: room, links: [{from: b, to: a, loss: 5%}]}
measure: [{type: rtt, from: a, to: b}]
"""
    assert losses(loaded(text)) == {("a", "b"): 0.3, ("b", "a"): 0.05}
    with pytest.raises(InvalidExperiment, match='it has no node "pi-9" for role b'):
        loaded(text.replace("pi-2", "pi-9"))


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (SAVED.replace("0.75", "75"), 'the link from "pi-1" to "pi-3" needs a loss of 0 to 1'),
        (json.dumps(json.loads(SAVED) | {"protocol": "olsr"}), "it has no losses"),
    ],
    ids=["loss", "graph"],
)
def test_mistakes_are_named(saved, complaint):
    with pytest.raises(InvalidExperiment, match=complaint):
        loaded(WHOLE, saved)
