import pytest

from hoplab.engine.analysis.reports import BatchCache
from hoplab.engine.analysis.trial import NodeTrialData, judge
from hoplab.engine.schedule.needs import needs_of
from hoplab.experiment.load import load
from hoplab.model.problems import InvalidExperiment
from hoplab.model.wire.results import Batch
from tests.support.plans import plans_of

CHAIN = "name: x\nnodes: [a, b, c]\ntopology: {chain: [a, b, c]}\n"
RTT = "measure: [{type: rtt, from: a, to: c}]\n"


def test_a_radio_means_the_same_however_it_is_spelt():
    usual = load(f"{CHAIN}{RTT}radio: {{type: ibss, channel: 36, tx_power: 10dBm}}")
    other = load(f"{CHAIN}{RTT}Radio: {{Type: Ad Hoc, CHANNEL: '36', tx_power: 10 DBM}}")
    assert usual == other and usual.points[0].radio.megahertz == 5180


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{RTT}radio: ibbs", 'Did you mean "ibss"'),
        (f"{RTT}radio: {{type: ibss, channel: 15}}", "radio.channel: there is no channel 15"),
        (f"{RTT}radio: {{tx_power: 10}}", "radio.tx_power: expected whole dBm"),
        (f"{RTT}radio: {{type: bluetooth, channel: 6}}", "Remove channel"),
        (f"{RTT}radio: {{bluetooth: [[a, c]]}}", "a and c are not neighbours"),
        (f"{RTT}radio: {{width: HT20}}", "an existing network has its own width"),
        (f"{RTT}routing: olsr", "unknown routing"),
        ("measure: [{type: bluetooth_rtt, from: a, to: b}]", "a and b have no Bluetooth link"),
        ("measure: [{type: crypto, node: a, hash: md5}]", "fixes its own hash"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InvalidExperiment, match=message):
        load(CHAIN + text)


def test_each_role_needs_only_what_its_links_use():
    mixed = load(f"{CHAIN}{RTT}radio: {{type: mesh, bluetooth: [[c, b]]}}")
    assert needs_of(mixed) == {
        "a": {"filter", "802.11s"},
        "b": {"filter", "802.11s", "bluetooth"},
        "c": {"filter", "bluetooth"},
    }
    assert needs_of(load(CHAIN + RTT)) == {role: set() for role in "abc"}
    plans = plans_of(mixed, manages="c", following=mixed.points[0])
    assert plans["c"].radios.wifi is plans["c"].peers is None and plans["c"].radios.keep
    assert [link.calls for role in "bc" for link in plans[role].radios.bluetooth] == [True, False]
    away = plans_of(mixed, manages="a", following=mixed.points[0])
    assert all(plan.peers and not plan.radios.keep for plan in away.values())


def judged(radio, cells, heard=(), hardware=None):
    """A trial up to its first measurement. `cells` has each role's differences from the usual."""
    experiment = load(f"{CHAIN}{RTT}radio: {radio}")
    plans = plans_of(experiment)

    def data(role, plan):
        cell = {"mode": "IBSS", "id": "x", "megahertz": 2437, "tx_power_dbm": 10}
        cell |= {"power_save": False, "quirks": []} | cells.get(role, {})
        neighbours = plan.network.neighbours
        facts = {"heard": {str(each.address): 3 for each in neighbours if role in heard}}
        facts |= {"dropped": {}, "filter_intact": True, "cell": cell}
        usage = dict.fromkeys(["seconds", "cpu_seconds", "agent_cpu_seconds"], 0)
        usage |= {"tx_bytes": 0, "rx_bytes": 0, "kernel_forwarded": 0}
        figures = {"signal_dbm": -40, "bitrate_bps": 54e6, "packets": 9, "retries": 0, "failed": 0}
        wifi = {"stations": [{"mac": each.mac} | figures for each in neighbours]}
        wifi |= {"active_ms": None, "busy_ms": None}
        steps = [{"step": 0, "facts": facts, "error": None, "usage": usage, "wifi": wifi}]
        head = {"protocol": 1, "run": "r", "trial": 0, "role": role, "number": 0}
        batch = Batch(**head, samples=[], steps=steps, claims=[], end=None)
        stored = [BatchCache().add(batch, batch.model_dump_json)]
        return NodeTrialData(plan, False, stored, hardware=hardware or {})

    return judge(experiment.points[0], {role: data(role, plan) for role, plan in plans.items()})


def test_a_split_cell_is_named_as_the_cause_of_its_dead_links():
    outcome = judged("ibss", {"a": {"power_save": True}, "c": {"id": "y"}})
    assert outcome.status == "invalid"
    assert "measurements: the nodes are not in one cell: a, b in x but c in y" in outcome.error
    assert outcome.warnings == ["a would not turn Wi-Fi power save off, which delays packets"]


@pytest.mark.parametrize(
    "cell",
    [{"driver": "brcmfmac", "quirks": ["interface-totals", "echoed-power"]}, {"quirks": None}],
)
def test_what_a_pis_driver_cannot_give_is_null_with_a_reason(cell):
    pi = {"model": "Raspberry Pi 4 Model B Rev 1.4"}
    outcome = judged("{type: ibss, tx_power: 10dBm}", {"b": cell}, "abc", pi)
    links = {link.at + link.to: link for link in outcome.radio.links}
    assert {pair: link.packets for pair, link in links.items()} == {
        "ab": 9,
        "ba": None,
        "bc": None,
        "cb": 9,
    }
    assert links["ba"].signal_dbm is None and "whole interface's figures" in links["ba"].reason
    trusted, echoed = (outcome.radio.cells[role] for role in "ab")
    assert (trusted.tx_power_dbm, trusted.reason) == (10, None)
    assert (echoed.tx_power_dbm, echoed.requested_tx_power_dbm) == (None, 10)
    [warning] = outcome.warnings
    assert warning.startswith(f"b may not send at 10 dBm: {echoed.reason}")


def test_cells_that_differ_only_in_name_are_a_warning():
    outcome = judged("ibss", {"c": {"id": "y"}}, heard="abc")
    assert outcome.topology.faults == []
    [warning] = outcome.warnings
    assert warning.endswith("the drivers name different cells: a, b in x but c in y")


@pytest.mark.parametrize(
    ("channel", "side", "band"),
    [
        (1, "above", (2401, 2443)),
        (11, "below", (2431, 2473)),
        (36, "above", (5170, 5210)),
        (48, "below", (5210, 5250)),
        (149, "above", (5735, 5775)),
    ],
)
def test_a_wide_channel_takes_its_partner_too(channel, side, band):
    experiment = load(f"{CHAIN}{RTT}radio: {{type: ibss, channel: {channel}, width: HT40}}")
    radio = experiment.points[0].radio
    assert radio.kind.band(radio) == band and "width" in needs_of(experiment)["a"]
    assert plans_of(experiment)["a"].radios.wifi.cell.width == f"ht40_{side}"


def test_a_driver_that_keeps_another_width_is_named():
    cells = {"a": {"width": "ht20"}, "b": {"width": "noht"}}
    outcome = judged("{type: ibss, width: ht20}", cells, heard="abc")
    assert outcome.warnings == ["b uses the width noht, not ht20"]
