"""Media, device profiles, expectations and the studies, as files."""

import json
from pathlib import Path

import pytest

from hoplab.engine.analysis.summary import RunFigures
from hoplab.engine.plan.air import MODEL_VERSION, air_settings, type_settings
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load
from hoplab.experiment.profiles import built_in_names
from hoplab.model.medium import Medium
from hoplab.model.problems import InvalidExperiment
from hoplab.model.results.versions import AIR_CHANGES
from hoplab.studies import replay

BASE = """\
name: x
topology: {chain: [a, b, c]}
measure: [{type: rtt, from: a, to: c}]
"""
NODES = "nodes: [a, b, c]\n"
LINE = "{positions: {a: [0, 0], b: [80, 0], c: [0.16km, 0]}, range: 100m}"
OWN = b"name: mine\nsource: My bench\nsignatures: {RSA-512: {Sign: 5 ms, verify: 1ms}}\n"


def emulating(device):
    return f"nodes: {{a: {{emulate: {device}}}, b: {{}}, c: {{}}}}\n"


@pytest.mark.parametrize("name", built_in_names())
def test_every_profile_loads_cites_its_source_and_reads_back(name):
    experiment = load(BASE + emulating(name.upper()))
    assert experiment.devices["a"].name == name and '"' in experiment.devices["a"].source
    stored = experiment.model_dump(mode="json", exclude_none=True)
    assert Experiment.model_validate(stored).devices == experiment.devices


def test_a_users_own_profile_is_kept_with_the_experiment():
    experiment = load(BASE + emulating("mine.yaml"), read_file={"mine.yaml": OWN}.get)
    assert experiment.devices["a"].signatures["rsa-512"].sign == 5_000_000


def test_a_transmit_power_picks_the_radios_draw():
    device = load(BASE + emulating("{device: wins, tx_power: 10 mW}")).devices["a"]
    assert device.power.sending == {10_000: 910_900}


def test_a_link_overrides_only_what_it_names():
    medium = "medium: {type: 802.11B, delay: 2ms, links: [{Between: [C, b], burst: High}]}"
    settings = air_settings(load(BASE + NODES + medium).points[0], "abc", {})
    assert (settings["link"]["rate"], settings["link"]["burst"]) == (11_000_000, None)
    bursty = settings["link"] | {"burst": [2_700_000, 3_700_000]}
    assert settings["links"] == [[2, 1, bursty], [1, 2, bursty]]


def test_one_directions_values_go_over_those_of_both():
    links = "[{from: a, to: b, loss: 30%}, {between: [a, b], loss: 10%, delay: 1ms}]"
    point = load(f"{BASE}{NODES}medium: {{links: {links}}}").points[0]
    found = {(a, b): (q["loss"], q["delay"]) for a, b, q in air_settings(point, "abc", {})["links"]}
    assert found == {(0, 1): (0.3, 10**6), (1, 0): (0.1, 10**6)}


def test_the_models_own_tests_have_the_settings_that_runs_get():
    folder = Path(__file__).parents[2] / "node-agent/air"
    for name, tested in json.loads((folder / "tests/types.json").read_text()).items():
        assert tested == type_settings(Medium(type=name))
    assert f"VERSION: u32 = {MODEL_VERSION};" in (folder / "src/lib.rs").read_text()
    assert MODEL_VERSION in AIR_CHANGES


@pytest.mark.parametrize(
    ("topology", "medium", "reach"),
    [
        ("{chain: [a, b, c]}", "802.11g", "room"),
        ("{chain: [a, b, c]}", "{type: 802.11g, reach: Neighbors}", "neighbours"),
        (LINE, "802.11g", "neighbours"),
        (LINE, "{type: 802.11g, reach: room}", "room"),
    ],
)
def test_a_range_limits_the_reach_unless_the_medium_says_otherwise(topology, medium, reach):
    text = BASE.replace("{chain: [a, b, c]}", topology) + f"{NODES}medium: {medium}"
    [point] = load(text).points
    assert (point.reach, point.topology.pairs) == (reach, [("a", "b"), ("b", "c")])
    assert air_settings(point, "abc", {})["reach"]["is_limited"] == (reach == "neighbours")


@pytest.mark.parametrize(("keys", "metres"), [("", 158.49), ("rate: 54Mbit/s, ", 42.99)])
def test_path_loss_gives_the_range_of_the_slowest_rate_or_of_the_set_one(keys, metres):
    # 16 dBm, less 40 dB and 30 dB a decade, is 4 and 21 dB above -94 dBm there.
    medium = f"medium: {{type: 802.11g, {keys}path_loss: {{fading: 4 dB}}}}"
    places = "{positions: {a: [0, 0], b: [40, 0], c: [80 m, 0]}}"
    experiment = load(BASE.replace("{chain: [a, b, c]}", places) + NODES + medium)
    assert experiment.points[0].topology.range == metres
    reach = air_settings(experiment.points[0], "abc", {})["reach"]
    assert reach["path_loss"] == {"snr_at_1m": 70, "exponent": 3, "fading": {"log_normal": 4}}
    assert reach["tracks"][2] == [[0, 80, 0]]
    stored = experiment.model_dump(mode="json")
    assert Experiment.stored(stored).model_dump(mode="json") == stored


def test_the_air_follows_a_time_line_from_its_own_start():
    line = "{type: timeline, from: a, to: c, delay: 1s, events: [{at: 2s, cut: [b, c]}]}"
    point = load(BASE.replace("c}]", f"c}}, {line}]") + NODES + "medium: 802.11g").points[0]
    settings = air_settings(point, "abc", {})
    assert settings["origin"] == 1
    assert settings["reach"]["changes"] == [[3 * 10**9, 1, 2], [3 * 10**9, 2, 1]]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (emulating("zaurus"), 'Did you mean "zaurus-sl5500"'),
        (emulating("nokia-6300") + "protocol: scp", "nokia-6300 has no times for ed25519"),
        (emulating("{device: wins, tx_power: 1mW}"), "no such transmit power"),
        (emulating("bad.yaml"), 'bad.yaml:3:23: signatures.RSA-512: the key "verify" is missing'),
        (NODES + "medium: {jitter: 1ms}", "jitter is more than delay"),
        (NODES + "medium: {burst: medium}", "unknown burst"),
        (NODES + "medium: {links: [{between: [a, c]}]}", "not neighbours"),
        (NODES + "medium: {links: [{between: [a, b], los: 1}]}", 'Did you mean "loss"'),
        (NODES + "medium: {links: [{from: a, loss: 1}]}", "or `from` and `to` for one"),
        (NODES + "medium: {links: [{from: a, to: c}]}", "not neighbours"),
        (NODES + "medium: {type: bluetooth, rts: true}", "rts is for 802.11"),
        (NODES + "medium: {reach: far}", "Use room or neighbours"),
        (NODES + "medium: {type: 802.11g, path_loss: {}}", "it needs distances"),
        (NODES + "medium: {type: 802.11g, path_loss: {noise: -94}}", "expected -120dBm to"),
        (NODES + "medium: {type: 802.11g, path_loss: {fading: rice}}", "expected rayleigh"),
        (NODES + "medium: {reach: room, sensing_range: 200}", "has no effect"),
        (NODES + "medium: {surveyed: [{from: a, to: b}]}", "comes from `file`"),
        (NODES + "expect: [{figure: rtt_ms.medain, below: 1}]", 'Did you mean "rtt_ms.median"'),
        (NODES + "expect: [{figure: loss}]", "give `below`"),
        (NODES + "expect: [{figure: loss, below: nan}]", "expected a number"),
        (NODES + "expect: [{figure: loss, below: 1, where: {x: 1}}]", "picks no point"),
        (NODES + "expect: [{figure: loss, below: 1, measure: tcp}]", "picks no measurement"),
        (NODES + "expect: [{figure: loss, below: 1, added: true}]", "has a baseline"),
        (NODES + "until: {at_most: 5}", '"within" is missing'),
        (NODES + "baseline: {protocol: plain}", "picks no point"),
    ],
)
def test_mistakes_are_named(text, complaint):
    with pytest.raises(InvalidExperiment, match=r"^experiment:[45]:\d+: ") as caught:
        load(BASE + text, read_file={"bad.yaml": OWN.replace(b", verify: 1ms", b"")}.get)
    assert complaint in str(caught.value)


@pytest.mark.parametrize("name", replay.names())
@pytest.mark.parametrize("form", ["usual", "full"])
def test_each_published_figure_picks_exactly_one_of_the_studys(name, form):
    figures = RunFigures(load(replay.source(name, form, native=False)), {})
    for published in replay.study(name).figures:
        picked = list(figures.picked(published))
        # A crossover is read off a curve: several measurements of one point.
        found = {point for point, _ in picked} if published.crossover else picked
        assert len(found) == 1, published.title
    assert not load(replay.source(name, form, native=True)).devices
