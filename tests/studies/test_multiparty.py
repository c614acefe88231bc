"""Contracts, group keys and key establishment, between real agents."""

import itertools

import pytest

from tests.support.harness import wait_for_measurement

FOUR = list("abcd")
LOSSY = {"type": "802.11n", "loss": "20%", "retries": 0, "delay": "3ms", "jitter": "3ms"}


def measured(hoplab, measure, **more):
    [trial] = hoplab.run(measure=measure, **more)["trials"]
    assert trial["topology"]["verified"]
    return trial["measurements"]


def signing(**more):
    return {"type": "contract", "parties": FOUR, "signature": "ed25519", "prolongations": 4} | more


def group(scheme, **more):
    return {"type": "group_key", "scheme": scheme, "members": FOUR, "leave": "b"} | more


def key(scheme, **more):
    ends = {"from": "b", "to": "a", "authority": "d"}
    return {"type": "key_establishment", "scheme": scheme, **ends} | more


SCHEDULES = [
    {"schedule": schedule, "piggyback": piggyback}
    for schedule, piggyback in itertools.product(("parallel", "semi-sequential"), (False, True))
]


def test_exchanges_that_were_sent_are_those_of_the_papers_table(hoplab):
    found = measured(hoplab, [signing(prolongations=10, **each) for each in SCHEDULES])
    assert [each["exchanges"] for each in found] == [60, 40, 81, 31]
    assert [each["signatures"] for each in found] == [40, 40, 31, 31]
    assert all(each["signed"] for each in found)


def test_every_order_of_handing_over_ends_in_a_contract(hoplab):
    orders = ("round-robin", "almost-arbitrary", "chaotic")
    for each in measured(hoplab, [signing(order=order) for order in orders]):
        assert each["holds"] == dict.fromkeys(FOUR, 4)


def test_breaking_off_gains_one_step_at_most(hoplab):
    breaks = [{"party": party, "step": step} for party in "ad" for step in (1, 3)]
    found = measured(hoplab, [signing(break_off=b, **each) for each in SCHEDULES for b in breaks])
    assert not any(each["signed"] for each in found)
    assert {each["advantage"] for each in found} == {0, 1}


def test_members_hold_one_key_and_a_new_one_after_a_leave(hoplab):
    schemes = ("gdh", "gecdh", "tgdh", "tgecdh")
    found = measured(hoplab, [group(s, level=level) for s in schemes for level in (112, 256)])
    assert all(each["agreed"] and each["key_changed"] for each in found)
    digests = [each[name] for each in found for name in ("key_digest", "key_digest_after_leave")]
    assert len(set(digests)) == 16
    assert all(0 < each["serial_ms"] <= each["duration_ms"] for each in found)


@pytest.mark.alone
def test_a_host_that_lags_withholds_a_groups_durations_and_not_its_counts(hoplab):
    members = [f"m{number}" for number in range(12)]
    step = group("tgdh", members=members, leave="m1", level=256)
    # No host keeps up with this device, however fast it is.
    profile = "name: instant\nsource: made up\noperations: {dh-3072: {multiply: 1us}}\n"
    (hoplab.folder / "instant.yaml").write_text(profile)
    nodes = {member: {"emulate": "instant.yaml"} for member in members}
    keys = {"nodes": nodes, "topology": {"full": members}, "medium": {"rate": "100Gbit/s"}}
    [trial] = hoplab.run(**keys, measure=[step])["trials"]
    [found] = trial["measurements"]
    assert (found["messages"], found["duration_ms"], found["leave_ms"]) == (33, None, None)
    assert found["ideal_ms"] > found["serial_ms"] > 0
    assert any("no durations" in warning for warning in trial["warnings"])


@pytest.mark.alone
def test_messages_survive_loss_and_reordering_and_count_once(hoplab):
    measure = [signing(signature="ml-dsa-44"), group("gdh"), group("tgecdh"), key("kerberos")]
    clean, lossy = measured(hoplab, measure), measured(hoplab, measure, medium=LOSSY)
    assert [each["bytes"] for each in lossy] == [each["bytes"] for each in clean]
    assert sum(each["retries"] for each in lossy) > 0


def test_a_key_is_agreed_with_every_scheme_and_relays_spend_only_on_radio(hoplab):
    measure = [key(scheme) for scheme in ("kerberos", "ecdh", "ecmqv", "ml-kem")]
    kerberos, *others, short = measured(hoplab, [*measure, key("ecmqv", compress=True)])
    assert all(each["agreed"] for each in (kerberos, *others, short))
    relay = kerberos["energy_by_role"]["c"]
    assert (kerberos["relays"], relay["computing_mj"]) == (1, 0) and relay["radio_mj"] > 0
    assert short["radio_mj"] < others[1]["radio_mj"]


def test_attacks_on_key_establishment_are_refused(hoplab):
    attacks = {
        "replayed_ticket": "kerberos",
        "expired_ticket": "kerberos",
        "wrong_static_key": "ecmqv",
        "off_curve_point": "ecdh",
    }
    found = measured(hoplab, [key(scheme, attack=attack) for attack, scheme in attacks.items()])
    assert not any(each["agreed"] for each in found)
    assert len({each["refused"]["a"] for each in found}) == len(attacks)


def test_dialogues_cross_a_signed_path(hoplab):
    found = measured(hoplab, [signing(), group("tgecdh"), key("ecmqv")], protocol="scp")
    assert found[0]["signed"] and found[1]["agreed"] and found[2]["agreed"]


@pytest.mark.slow
def test_a_member_that_dies_is_named(fresh):
    slow = signing(prolongations=1000)
    network = {"topology": {"full": FOUR}, "medium": {"delay": "20ms"}}
    process = fresh.start_run(measure=[slow], recovery={"wait": "0s"}, **network)
    victim = fresh.agent("v3")
    wait_for_measurement(victim.pid)
    victim.kill()
    run = fresh.result_of(process, status=1)
    assert run["status"] == "failed" and "role c" in run["error"]


@pytest.mark.slow
@pytest.mark.alone
def test_the_key_establishment_study_is_within_one_percent(hoplab):
    rows = hoplab.json("replay", "key-establishment-energy", "--short")["comparison"]
    assert [row["verdict"] for row in rows] == ["agrees"] * 26 + [None]
    assert [row["value"] for row in rows if row["unit"] == "relays"] == [2, 2]
