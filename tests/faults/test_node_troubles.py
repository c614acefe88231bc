"""Real nodes whose own programs or files fail."""

import contextlib
import json
import shutil
import signal
import time

import psutil
import pytest

from tests.support.faults.injections.freezes import frozen
from tests.support.harness import PATH, alive, eventually, inside, rtt, wait_for_measurement
from tests.support.room import Room
from tests.support.sensors import write_tree

PAIR = {"nodes": {"a": {"name": "laptop"}, "d": {"name": "pi"}}, "topology": {"chain": list("ad")}}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    with contextlib.closing(Room(tmp_path_factory.mktemp("troubles"), ["laptop", "pi"])) as made:
        made.enrol("laptop")
        yield made


def pi(room):
    return room.hoplab.json("nodes")[1]


def enrol_with_wrapper(room, folder, program, lines):
    """The node's `program` first runs these lines of shell."""
    wrapper = f'#!/bin/sh\n{lines}\nexec {shutil.which(program, path=PATH)} "$@"'
    room.enrol("pi", env={"PATH": f"{write_tree(folder, {program: wrapper})}:{PATH}"})


def test_a_freeze_before_the_timed_steps_costs_no_trial(room, tmp_path):
    # The filter is set before the first barrier.
    armed = tmp_path / "armed"
    freeze = f"rm {armed}; sleep 0.3; kill -STOP $PPID; sleep 1.5; kill -CONT $PPID; sleep 0.1"
    enrol_with_wrapper(
        room, tmp_path, "nft", f'[ "$1" = --file ] && [ -e {armed} ] && {{ {freeze}; }}'
    )
    armed.touch()
    assert room.hoplab.run(**PAIR, measure=[rtt(3)])["retries"] == []
    assert not armed.exists()


def test_a_freeze_in_a_measurement_is_blamed_on_its_node(room):
    room.enrol("pi")
    process = room.hoplab.start_run(**PAIR, measure=[rtt(30, "100ms")])
    wait_for_measurement(room.nodes["pi"])
    time.sleep(0.5)
    with frozen([room.agents["pi"].pid]):
        time.sleep(1.5)
    [retry] = room.hoplab.result_of(process)["retries"]
    assert "pi (role d) was frozen or asleep" in retry["reason"]
    assert retry["role"] == "d"


def test_a_node_that_cannot_be_restored_after_a_cancelled_run_says_so_at_once(room, tmp_path):
    stuck = tmp_path / "stuck"
    enrol_with_wrapper(room, tmp_path, "nft", f'[ -e {stuck} ] && echo "I/O error" >&2 && exit 1')
    # Under IPv6, `nft` also takes part in restoring.
    process = room.hoplab.start_run(**PAIR, ip=6, measure=[rtt(600, "100ms")])
    wait_for_measurement(room.nodes["pi"])
    stuck.touch()
    room.hoplab("cancel", "latest")
    problem = "cannot restore this node: nft failed: I/O error"
    assert room.hoplab.result_of(process, 1)["warnings"] == [f"pi is not restored: {problem}"]
    assert f"pi is not restored: {problem}" in room.hoplab("nodes").stdout
    assert problem in next(line for line in room.agents["pi"].stderr if "ERROR" in line)

    assert pi(room)["condition"] == "quarantined" and "Reboot the node" in pi(room)["reason"]

    stuck.unlink()
    assert room.hoplab.run(**PAIR, measure=[rtt(3)])["warnings"] == []
    assert [node["unrestored"] for node in room.hoplab.json("nodes")] == [None, None]


def test_doctor_names_a_firewall_that_came_up_after_the_agent_and_its_fix_works(room):
    room.enrol("pi")
    chain = "chain c { type filter hook forward priority 0; policy drop; }"
    inside(room.nodes["pi"], "nft", f"table inet wall {{ {chain}; }}")

    def forwarding():
        pi = room.hoplab.json("doctor")["nodes"][1]
        return next(check for check in pi["checks"] if check["ability"] == "forwarding")

    assert "`policy drop` in chain c of nftables table inet wall" in forwarding()["detail"]
    inside(room.nodes["pi"], *forwarding()["fix"].split()[1:])
    assert forwarding()["found"]


def test_an_nft_that_outlives_its_agent_leaves_no_filter(room, tmp_path):
    """A system call that is under way cannot be killed. A slow child of `nft` stands for that."""
    real, mark = shutil.which("nft", path=PATH), tmp_path / "adding"
    late = f"""if [ "$1" = --file ] && [ ! -e {mark} ]; then
        orders=$(cat); (trap '' TERM; touch {mark}; sleep 1; echo "$orders" | {real} "$@"); exit
    fi"""
    enrol_with_wrapper(room, tmp_path, "nft", late)
    before = room.state("pi")
    process = room.hoplab.start_run(**PAIR, measure=[rtt(3)])
    eventually(mark.exists)
    left = psutil.Process(room.agents["pi"].pid).children(recursive=True)
    room.agents["pi"].send_signal(signal.SIGHUP)
    eventually(lambda: alive(left), lambda now: not now)
    assert room.state("pi") == before
    room.enrol("pi")
    assert room.hoplab.result_of(process)["status"] == "succeeded"


def kill_with_its_watchdog(agent):
    for watchdog in psutil.Process(agent.pid).children():
        watchdog.kill()
    agent.kill()
    agent.wait()


def test_an_agent_mends_its_damaged_files_and_its_node_and_says_what_it_cannot(room):
    room.enrol("pi")
    before, key, state = room.state("pi"), pi(room)["public_key"], room.folder / "pi"
    process = room.hoplab.start_run(**PAIR, measure=[rtt(20, "50ms")])
    wait_for_measurement(room.nodes["pi"])
    kill_with_its_watchdog(room.agents["pi"])
    for name in ("journal.json", "radio-journal.json", "node.key", "controller.pin"):
        (state / name).write_bytes(b"")
    room.agents["pi"] = room.agent("pi")
    run = room.hoplab.result_of(process)
    assert run["nodes"]["d"]["public_key"] == key and len(run["retries"]) == 1
    *network, sysctls = room.state("pi")
    assert network == before[:-1] and sysctls != before[-1]
    said = "journal.json is damaged, so its sysctls stay changed until a reboot"
    assert said in next(line for line in room.agents["pi"].stderr if "ERROR" in line)


def test_a_node_that_cannot_give_its_radio_back_is_quarantined_until_that_is_mended(room):
    room.agents["pi"].terminate()
    room.agents["pi"].wait()
    (journal := room.folder / "pi/radio-journal.json").write_text('[{"undo": "rad')
    # As the agent marks a journal whose changes are still in force.
    shutil.copyfile("/proc/sys/kernel/random/boot_id", lock := journal.with_suffix(".lock"))
    lock.write_text(lock.read_text().strip())
    room.enrol("pi")
    assert pi(room)["condition"] == "quarantined"
    assert "radio-journal.json is damaged" in pi(room)["reason"] and "Reboot" in pi(room)["reason"]
    assert "stays quarantined" in room.hoplab("node", "resume", "pi", status=1).stderr
    journal.unlink()
    eventually(lambda: pi(room)["condition"], lambda now: now is None)


def test_a_node_that_drops_out_for_less_than_its_lease_costs_a_retry_and_no_probe(room):
    room.enrol("pi")
    process = room.hoplab.start_run(**PAIR, measure=[rtt(20, "50ms")])
    wait_for_measurement(room.nodes["pi"])
    for bridge in ("lan", "air"):
        inside(room.host, "ip", "link", "set", f"{bridge}3", "nomaster")
    time.sleep(4.5)
    for bridge in ("lan", "air"):
        inside(room.host, "ip", "link", "set", f"{bridge}3", "master", bridge)
    run = room.hoplab.result_of(process)
    [retry] = run["retries"]
    assert retry["role"] == "d" and "node pi (role d) was silent for" in retry["reason"]
    assert run["trials"][0]["measurements"][0]["loss"] == 0


def test_a_trial_removes_its_own_addresses_neighbours_and_routes_and_no_others(room):
    room.enrol("pi")
    node, mac = room.nodes["pi"], "lladdr 02:00:00:00:00:99 nud permanent"
    others = [
        "address add 198.18.7.7/32 dev wlan0",
        "route add 198.18.9.0/24 dev wlan0",
        f"neigh add 198.17.0.1 dev wlan0 {mac}",
        "address add 2001:db8::1/64 dev wlan0 nodad",
        "route add 2001:2::/48 dev wlan0",
        f"neigh add 2001:db8::2 dev wlan0 {mac}",
    ]
    inside(node, "ip", "-batch", "-", stdin="\n".join(others))

    def state():
        lists = ("-brief address", "route show table all", "neigh show nud permanent")
        return [inside(node, "ip", *each.split()).stdout for each in lists]

    before = state()
    for version in (4, 6):
        room.hoplab.run(**PAIR, ip=version, measure=[rtt(3)])
        assert state() == before
    undone = (each.replace(" add ", " delete ") for each in others)
    inside(node, "ip", "-batch", "-", stdin="\n".join(undone))


def test_what_a_standing_network_left_is_restored_once_that_is_possible(room, tmp_path):
    room.agents["pi"].terminate()
    room.agents["pi"].wait()
    # A folder cannot be written to.
    (setting := tmp_path / "setting").mkdir()
    entry = {"undo": "sysctl", "path": str(setting), "value": "as before"}
    (room.folder / "pi/lease-journal.json").write_text(json.dumps([entry]))
    room.enrol("pi")
    assert "lease-journal.json" in pi(room)["reason"]
    (file := tmp_path / "file").touch()
    setting.rmdir()
    file.rename(setting)
    eventually(lambda: pi(room)["condition"], lambda now: now is None)
    assert setting.read_text() == "as before"
