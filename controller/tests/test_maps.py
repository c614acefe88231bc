"""Maps as real networks publish them."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from hoplab.errors import BadInput
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load
from hoplab.model import limits
from hoplab.studies.changed import _files_of
from tests.support.plans import plans_of

# In each: a - b - c, a pair by itself, and one node alone. a reaches b with 80%, and b a with 50%.
ENDS = [("a", "b"), ("b", "c"), ("x", "y")]
PLACES = {"a": (51.0, 12.0), "b": (51.001, 12.0), "c": (51.001, 12.001)}
TQ = {"source_tq": 0.8, "target_tq": 0.5}


def links(**first):
    return [{"source": a, "target": b} | (first if a == "a" else {}) for a, b in ENDS]


def nodes(key, placed):
    return [{key: name} | (placed(*PLACES[name]) if name in PLACES else {}) for name in "xyzabc"]


NETJSON = {
    "type": "NetworkGraph",
    "nodes": nodes("id", lambda lat, lng: {"location": {"lat": lat, "lng": lng}}),
    "links": links(properties={"neighbor_link_quality": 0.8, "link_quality": 0.5}),
}
MAPS = {
    "meshnet-lab": {"nodes": nodes("id", lambda x, y: {"x": x, "y": y}), "links": links(**TQ)},
    "meshviewer": {
        "nodes": nodes("node_id", lambda a, b: {"location": {"latitude": a, "longitude": b}}),
        "links": links(**TQ),
    },
    "netjson": NETJSON,
}
ANY_PAIR = [{"type": "rtt", "pairs": {}}]


def loaded(document, measure=ANY_PAIR, more=None, **topology):
    keys = {"name": "x", "topology": {"file": "m"} | topology, "measure": measure} | (more or {})
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    return load(json.dumps(keys), "x.yaml", lambda _: data)


def losses(point):
    return {way: each.loss for way, each in point.medium.by_direction.items()}


@pytest.mark.parametrize("kind", MAPS)
def test_the_largest_part_is_kept_and_the_rest_is_told(kind):
    [point] = loaded(MAPS[kind]).points
    assert (point.topology.pairs, point.medium, point.topology.places) == (ENDS[:2], None, None)
    assert point.topology.left_out == "1 node without a link, 2 nodes in 1 separate part"


@pytest.mark.parametrize("kind", MAPS)
def test_quality_and_positions_are_taken_on_request_and_survive_a_replay(kind):
    experiment = loaded(MAPS[kind], use=["quality", "positions"])
    stored = Experiment.stored(experiment.model_dump(mode="json"))
    for each in (experiment, stored, loaded(_files_of(stored)["m"], use=["quality", "positions"])):
        [point] = each.points
        assert losses(point) == approx({("a", "b"): 0.2, ("b", "a"): 0.5})
        a, b, c = (point.topology.places[role] for role in "abc")
        assert (math.dist(a, b), math.dist(b, c)) == approx((111.2, 70.0), abs=0.1)
        assert b[1] > a[1] and c[0] > b[0] and point.reach == "neighbours"


def test_a_part_stays_if_one_of_its_roles_is_named_or_all_are_wanted():
    named = loaded(NETJSON, [{"type": "rtt", "from": "X", "to": "y"}])
    assert list(named.nodes) == list(loaded(NETJSON, keep="all").nodes) == list("xyabc")
    assert loaded(NETJSON, more={"nodes": ["x", "y"]}).points[0].topology.pairs == [("x", "y")]


def test_integer_ids_and_unlisted_nodes_and_a_count_that_is_also_an_id():
    document = {"links": [{"source": a, "target": b} for a, b in [(0, 1), (1, 2), (10, 11)]]}
    assert list(loaded(document, [ANY_PAIR[0] | {"count": 10}]).nodes) == ["0", "1", "2"]


def test_offline_nodes_go_with_their_links_and_the_best_of_parallel_links_counts():
    document = json.loads(json.dumps(MAPS["meshviewer"]))
    document["nodes"][-1]["is_online"] = False
    document["links"][2] = {"source": "b", "target": "a", "source_tq": 0.9, "target_tq": 0.1}
    [point] = loaded(document, use="quality").points
    assert losses(point) == approx({("a", "b"): 0.2, ("b", "a"): 0.1})
    assert point.topology.left_out.startswith("1 offline node, 1 link to nodes that are not online")


def test_a_collection_gives_its_largest_graph_and_etx_is_split_between_directions():
    graph = NETJSON | {"metric": "ETX", "links": links(cost=4)}
    collection = [graph | {"links": links()[:1]}, {"type": "NetworkRoutes"}, graph]
    [point] = loaded({"type": "NetworkCollection", "collection": collection}, use="quality").points
    assert losses(point) == {("a", "b"): 0.5, ("b", "a"): 0.5}
    assert point.topology.left_out.startswith("1 further graph of the collection")


def test_a_map_may_be_as_large_as_the_limit_and_have_its_first_umlaut_late():
    def padded(size):
        text = json.dumps({"pad": " " * size} | NETJSON).replace('"c"', '"Küche"')
        return text.encode()

    assert "Küche" in loaded(padded(limits.MAP_BYTES - 1000)).nodes
    with pytest.raises(BadInput, match="limit of 16 MiB"):
        loaded(padded(limits.MAP_BYTES))


UNPLACED = MAPS["meshnet-lab"] | {"links": [*links(), {"source": "c", "target": "z"}]}
MISTAKES = {
    "gives no link a quality": ({"links": links()}, {"use": "quality"}),
    "gives no node a position": ({"links": links()}, {"use": "positions"}),
    'from "a" to "b" has "255"': ({"links": links(source_tq=255)}, {"use": "quality"}),
    "does not place z": (
        UNPLACED,
        {"use": "positions", "more": {"medium": {"type": "802.11g", "sensing_range": 500}}},
    ),
    "come from the map": (NETJSON, {"left_out": "nothing"}),
    "links with source and target": ({"links": [1]}, {}),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(words):
    document, keys = MISTAKES[words]
    with pytest.raises(BadInput, match=words):
        loaded(document, **keys)


ANY = st.sampled_from(["null", "[]", "{}", "-1", "1e999", "NaN", '"a"', "true", "[[]]", "9" * 400])


@given(st.sampled_from(list(MAPS)), st.integers(0, 60), ANY)
def test_a_map_with_any_value_anywhere_loads_or_is_refused(kind, place, value):
    def changed(item):
        if next(numbers) == place:
            return json.loads(value)
        if isinstance(item, dict):
            return {key: changed(each) for key, each in item.items()}
        return [changed(each) for each in item] if isinstance(item, list) else item

    numbers = iter(range(999))
    try:
        experiment = loaded(changed(MAPS[kind]), use=["quality", "positions"])
    except BadInput as error:
        assert str(error).startswith("x.yaml:1:")
    else:
        assert set(experiment.points[0].topology.roles) == set(experiment.nodes)


def test_real_nodes_make_a_maps_losses_in_their_filters():
    plans = plans_of(loaded(NETJSON, use="quality", more={"medium": {"retries": 1}}))
    made = {
        role: [(each.broadcast_loss, each.loss) for each in plan.schedule.losses]
        for role, plan in plans.items()
    }
    assert made == {"a": [(0.5, 0.25)], "b": [(0.2, approx(0.04))], "c": []}


@pytest.mark.parametrize(
    ("cost", "loss"), [("4", 0.5), (math.inf, 1), ("n/a", None), (math.nan, None)]
)
def test_an_unusual_etx_never_means_a_perfect_link(cost, loss):
    document = NETJSON | {"metric": "ETX", "links": links(cost=cost)}
    assert loaded(document).points[0].medium is None
    if loss is None:
        with pytest.raises(BadInput, match='the quality from "a" to "b"'):
            loaded(document, use="quality")
    else:
        assert losses(loaded(document, use="quality").points[0])["a", "b"] == loss
