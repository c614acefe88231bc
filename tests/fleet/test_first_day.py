"""The tutorial's commands as written, on Debian 13 containers. Each test goes on from the last."""

import contextlib
import json
import os
import re

import httpx
import pytest

from tests.fleet.docker import CURRENT_COMPOSE, run
from tests.fleet.first_day import NODES, FirstDay, tutorial_commands
from tests.support.harness import eventually, rtt

pytestmark = pytest.mark.timeout(1200)
UNIT = "cat /etc/systemd/system/hoplab-agent.service"
PID = "systemctl show --value --property=MainPID hoplab-agent"
SPY = """cat /var/lib/hoplab-agent/node.key; printf '{"refused": %s, "user": %s}' $? $(id -u)"""
# Secrets must stay out of what Ansible prints with -vv and --diff too.
VERBOSE = {"ANSIBLE_VERBOSITY": "2", "ANSIBLE_DIFF_ALWAYS": "1"}


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    compose = {} if os.environ.get("HOPLAB_SWAP_COMPOSE") else CURRENT_COMPOSE
    with contextlib.closing(FirstDay(tmp_path_factory.mktemp("day"), compose | VERBOSE)) as made:
        made.open()
        made.printed = made.follow_tutorial()
        yield made


def play(day, arguments, status=0):
    """How many tasks changed something."""
    recap = day(f"ansible-playbook {arguments}", status).rpartition("PLAY RECAP")[2]
    return sum(map(int, re.findall(r"changed=(\d+)", recap)))


def as_json(day, command):
    return json.loads(day(f"hoplab {command} --json 2>/dev/null"))


def nodes(day):
    return {node["name"]: node for node in as_json(day, "nodes")}


def commit(day, change):
    day(f"(cd .. && {change} && git add -A && git -c user.name=t -c user.email=t@t commit -qm x)")


def grafana(day, name):
    return httpx.get(f"http://{day.host}:3000/d/hoplab-{name}", trust_env=False).status_code


def test_the_tutorial_ends_in_a_proven_chain_with_links_that_work(day):
    *_, last = day.printed.values()
    assert "Topology proven before and after 6 of 6 trials" in last and "ad hoc Wi-Fi" in last
    assert httpx.get(re.search(r"Grafana: (\S+)", last)[1], trust_env=False).status_code == 200
    found = nodes(day)
    assert set(found) == set(NODES) and not any(node["outdated"] for node in found.values())
    assert "Debian GNU/Linux 13" in found["laptop"]["versions"]["os"]
    assert {path.name for path in day.clone.glob("dist/*[!e]")} == {"hoplab-agent-x86_64"}


def test_secrets_stay_secret_and_the_agent_has_three_capabilities(day):
    printed = "".join(day.printed.values())
    tokens = list((day.clone / "ansible/secrets").glob("*.token"))
    assert tokens and "task path: " in printed and "+++ after" in printed
    for secret in tokens:
        assert secret.read_text().split(".")[1] not in printed
    assert "enrol.token" not in day.on("pi-1", "ls /var/lib/hoplab-agent")
    assert "CapEff:\t0000000000003400" in day.on("pi-1", f"cat /proc/$({PID})/status")


def test_a_second_play_changes_nothing(day):
    assert play(day, "site.yml") == 0


def test_the_join_line_gives_the_same_unit_as_ansible(day):
    day.unbox("new", fresh=True)
    [join] = (line for line in tutorial_commands("Add a node") if "node join" in line)
    line = day(f"{join} 2>/dev/null").strip()
    assert "enrol as raspberrypi-" in day.on("new", f"{line} --label model=pi4")
    [name] = set(nodes(day)) - set(NODES)
    assert day.on("new", UNIT).replace(name, "pi-1") == day.on("pi-1", UNIT)
    assert day.on("new", "cat /etc/modprobe.d/hoplab-country.conf").endswith("regdom=DE")
    assert {"filter", "ibss", "babeld"} <= set(nodes(day)[name]["abilities"])
    assert "another key is enrolled" in day.on("new", f"{line} --name pi-1 2>&1", check=False)
    eventually(lambda: nodes(day)[name]["state"] == "idle")


def test_a_nodes_program_and_settings_are_upgraded(day):
    before, key = day.on("pi-1", PID), nodes(day)["pi-1"]["public_key"]
    day("mkdir ../../newer && cp ../dist/hoplab-agent-x86_64 ../../newer && echo >>$_/*64")
    newer = {"hoplab_agent_dist": str(day.folder / "newer")}
    assert play(day, f"site.yml --limit pi-1 -e '{json.dumps(newer)}'")
    assert day.on("pi-1", PID) != before

    spy = {"type": "command", "role": "a", "run": ["sh", "-c", SPY]}
    experiment = {"name": "own", "nodes": {"a": {}, "d": {}}}
    experiment |= {"topology": {"chain": list("ad")}, "measure": [spy, rtt(5)], "capture": "a"}
    (day.folder / "own.yaml").write_text(json.dumps(experiment))
    assert "--allow commands" in day("hoplab run ../../own.yaml", status=2)

    newer |= {"hoplab_agent_allow": ["commands"], "hoplab_agent_labels": {"room": "Küche 5%"}}
    assert play(day, f"site.yml --limit pi-1 -e '{json.dumps(newer)}' --check") == 1
    assert play(day, f"site.yml --limit pi-1 -e '{json.dumps(newer)}'") == 1
    eventually(lambda: "commands" in nodes(day)["pi-1"]["abilities"])
    experiment["nodes"]["a"] = {"labels": {"room": "Küche 5%"}}
    (day.folder / "own.yaml").write_text(json.dumps(experiment))
    result = as_json(day, "run ../../own.yaml")
    [trial] = result["trials"]
    seen = {name: each["max"] for name, each in trial["measurements"][0]["metrics"].items()}
    assert seen == {"user": 65534, "refused": 1} and result["nodes"]["a"]["public_key"] == key
    assert [file["name"] for file in trial["files"]] == ["capture.pcap"]


def test_a_failed_build_fails_again_and_an_upgrade_leaves_nothing_stale(day):
    runs = as_json(day, "runs")
    commit(day, "echo 'RUN false' >>docker/controller.Dockerfile")
    for _ in range(2):
        play(day, "site.yml --limit controller", status=2)

    assert (grafana(day, "paper"), grafana(day, "other")) == (200, 404)
    commit(day, "sed -i '$d' docker/controller.Dockerfile && mv dashboards/{paper,other}.json")
    prometheus = day.stack("ps", "--quiet", "prometheus")
    assert play(day, "site.yml --limit controller")
    assert (grafana(day, "paper"), grafana(day, "other")) == (404, 200)
    assert day.stack("ps", "--quiet", "prometheus") != prometheus
    assert as_json(day, "runs") == runs


def test_a_release_bundle_has_its_agents_ready_and_packs_without_git(day):
    day("make -C .. dist ARCH=x86_64 && tar -xf ../dist/hoplab-*.tar.gz -C ../..")
    [bundle] = day.folder.glob("hoplab-*")
    assert run(bundle / "scripts/dist", "x86_64").stderr == ""
    assert not (bundle / "node-agent/target").exists()
    (bundle / "ansible/inventory.yml").write_text("the owner's own")
    assert day(f"{bundle}/scripts/pack | sha256sum") == day("../scripts/pack | sha256sum")


def test_removing_the_agents_keeps_their_keys(day):
    assert play(day, "remove.yml")
    assert day.on("pi-1", "ls /usr/local/bin") == ""
    assert "node.key" in day.on("pi-1", "ls /var/lib/hoplab-agent")
    eventually(lambda: [nodes(day)[name]["state"] for name in NODES] == ["offline"] * len(NODES))
