"""Media, device profiles, expectations and the studies, as files."""

import pytest

from hoplab.engine.analysis.summary import RunFigures
from hoplab.engine.plan.air import air_settings
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.load import load
from hoplab.experiment.profiles import built_in_names
from hoplab.model.problems import InvalidExperiment
from hoplab.studies import replay

BASE = """\
name: x
topology: {chain: [a, b, c]}
measure: [{type: rtt, from: a, to: c}]
"""
NODES = "nodes: [a, b, c]\n"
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
    assert settings["links"] == [[2, 1, settings["link"] | {"burst": [2_700_000, 3_700_000]}]]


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
