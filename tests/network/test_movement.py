"""Nodes that move, and time lines of many changes: on virtual nodes, and on real nodes' filters."""

import json

import pytest

from tests.support.harness import eventually, flow, inside, only, rtt
from tests.support.room import Room

# d starts out of reach, and is near c from 1 s to 3 s. From 4 s on it is near a.
PLACES = {"positions": {"a": [0, 0], "b": [80, 0], "c": [160, 0]}, "range": 100}
STEPS = [(0, 400), (1, 400), (1, 240), (3, 240), (3, 400), (4, 400), (4, -80)]
WALK = {"topology": PLACES, "mobility": {"waypoints": {"d": [[s, x, 0] for s, x in STEPS]}}}


def flapping(seconds):
    """c and d hear each other for 150 ms of every 200."""
    times = ((ms, ms + 50) for ms in range(100, 1000 * seconds - 100, 200))
    return [
        {"at": f"{ms}ms", action: ["c", "d"]}
        for both in times
        for ms, action in zip(both, ("cut", "restore"), strict=True)
    ]


def check_the_walk(trial):
    probes = trial["measurements"][0]
    assert probes["route_share"] == pytest.approx(0.6, abs=0.01)
    assert probes["delivery_ratio"] == pytest.approx(0.6, abs=0.06)
    assert probes["outages"] == 2 and probes["outage_ms"]["median"] == pytest.approx(1000, abs=200)
    sampled = trial["topology"]["sampled"]
    assert sampled["changes"] == 3 and sampled["heard"] == sampled["expected"] > 30
    assert sampled["blocked"] > 30 and trial["topology"]["during"] == []


@pytest.mark.parametrize(("protocol", "medium"), [("plain", "802.11g"), ("scp", None)])
def test_a_node_walks_into_reach_and_away_and_the_result_sums_it_up(hoplab, protocol, medium):
    measure = [
        rtt(250, "20ms", timeout="200ms"),
        flow("udp", duration="5s", rate="20kbit/s", alongside=True),
    ]
    run = hoplab.run(**WALK, protocol=protocol, medium=medium, measure=measure)
    check_the_walk(trial := only(run))
    assert trial["topology"]["sampled"]["in_air"] == bool(medium)
    assert trial["measurements"][1]["delivery_ratio"] == pytest.approx(0.6, abs=0.06)
    assert "3 changes of links in the filters" in hoplab("show", run["id"]).stdout
    hoplab("export", run["id"], "--format=bundle", "-o", bundle := hoplab.folder / "walk.hoplab")
    hoplab("verify", bundle)


def test_a_trace_goes_to_the_lab_and_a_replay_needs_no_file(hoplab):
    trace = hoplab.folder / "walk.movements"
    trace.write_text("0 0 0\n0 300 0 1 0 0\n")
    roles = {"nodes": ["a", "d"], "topology": {"range": 150}}
    run = hoplab.run(
        **roles, mobility={"file": trace.name}, measure=[rtt(20, "50ms", timeout="99ms")], repeat=2
    )
    shown = hoplab("show", run["id"], "--details").stdout
    assert "Delivered, %" in shown.partition("Across repetitions")[2]
    trace.unlink()
    again = hoplab.json("replay", run["id"], "--set=topology.range=75")
    shares = [each["trials"][1]["measurements"][0]["route_share"] for each in (run, again)]
    assert shares == pytest.approx([0.5, 0.25], abs=0.01)


def test_changes_50_ms_apart_are_followed_and_get_no_column_each(hoplab):
    line = flow("timeline", duration="4s", interval="5ms", events=flapping(4))
    run = hoplab.run(measure=[line])
    found = only(run)["measurements"][0]
    assert found["changes"] == {} and only(run)["topology"]["sampled"]["changes"] == 38
    assert found["route_share"] == pytest.approx(1 - 19 * 0.05 / 4)
    assert found["delivery_ratio"] == pytest.approx(found["route_share"], abs=0.08)
    assert "Recovery" not in hoplab("show", run["id"]).stdout


@pytest.mark.parametrize("at", ["1s", "50ms"], ids=["single", "scheduled"])
def test_a_time_lines_loss_has_a_direction_and_follows_the_seed(hoplab, lab, at):
    def lost(seed):
        events = [{"at": at, "loss": "30%", "from": "c", "to": "b"}]
        line = flow("timeline", to="b", duration="2s", events=events)
        probes = rtt(200, "2ms", alongside=True, delay="1400ms", timeout="200ms")
        run = hoplab.run(measure=[line, probes], seed=seed)
        assert only(run)["measurements"][0]["loss"] == 0
        samples = lab.get(f"runs/{run['id']}/samples")
        return [sample["sequence"] for sample in samples if sample["value"] is None]

    first = lost(1)
    assert len(first) == pytest.approx(60, abs=26) and first == lost(1)
    assert at == "1s" or first != lost(2)


def test_a_filter_that_is_opened_during_a_walk_makes_the_trial_invalid(hoplab):
    running = hoplab.start_run(**WALK, measure=[rtt(250, "20ms", timeout="200ms")])
    agent = hoplab.measuring_on("v4")
    eventually(lambda: inside(agent, "ip", "route").stdout, lambda routes: " via " in routes)
    a = json.loads(inside(hoplab.agent("v1").pid, "ip", "-j", "link", "show", "radio0").stdout)
    inside(
        agent, "nft", "delete", "element", "netdev", "hoplab", "blocked", f"{{{a[0]['address']}}}"
    )
    run = hoplab.result_of(running, status=1)
    assert run["status"] == "invalid" and "d hears a, which is not its neighbour" in run["error"]
    assert "filter_changed" in [fault["kind"] for fault in only(run)["topology"]["faults"]]


def test_a_link_that_works_one_way_is_proven_so_and_carries_no_route(hoplab):
    trial = only(
        hoplab.run(topology={"chain": list("abcd"), "one_way": [["a", "d"]]}, measure=[rtt(5)])
    )
    heard = trial["topology"]["before"]["heard"]
    assert (sorted(heard["d"]), sorted(heard["a"])) == (["a", "c"], ["b"])
    assert trial["measurements"][0]["hops"] == 3


@pytest.fixture
def desk(tmp_path):
    room = Room(tmp_path, list("abcd"))
    try:
        for name in room.nodes:
            room.enrol(name)
        room.await_nodes(*room.nodes)
        yield room
    finally:
        room.close()


@pytest.mark.slow
def test_real_nodes_walk_lose_one_way_and_are_restored(desk):
    before = [desk.state(name) for name in desk.nodes]
    check_the_walk(only(desk.hoplab.run(**WALK, measure=[rtt(250, "20ms", timeout="200ms")])))
    medium = {"links": [{"from": "b", "to": "c", "loss": "30%"}]}
    udp = flow("udp", duration="1s", rate="512kbit/s")
    trial = only(desk.hoplab.run(medium=medium, measure=[udp, udp | {"reverse": True}]))
    assert [each["loss"] for each in trial["measurements"]] == [pytest.approx(0.3, abs=0.07), 0]
    assert "but for its one-way losses" in trial["warnings"][0]
    assert [desk.state(name) for name in desk.nodes] == before


@pytest.mark.slow
def test_a_survey_of_known_losses_gives_a_twin_that_compares_with_its_room(desk):
    def lose(sender, listener, percent):
        link = json.loads(inside(desk.nodes[sender], "ip", "-j", "link", "show", "wlan0").stdout)
        rule = f"ether saddr {link[0]['address']} numgen random mod 100 <= {percent - 1} drop"
        hook = 'type filter hook ingress device "wlan0" priority -600;'
        table = f"table netdev from_{sender} {{ chain room {{ {hook} {rule}; }}; }}"
        inside(desk.nodes[listener], "nft", "-f", "-", stdin=table)

    for link in (("a", "b", 30), ("c", "b", 10), ("a", "c", 100), ("c", "a", 100)):
        lose(*link)
    hoplab, saved = desk.hoplab, desk.folder / "room.json"
    hoplab("survey", "a", "b", "c", "--count=200", "-o", saved)
    links = json.loads(saved.read_text())["links"]
    losses = {link["source"] + link["target"]: link["properties"]["loss"] for link in links}
    assert losses == {
        "ab": pytest.approx(0.3, abs=0.14),
        "cb": pytest.approx(0.1, abs=0.09),
        "ba": 0,
        "bc": 0,
    }

    files = {"topology": {"file": saved.name}, "medium": {"file": saved.name}}
    udp = flow("udp", to="c", duration="1s", rate="512kbit/s")
    path = hoplab.write({"nodes": list("abc"), **files, "measure": [udp, udp | {"reverse": True}]})
    bundles = []
    for where in ([], ["--local"]):
        run = hoplab.json("run", path, *where)
        bundles.append(desk.folder / f"{len(bundles)}.hoplab")
        hoplab("export", run["id"], "--format=bundle", "-o", bundles[-1], *where)
    rows = [
        row for row in hoplab.json("compare", *bundles)["comparison"] if "loss" in row["figure"]
    ]
    assert [row["reference"] for row in rows] == pytest.approx([0.3, 0.1], abs=0.07)
    assert [row["value"] for row in rows] == pytest.approx([losses["ab"], losses["cb"]], abs=0.07)
