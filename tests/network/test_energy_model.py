"""Modelled energy, against arithmetic."""

import pytest

from tests.support.harness import flow, only, rtt

approx = pytest.approx
CHAIN = {"nodes": list("adc"), "topology": {"chain": list("adc")}}
DATAGRAMS = flow("udp", rate="800kbit/s", size=1000, duration="1s")


def test_a_radio_is_priced_by_its_airtime_above_idle(hoplab):
    trial = only(hoplab.run(**CHAIN, medium="802.11b", measure=[DATAGRAMS]))
    count = trial["measurements"][0]["sent"]
    data, acks = count * (192e-6 + (1028 + 36) * 8 / 11e6), count * 248e-6
    for role, sending in {"a": data, "d": acks, "c": 0}.items():
        node, receiving = trial["nodes"][role], data + acks - sending
        energy = node["energy"]
        assert (energy["model"], energy["reason"]) == ("laptop", None)
        assert energy["radio_joules"] == approx(0.32 * sending + 0.12 * receiving, rel=1e-3)
        assert energy["joules"] == approx(energy["radio_joules"] + 3.667 * node["cpu_seconds"])
    assert "profile laptop, from CPU time and airtime" in hoplab("show").stdout


@pytest.mark.parametrize("medium", [None, {"delay": "1ms"}, "bluetooth"])
def test_without_airtime_or_a_fitting_radio_it_is_the_cpus_alone(hoplab, medium):
    run = hoplab.run(medium=medium, energy={"idle": "2s"}, measure=[rtt(5)])
    node = only(run)["nodes"]["a"]
    assert node["energy"]["joules"] == approx(3.667 * node["cpu_seconds"])
    assert node["energy"]["radio_joules"] is None and "CPU's alone" in node["energy"]["reason"]
    assert "CPU time alone" in hoplab("show").stdout


def test_a_named_profile_applies_and_wins_goes_by_bits(hoplab, tmp_path):
    node = only(hoplab.run(energy={"model": "WINS"}, measure=[rtt(5)]))["nodes"]["b"]
    radio = (node["tx_bytes"] * 0.7711 + node["rx_bytes"] * 0.7516) * 8 / 100_000
    assert node["energy"]["joules"] == approx(radio + 0.36 * node["cpu_seconds"])

    power = "{cpu: 2W, idle: 1W, receiving: 1W, sending: {1mW: 4W}, rate: 1Mbit/s}"
    (hoplab.folder / "own.yaml").write_text(f"name: own\nsource: Made up\npower: {power}\n")
    run = hoplab.run(energy={"model": "own.yaml"}, medium={"rate": "1Mbit/s"}, measure=[rtt(5)])
    assert only(run)["nodes"]["b"]["energy"]["radio_joules"] == approx(3 * 10 * 92 * 8 / 1e6)
    hoplab("export", "latest", "-o", tmp_path / "own")
    assert hoplab.json("verify", tmp_path / "own")["recomputed"]
    file = hoplab.write({"energy": {"model": "nokia-e50"}, "measure": [rtt()]})
    assert (
        "energy.model: nokia-e50 has no power figures" in hoplab("validate", file, status=2).stderr
    )


def test_there_is_no_energy_per_byte_where_the_bytes_are_unknown(hoplab):
    trial = only(hoplab.run(measure=[{"type": "command", "role": "a", "run": ["true"]}, rtt(5)]))
    assert trial["energy"]["joules"] > 0 and trial["energy"]["joules_per_byte"] is None
    assert {node["energy"]["joules_per_byte"] for node in trial["nodes"].values()} == {None}
    assert only(hoplab.run(measure=[rtt(5)]))["energy"]["joules_per_byte"] > 0
