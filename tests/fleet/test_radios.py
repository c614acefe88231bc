"""Linux's own Wi-Fi and Bluetooth stacks and daemons, over simulated radios. This checks function,
not speed."""

import contextlib
import json
from collections import defaultdict

import pytest

from tests.fleet.guest import NODES, Guest
from tests.support.harness import eventually, flow, rtt

pytestmark = pytest.mark.timeout(420)
CABLED = ("laptop", "pi1", "pi2", "pi3")
IN_THE_HOUSE = ("laptop", "pi1", "solo-nm", "solo-wpa")
SIGNED = {"protocol": "scp", "measure": [rtt(10, "50ms"), flow("tcp", duration="1s")]}


def chain(*names):
    roles = [*"abc"[: len(names) - 1], "d"]
    nodes = {role: {"name": name} for role, name in zip(roles, names, strict=True)}
    return {"nodes": nodes, "topology": {"chain": roles}}


def state(guest, node):
    """A radio that was never used gives no power, and afterwards its default."""
    return guest("describe", node).replace("txpower 0.00", "txpower 20.00")


@pytest.fixture(scope="module")
def _booted(tmp_path_factory):
    with contextlib.closing(Guest(tmp_path_factory.mktemp("guest"))) as guest:
        guest.await_boot()
        for node in IN_THE_HOUSE:
            eventually(lambda node=node: state(guest, node), lambda now: "ssid house" in now)
        eventually(lambda: state(guest, "laptop"), lambda now: "wlan0:connected" in now)
        yield guest, {node: state(guest, node) for node in NODES}, guest("describe_bluetooth")


@pytest.fixture
def guest(_booted):
    """After each test, every interface must be as it was found."""
    guest, before, bluetooth = _booted
    yield guest
    for node in NODES:
        with contextlib.suppress(AssertionError):
            eventually(
                lambda node=node: state(guest, node),
                lambda now, node=node: now == before[node],
                seconds=45,
            )
            continue
        assert state(guest, node) == before[node], guest("tail", f"/state/{node}.log")
    assert guest("describe_bluetooth") == bluetooth
    guest.await_nodes(*NODES)


def check_signed_chain(trial, hops=3):
    probes, stream = trial["measurements"][:2]
    assert (probes["received"], probes["hops"]) == (10, hops)
    assert stream["throughput_bps"] > 0
    assert trial["nodes"]["b"]["packets"]["verified"] >= 20
    assert trial["topology"]["enforcement"] == "mac-filter"


@pytest.mark.parametrize(("kind", "mode"), [("ibss", "IBSS"), ("802.11s", "mesh point")])
def test_a_signed_chain_in_a_cell_of_its_own(guest, kind, mode):
    radio = {"type": kind, "channel": 11, "tx_power": "10dBm", "width": "ht20"}
    [trial] = guest.hoplab.run(**chain(*CABLED), **SIGNED, radio=radio)["trials"]
    check_signed_chain(trial)
    assert set(trial["topology"]["before"]["dropped"]["a"]) == {"c", "d"}
    cells = list(trial["radio"]["cells"].values())
    assert cells == [cells[0]] * 4 and (cells[0].pop("id") or kind == "802.11s")
    expected = {"mode": mode, "megahertz": 2462, "width": "ht20", "power_save": False}
    expected |= {"tx_power_dbm": 10, "requested_tx_power_dbm": 10, "reason": None}
    assert cells[0] == expected | {"driver": "mac80211_hwsim"}
    links = {link["at"] + link["to"]: link for link in trial["radio"]["links"]}
    assert set(links) == {"ab", "ba", "bc", "cb", "cd", "dc"}
    assert links["ab"]["packets"] >= 10 and links["ab"]["bitrate_bps"] >= 1e6
    assert links["ab"]["signal_dbm"] < 0 <= links["ab"]["retries"]


@pytest.fixture
def with_pis(guest):
    """pi1 is under wpa_supplicant, with a P2P device, and pi3's interface is down."""
    if "P2P-device" not in guest.on("pi1", "iw dev"):
        guest.on("pi1", "iw dev wlan0 interface add p2p type __p2pdev")
    guest.restart_agent("pi1", "brcmfmac")
    guest.restart_agent("pi3", "brcmfmac")
    yield guest
    guest.restart_agent("pi1")
    guest.restart_agent("pi3")


def test_pis_and_laptops_share_a_cell_and_only_true_figures_are_given(with_pis):
    guest = with_pis
    radio = {"type": "ibss", "tx_power": "10dBm"}
    [trial] = guest.hoplab.run(**chain("pi1", "laptop", "pi3", "pi2"), **SIGNED, radio=radio)[
        "trials"
    ]
    check_signed_chain(trial)
    cells, links = trial["radio"]["cells"], trial["radio"]["links"]
    assert {cell["id"][:11] for cell in cells.values()} == {"0a:00:00:00"}
    assert [cell["tx_power_dbm"] for cell in cells.values()] == [None, 10, None, 10]
    assert (cells["b"]["width"], cells["a"]["driver"]) == ("noht", "brcmfmac")
    known = {link["at"] + link["to"]: link["packets"] is not None for link in links}
    assert known == {"ab": False, "ba": True, "bc": True, "cb": False, "cd": False, "dc": True}
    assert all(bool(link["reason"]) == (link["signal_dbm"] is None) for link in links)
    assert [warning[:25] for warning in trial["warnings"] if "dBm" in warning] == [
        f"{role} may not send at 10 dBm:" for role in "ac"
    ]
    assert "c has no figures for its links: brcmfmac" in guest.hoplab("show", "--trial=0").stdout
    assert not any(node["unrestored"] for node in guest.hoplab.json("nodes"))


def selftest(guest, status, *names):
    """By check, then by node or pair: the verdict."""
    process = guest.hoplab.start("selftest", *names, "-o", file := guest.folder / "selftest.json")
    printed, progress = process.communicate(timeout=600)
    assert process.returncode == status, printed + progress
    print(printed)
    found = defaultdict(dict)
    for finding in json.loads(file.read_text())["findings"]:
        found[finding["check"]]["+".join(finding["nodes"])] = finding["verdict"]
    assert "house" not in file.read_text()
    return found, printed


@pytest.mark.timeout(700)
def test_selftest_passes_on_mac80211_and_bluez(guest):
    """Two nodes take half the time of three. The next test has a relay."""
    found, _ = selftest(guest, 0, *(names := ("pi1", "pi3")))
    of_nodes = ("ibss", "802.11s", "filter", "power", "given back")
    expected = {check: dict.fromkeys(names, "passed") for check in of_nodes}
    expected |= {check: dict.fromkeys(names, "not tried") for check in ("meter", "forwarding")}
    of_pairs = ("ibss link", "802.11s link", "bluetooth")
    assert found == expected | {check: {"pi1+pi3": "passed"} for check in of_pairs}


@pytest.mark.timeout(700)
def test_selftest_finds_each_quirk_also_in_a_driver_that_the_agent_does_not_know(with_pis):
    guest = with_pis
    guest.restart_agent("pi3", "unnamed")
    found, printed = selftest(guest, 1, "laptop", "pi1", "pi3")
    by_behaviour = {"laptop": "passed", "pi1": "quirk", "pi3": "failed"}
    assert found["link figures"] == found["power"] == by_behaviour
    assert found["own-bssid"] == {"pi1": "quirk", "pi3": "quirk"}
    assert (found["p2p-blocks-ibss"], found["power-needs-up"]) == (
        {"pi1": "quirk"},
        {"pi3": "quirk"},
    )
    assert {*found["given back"].values(), *found["forwarding"].values()} == {"passed"}
    assert printed.count("--wifi-quirks interface-totals,echoed-power") == 2


def test_a_chain_through_the_access_point_that_also_manages_its_nodes(guest):
    [trial] = guest.hoplab.run(**chain(*IN_THE_HOUSE), **SIGNED)["trials"]
    check_signed_chain(trial)
    assert trial["radio"]["through_access_point"] and not trial["radio"]["without_controller"]
    assert not any(cell["power_save"] for cell in trial["radio"]["cells"].values())
    elsewhere = {"radio": {"channel": 6}, "measure": [rtt(1)]}
    run = guest.hoplab.run(1, **chain("laptop", "pi1"), **elsewhere)
    assert run["status"] == "invalid" and "is on 2412 MHz, not 2437" in run["error"]


def test_bluetooth_carries_a_signed_chain_and_messages_of_its_own(guest):
    def messages(socket, size):
        keys = {"socket": socket, "size": size, "count": 3, "pause": "0s"}
        return {"type": "bluetooth_rtt", "from": "a", "to": "b"} | keys

    direct = [messages(socket, size) for socket in ("l2cap", "rfcomm") for size in (0, 4096)]
    experiment = SIGNED | {"measure": SIGNED["measure"] + direct, "radio": "bluetooth", "repeat": 2}
    for trial in guest.hoplab.run(**chain(*CABLED[1:]), **experiment)["trials"]:
        check_signed_chain(trial, hops=2)
        assert trial["radio"]["cells"] == {}
        found = [(each["carried_by"], each["received"]) for each in trial["measurements"][2:]]
        assert found == [("l2cap", 3)] * 2 + [("rfcomm", 3)] * 2


def test_neither_a_desktop_that_waits_for_a_click_nor_a_dropped_link_holds_up_pairing(guest):
    asking = "(sleep 3; echo default-agent; exec sleep 300) | bluetoothctl --agent DisplayYesNo"
    desktop = guest("sh", "-c", f"setsid sh -c '{asking}' >/state/desktop.log 2>&1 & echo $!")
    try:
        eventually(lambda: "request successful" in guest("cat", "/state/desktop.log"))
        probes = {"radio": "bluetooth", "measure": [rtt(3, "50ms")]}
        process = guest.hoplab.start_run(**chain("pi1", "pi3"), **probes)
        guest("cut_first_link", "pi1", "hci0", "00:AA:01:03:00:03")
        [trial] = guest.hoplab.result_of(process)["trials"]
        assert (trial["attempt"], trial["measurements"][0]["received"]) == (0, 3)
        assert "(yes/no)" not in guest("cat", "/state/desktop.log")
    finally:
        guest("kill", "--", f"-{desktop}")


def test_babeld_routes_a_chain_of_wifi_and_bluetooth_hops(guest):
    network = {"radio": {"type": "ibss", "bluetooth": [["b", "c"]]}}
    network["routing"] = {"type": "babeld", "hello": "1s"}
    [trial] = guest.hoplab.run(**chain(*CABLED), **SIGNED, **network)["trials"]
    check_signed_chain(trial)
    assert trial["routing"]["converged_ms"] == max(trial["routing"]["by_role"].values()) > 0
    # On Wi-Fi, b and c are strangers.
    assert "c" in trial["topology"]["before"]["dropped"]["b"]
    assert guest("pgrep", "babeld", check=False) == ""


def test_batman_adv_routes_a_chain_at_layer_2(guest):
    network = {"radio": "ibss", "routing": {"type": "batman-adv", "hello": "500ms"}}
    [trial] = guest.hoplab.run(**chain(*CABLED), **network, measure=[rtt(10, "200ms")])["trials"]
    [probes], found = trial["measurements"], trial["routing"]
    assert (probes["received"], probes["hops"], found["stretch"]) == (10, None, 1)
    assert [each["route"] for each in trial["topology"]["routes"]] == [list("abcd"), list("dcba")]
    assert found["converged_ms"] > 500 and found["control_packets"] > 16
    assert "hoplab-mesh" not in guest("describe", "pi1")


def test_a_gateway_leads_from_an_aodv_cell_to_a_host_on_the_cable(guest):
    network = {"radio": "ibss", "routing": "aodv", "backbone": {"gateway": "c", "host": "d"}}
    network |= chain(*CABLED) | {"topology": {"chain": list("abc")}}
    [trial] = guest.hoplab.run(**network, **SIGNED)["trials"]
    check_signed_chain(trial)
    assert list(trial["radio"]["cells"]) == list("abc")


def test_nodes_with_one_radio_leave_keep_step_and_come_back(guest):
    run = guest.hoplab.run(**chain("solo-nm", "pi2", "solo-wpa"), **SIGNED, radio="ibss", repeat=2)
    for trial in run["trials"]:
        check_signed_chain(trial, hops=2)
        assert trial["radio"]["without_controller"]
    assert "the controller fell silent" in guest("cat", "/state/solo-nm.log")


def test_agents_that_are_killed_while_away_still_come_back(guest):
    away = ("solo-nm", "solo-wpa")
    endless = {"measure": [rtt(600, "1s")], "recovery": {"wait": "0s"}}
    process = guest.hoplab.start_run(**chain(*away), radio="ibss", **endless)
    eventually(lambda: guest.on("solo-wpa", "ss -uln"), lambda now: ":20002 " in now, seconds=120)
    for node in away:
        assert "type IBSS" in state(guest, node)
        guest("kill_agent", node)
    for node in away:
        eventually(lambda node=node: state(guest, node), lambda now: "ssid house" in now)
        eventually(
            lambda node=node: guest("ls", f"/state/{node}").count("radio-journal.json"),
            lambda now: not now,
        )
        guest("agent", node)
    assert "its agent restarted" in guest.hoplab.result_of(process, status=1)["error"]


def test_survey_and_doctor_tell_what_the_radios_do(guest):
    rule = "type filter hook input priority 0; ip saddr 198.18.0.1 drop;"
    guest("on", "pi3", "nft", f"table ip wall {{ chain c {{ {rule} }}; }}")
    try:
        survey = guest.hoplab.json("survey", "--radio=ibss", "pi2", "pi3")
    finally:
        guest.on("pi3", "nft delete table ip wall")
    assert survey["heard"] == {"pi2": {"pi3": 1}, "pi3": {"pi2": 0}}
    checks = json.loads(guest.on("laptop", "hoplab-agent doctor --json"))
    checks = {check["ability"]: check for check in checks}
    assert "NetworkManager" in checks["wifi"]["detail"] and checks["802.11s"]["found"]
    assert not checks["bluetooth"]["found"] and "bluez" in checks["bluetooth"]["fix"]


def test_an_interface_that_iwd_holds_is_refused_by_name(guest):
    start = "setsid /usr/libexec/iwd --interfaces wlan0 >/state/iwd.log 2>&1 & echo $!"
    iwd = guest("on", "pi3", "sh", "-c", start)
    try:
        eventually(lambda: "iwd holds wlan0" in guest.on("pi3", "hoplab-agent doctor"))
        run = guest.hoplab.run(1, **chain("pi2", "pi3"), radio="ibss", measure=[rtt(1)])
        assert "iwd holds wlan0; run `sudo systemctl disable" in run["error"]
    finally:
        guest("sh", "-c", f"kill {iwd}; sleep 2")
        guest.on("pi3", "ip link set wlan0 down")


def test_installing_turns_wifi_on_in_network_manager(_booted):
    """It comes last, since that switch cuts off every radio of the guest."""
    guest, *_ = _booted
    guest.on("laptop", "nmcli radio wifi off")
    options = "--controller=https://10.77.0.1:8470 --token-file=/enrol.token --country=de"
    guest.on("laptop", f"hoplab-agent install --no-start {options}")
    assert guest.on("laptop", "nmcli --colors no radio wifi") == "enabled"
    assert "country DE" in guest("iw", "reg", "get")
