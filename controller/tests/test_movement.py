"""Models of movement, traces, and the links that follow from them."""

import gzip
import math
import statistics
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hoplab.engine.plan.schedule import as_planned, tracks_of
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load
from hoplab.model import limits
from hoplab.model.mobility.links import links_of
from hoplab.model.mobility.models import walks
from hoplab.model.mobility.section import Mobility
from hoplab.model.mobility.traces import read_trace, write_trace
from hoplab.model.problems import InvalidExperiment
from hoplab.model.topology import Topology
from tests.support.plans import plans_of

BASE = """\
name: x
nodes: [a, b]
measure: [{type: rtt, from: a, to: b}]
"""
RANGE = "topology: {range: 100}\n"
WALK = "mobility: {model: random-waypoint, area: [300, 300], speed: [5, 20]}\n"
SETDEST = """\
#
# nodes: 2, pause: 2.00, max speed: 10.00, max x: 500.00, max y: 500.00
#
$node_(0) set X_ 0.000000000000
$node_(0) set Y_ 0.000000000000
$node_(0) set Z_ 0.000000000000
$node_(1) set X_ 200.000000000000
$node_(1) set Y_ 0.000000000000
$node_(1) set Z_ 0.000000000000
$god_ set-dist 0 1 16777215
$ns_ at 2.000000000000 "$node_(1) setdest 50.000000000000 0.000000000000 50.000000000000"
$ns_ at 4.000000000000 "$god_ set-dist 0 1 1"
$ns_ at 5.000000000000 "$node_(1) setdest 50.000000000000 0.000000000000 0.000000000000"
"""
BONNMOTION = "0.0 0.0 0.0\n0.0 200.0 0.0 2.0 200.0 0.0 5.0 5.0E1 0.0\n"
THREE_D = "#3D\n0.0 0.0 0.0 9.0\n0.0 200.0 0.0 1.0 2.0 200.0 0.0 1.0 5.0 50.0 0.0 1.0\n"


def place(track, time):
    times, x, y = np.array(track).T
    return float(np.interp(time, times, x)), float(np.interp(time, times, y))


def speed(track, time):
    return math.dist(place(track, time), place(track, time + 0.1)) / 0.1


def drawn(count, seconds, seed=1, **keys):
    asked = Mobility.model_validate({"area": [500, 500], "speed": [1, 20]} | keys)
    return list(walks(asked, [f"n{n}" for n in range(count)], seed, seconds).values())


@pytest.mark.parametrize("pause", [0, 30])
def test_random_waypoint_is_as_slow_and_as_central_at_the_start_as_later(pause):
    tracks = drawn(3000, 601, model="random-waypoint", pause=f"{pause}s")
    # A trip is 0.5214 of the side long, and takes that times the mean of 1 / speed.
    trip = 0.5214 * 500 * math.log(20) / 19
    for time in (0, 600):
        speeds = [speed(track, time) for track in tracks]
        assert statistics.mean(speeds) == pytest.approx(0.5214 * 500 / (trip + pause), rel=0.06)
        assert speeds.count(0) / 3000 == pytest.approx(pause / (trip + pause), abs=0.03)
    early, late = ([math.dist(place(t, time), (250, 250)) for t in tracks] for time in (0, 600))
    assert statistics.mean(early) == pytest.approx(statistics.mean(late), rel=0.03)
    # Evenly spread nodes would be 191 m from the middle.
    assert statistics.mean(early) < (180 if pause else 155)


@pytest.mark.parametrize("memory", [0.2, 0.9])
def test_gauss_markov_remembers_its_speed_by_the_set_share(memory):
    tracks = drawn(40, 300, model="gauss-markov", memory=memory, area=[10**6, 10**6])
    speeds = [[speed(track, time) for time in range(300)] for track in tracks]
    before, after = zip(*(pair for own in speeds for pair in pairwise(own)), strict=True)
    assert statistics.correlation(before, after) == pytest.approx(memory, abs=0.04)
    assert statistics.mean(before) == pytest.approx(10.5, abs=0.5)


def test_a_group_stays_together_and_groups_do_not():
    tracks = drawn(6, 300, model="group", groups=2, spread=20)
    apart = {
        (a, b): max(math.dist(place(tracks[a], t), place(tracks[b], t)) for t in range(300))
        for a, b in combinations(range(6), 2)
    }
    assert all((metres <= 40) == (a // 3 == b // 3) for (a, b), metres in apart.items())


@pytest.mark.parametrize("model", ["random-waypoint", "gauss-markov", "group"])
def test_a_walk_stays_in_its_area_follows_its_seed_and_goes_on_as_it_began(model):
    keys = {"model": model, "area": [300, 100]}
    short, long = drawn(5, 60, **keys), drawn(5, 200, **keys)
    assert short == drawn(5, 60, **keys) != drawn(5, 60, seed=2, **keys)
    assert all(0 <= x <= 300 and 0 <= y <= 100 for track in long for _, x, y in track)
    for one, other in zip(short, long, strict=True):
        assert place(one, 59) == pytest.approx(place(other, 59), abs=0.05)


def test_repetitions_differ_and_the_points_of_a_sweep_share_them():
    text = f"{BASE}{RANGE}{WALK}protocol: $p\nsweep: {{p: [plain, scp]}}"
    plain, scp = load(text).points
    assert tracks_of(plain, "ab", 7, 0) == tracks_of(scp, "ab", 7, 0) != tracks_of(scp, "ab", 7, 1)
    [fixed] = load(BASE + RANGE + WALK.replace("}", ", seed: 0}")).points
    assert tracks_of(fixed, "ab", 7, 0) == tracks_of(fixed, "ab", 8, 1)


@pytest.mark.parametrize(
    "trace",
    [
        SETDEST.encode(),
        SETDEST.replace("\n", "\r\n").encode("utf-16"),
        BONNMOTION.encode(),
        gzip.compress(BONNMOTION.encode()),
        THREE_D.encode(),
    ],
    ids=["setdest", "windows", "bonnmotion", "gzip", "3d"],
)
def test_each_tools_trace_gives_the_same_links_and_is_kept_by_value(trace):
    experiment = load(f"{BASE}{RANGE}mobility: {{file: t}}", read_file={"t": trace}.get)
    plan = plans_of(Experiment.stored(experiment.model_dump(mode="json")))["a"]
    assert (plan.schedule.links, plan.schedule.changes) == ([], [(4000, 0, 1)])
    assert plan.network.blocked and not plan.steps[1].task.targets


def test_a_new_order_ends_the_trip_under_way_and_a_node_may_jump():
    orders = '$ns_ at 9 "$node_(7) set X_ 0"\n$ns_ at 5 "$node_(7) setdest 50 30 10"\n'
    start = '$node_(7) set X_ 0\n$node_(7) set Y_ 0\n$ns_ at 0.0 "$node_(7) setdest 100 0 10"\n'
    [track] = read_trace(start + orders)
    assert [place(track, t) for t in (5, 8, 8.9, 10)] == [(50, 0), (50, 30), (50, 30), (0, 30)]


numbers = st.floats(0, 300).map(lambda value: round(value, 2))
tracks = st.lists(st.lists(numbers, min_size=3, max_size=3), min_size=1, max_size=5).map(sorted)
words = st.sampled_from(["0", "1", "2.5", "-1", "1e-320", "1e9", "nan", "x", '"', "", "1 2"])
templates = st.sampled_from(
    [
        '$ns_ at {} "$node_(0) setdest {} 4 {}"',
        '$ns_ at {} "$node_(0) set X_ {}"',
        "$node_(0) set X_ {}\n$node_(0) set Y_ {}",
        "{} {} {}",
    ]
)


@given(st.lists(st.builds(str.format, templates, words, words, words), max_size=6))
def test_any_trace_is_refused_or_gives_waypoints_that_a_run_can_store(lines):
    try:
        found = read_trace("\n".join(lines))
    except ValueError as error:
        assert str(error).startswith(("line ", "node ", "it has"))
    else:
        kept = Mobility.model_validate(
            {"waypoints": dict(zip("abcdefghijkl", found, strict=False))}
        )
        assert read_trace(write_trace(list(kept.waypoints.values()))) == found


@given(st.lists(tracks, min_size=2, max_size=5), st.integers(0, 60))
def test_links_and_routes_are_those_of_the_distances_at_each_moment(some, tick):
    some = [[[time / 100, x, y] for time, x, y in track] for track in some]
    schedule = links_of({f"n{n}": track for n, track in enumerate(some)}, 100, 3)
    ms, pairs = 50 * tick, list(combinations(range(len(some)), 2))
    places = [place(track, ms / 1000) for track in some]
    linked = [(a, b) for a, b in pairs if schedule.is_up(a, b, ms, ms)]
    for a, b in pairs:
        metres = math.dist(places[a], places[b])
        assert ((a, b) in linked) == (metres <= 100) or metres == pytest.approx(100)
    route = Topology.of((f"n{a}", f"n{b}") for a, b in linked).route("n0", "n1")
    hops = [hops for at, hops in schedule.route_lengths("n0", "n1") if at <= ms][-1]
    assert hops == (route and len(route) - 1)
    assert schedule.splits("n0", "n1", ms, ms + 1) == ([] if route else [1])


@pytest.mark.parametrize("routing", ["static", "babeld"])
def test_the_whole_schedule_can_be_read_back_from_the_plans(routing):
    text = f"{BASE}{RANGE}{WALK}routing: {routing}\nseed: 1".replace("[a, b]", "[a, b, c, d, e, f]")
    [point] = (experiment := load(text)).points
    plans = plans_of(experiment)
    whole = links_of(tracks_of(point, "abcdef", 1, 0), 100, point.moving_seconds)
    assert as_planned(point, plans).schedule == whole and len(whole.changes) > 10
    own = [change for change in whole.changes if 0 in change[1:]]
    assert plans["a"].schedule.changes == (own if routing == "babeld" else whole.changes)


def test_roles_with_a_position_stand_still_and_take_no_line_of_the_trace():
    text = BASE + "topology: {positions: {a: [1, 2]}, range: 100}\nmobility: {file: t}"
    [point] = load(text, read_file={"t": b"0 5 6 1 7 8"}.get).points
    assert tracks_of(point, "ab", 1, 0) == {"a": [[0, 1, 2]], "b": [[0, 5, 6], [1, 7, 8]]}


@pytest.mark.parametrize(
    ("last", "key", "seconds"), [(3, "", 3), (9000, ", duration: 40s", 40), (9000, "", None)]
)
def test_a_trace_is_followed_to_its_end_or_for_as_long_as_is_needed(last, key, seconds):
    trace = f"0 0 0\n0 1 1 {last} 5 5".encode()
    [point] = load(f"{BASE}{RANGE}mobility: {{file: t{key}}}", read_file={"t": trace}.get).points
    assert point.moving_seconds == (seconds or math.ceil(point.measuring_seconds))


def test_a_walk_that_would_take_too_long_to_draw_is_refused():
    text = BASE.replace("[a, b]", "50").replace("from: a, to: b", "from: n1, to: n2")
    with pytest.raises(InvalidExperiment, match="50 nodes cannot be followed for 43200 s"):
        load(text + RANGE + WALK.replace("}", ", duration: 12h}"))


def test_with_path_loss_the_air_follows_movement_and_no_time_line():
    still = "topology: {positions: {a: [0, 0], b: [9, 9]}, range: 100}\n"
    plain, lossy = "medium: 802.11g", "medium: {type: 802.11g, path_loss: {exponent: 3}}"
    texts = still + plain, still + lossy, RANGE + WALK + lossy, RANGE + WALK
    found = [load(BASE + text).points[0].air_follows_changes for text in texts]
    assert found == [True, False, True, False]


FILES = {
    "three": b"0 0 0\n0 1 1\n0 2 2",
    "short": b"0 0 0\n0 1 1 5",
    "back": b"0 0 0\n5 1 1 4 2 2",
    "typo": SETDEST.replace("setdest 50.0", "setdset 50.0", 1).encode(),
    "lost": b'$ns_ at 1 "$node_(0) setdest 1 1 1"',
    "cut": gzip.compress(BONNMOTION.encode())[:-9],
    "bomb": gzip.compress(b" " * (limits.TRACE_BYTES + 1)),
}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (RANGE, "a range needs positions, or mobility"),
        ("topology: {chain: [a, b]}\n" + WALK, "needs only a range"),
        ("topology: {chain: [a, b], range: 5}", "range is for positions or mobility"),
        ("topology: {positions: {a: [0, 0], b: [1, 1]}}", "give a range in metres"),
        ("topology: {positions: {a: [0, 0], b: [9, 9]}, range: 5}", "no route from a to b"),
        ("topology: {positions: {a: [0, 0], b: [1, nan]}, range: 5}", "expected metres"),
        ("topology: {positions: {a: [0, 0], b: [1, 1]}, range: 0}", "too small"),
        ("topology: {chain: [a, b], one_way: [[a, b]]}", "hear each other"),
        (RANGE + WALK + "medium: {sensing_range: 50}", "less than the range of 100 m"),
        (RANGE + WALK + "radio: bluetooth", "Use Wi-Fi"),
        (RANGE + "mobility: {model: random-walk}", "unknown model"),
        (RANGE + "mobility: {model: group}", "needs area and speed"),
        (RANGE + WALK.replace("5, 20", "0, 20"), "too small"),
        (RANGE + WALK.replace("5, 20", "20, 5"), "least speed first"),
        (RANGE + WALK.replace("}", ", memory: 0.5}"), "memory has no effect"),
        (RANGE + "mobility: {file: three, model: group}", "exactly one of"),
        (RANGE + "mobility: {waypoints: {a: [[0, 0, 0]]}}", "give b either waypoints or"),
        (RANGE + "mobility: {waypoints: {a: [[2s, 0, 0], [1, 0, 0]]}}", "in order of time"),
        (RANGE + "mobility: {file: three}", "has 3 nodes, and 2 roles move"),
        (RANGE + "mobility: {file: short}", "line 2: expected a time, x and y"),
        (RANGE + "mobility: {file: back}", "line 2: the time 4 comes after a later one"),
        (RANGE + "mobility: {file: typo}", "line 11 is neither"),
        (RANGE + "mobility: {file: lost}", "node 0 has no place to start"),
        (RANGE + "mobility: {file: cut}", "cannot be unpacked"),
        (RANGE + "mobility: {file: bomb}", "larger than the limit of 16 MiB"),
    ],
    ids=range(25),
)
def test_mistakes_are_named(text, complaint):
    with pytest.raises(InvalidExperiment, match=r"^experiment:\d+:\d+: ") as caught:
        load(BASE + text, read_file=FILES.get)
    assert complaint in str(caught.value)
