"""The roles: the controller's on this machine, and the agent's over SSH on systemd containers."""

import json
import os
import re
import secrets
import shutil

import pytest

from tests.fleet import DIST, ROOT
from tests.fleet.docker import IMAGES, Stack, build, compose_command, docker, run, stack_settings
from tests.support.harness import BIN, eventually, rtt

pytestmark = pytest.mark.timeout(900)
NODES = ("pi-1", "pi-2")
PAIR = {
    "nodes": {"a": {}, "d": {"labels": {"room": "Küche 5%"}}},
    "topology": {"chain": list("ad")},
}
SPY = """cat /var/lib/hoplab-agent/node.key; printf '{"refused": %s, "user": %s}' $? $(id -u)"""


class Site:
    def __init__(self, folder):
        self.folder, self.project = folder, f"hoplab-test-{secrets.token_hex(3)}"
        self.containers = {}
        self.stack = Stack(self.project, os.environ, folder / "stack")
        controller = {
            "ansible_connection": "local",
            "ansible_become": False,
            "ansible_python_interpreter": str(BIN / "python"),
            "hoplab_controller_folder": str(folder / "stack"),
            "hoplab_controller_compose": compose_command(),
            "hoplab_controller_services": ["controller"],
            "hoplab_controller_secrets": str(folder / "secrets"),
            "hoplab_controller_settings": stack_settings() | {"COMPOSE_PROJECT_NAME": self.project},
        }
        self.inventory = {"controller": {"hosts": {"server": controller}}, "nodes": {"hosts": {}}}

    def play(self, book, *options):
        """Returns what it printed, and how many tasks changed something."""
        (self.folder / "inventory.json").write_text(json.dumps(self.inventory))
        command = [BIN / "ansible-playbook", "-i", self.folder / "inventory.json", "-vv", "--diff"]
        env = os.environ | {"ANSIBLE_HOME": str(self.folder / "ansible"), "LC_ALL": "C.UTF-8"}
        done = run(*command, book, *options, cwd=ROOT / "ansible", env=env, input="")
        recap = done.stdout.rpartition("PLAY RECAP")[2]
        return done.stdout + done.stderr, sum(map(int, re.findall(r"changed=(\d+)", recap)))

    def unbox_nodes(self):
        image, key = build("node", f"--file={IMAGES / 'node.Dockerfile'}"), self.folder / "key"
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        for name in NODES:
            options = ["--detach", "--tmpfs=/run", "--cgroupns=private", "--device=/dev/net/tun"]
            options += ["--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN"]
            made = self.containers[name] = docker(
                "run", *options, f"--network={self.project}_air", image
            )
            self.on(
                name, "install -D /dev/stdin /root/.ssh/authorized_keys", key.with_suffix(".pub")
            )
            [network] = json.loads(docker("inspect", made))[0]["NetworkSettings"][
                "Networks"
            ].values()
            self.inventory["nodes"]["hosts"][name] = {"ansible_host": network["IPAddress"]}
            eventually(
                lambda name=name: self.on(name, "systemctl is-active ssh", check=False),
                lambda now: now == "active",
            )
        self.inventory["nodes"]["hosts"]["pi-2"]["hoplab_agent_labels"] = PAIR["nodes"]["d"][
            "labels"
        ]
        self.inventory["nodes"]["vars"] = {
            "ansible_user": "root",
            "ansible_become": False,
            "ansible_ssh_private_key_file": str(key),
            "ansible_ssh_common_args": "-oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null",
            "hoplab_agent_controller": "https://controller:8470",
            "hoplab_agent_token_file": str(self.folder / "secrets/enrol.token"),
            "hoplab_agent_interface": "eth0",
            # The containers share this machine's kernel, so its radios are left alone.
            "hoplab_agent_bluetooth": False,
            "hoplab_agent_meter": "none",
        }

    def on(self, name, command, file=None, check=True):
        given = file.read_text() if file else ""
        return docker(
            "exec", "-i", self.containers[name], *command.split(), input=given, check=check
        )

    def close(self):
        if self.containers:
            docker("rm", "--force", *self.containers.values())
        if (self.folder / "stack/.env").exists():
            self.stack("down", "--volumes", "--timeout=5")


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path)
    yield made
    made.close()


def test_a_lab_is_deployed_enrolled_upgraded_and_removed(site, fresh):
    printed, _ = site.play("site.yml")
    site.unbox_nodes()
    more, changed = site.play("site.yml", "--limit=nodes")
    assert changed
    for secret in (site.folder / "secrets").glob("*.token"):
        assert secret.read_text().split(".")[1] not in printed + more
    assert "enrol.token" not in site.on("pi-1", "ls /var/lib/hoplab-agent")
    assert site.play("site.yml")[1] == 0

    fresh.env["HOPLAB_CONTROLLER"] = f"https://{site.stack('port', 'controller', '8470')}"
    fresh.env["HOPLAB_TOKEN"] = (site.folder / "secrets/user.token").read_text()
    experiment = PAIR | {"protocol": "scp", "measure": [rtt(5)]}
    before = fresh.run(**experiment)
    assert (before["nodes"]["d"]["name"], before["trials"][0]["topology"]["enforcement"]) == (
        "pi-2",
        "mac-filter",
    )
    agent = site.on("pi-1", "systemctl show --value --property=MainPID hoplab-agent")
    assert "CapEff:\t0000000000003000" in site.on("pi-1", f"cat /proc/{agent}/status")

    newer = site.folder / "newer"
    newer.mkdir()
    with shutil.copy(DIST / "hoplab-agent-x86_64", newer / "hoplab-agent-x86_64").open(
        "ab"
    ) as file:
        file.write(b"another build")
    site.play("site.yml", "--limit=pi-1", f"--extra-vars=hoplab_agent_dist={newer}")
    assert site.on("pi-1", "systemctl show --value --property=MainPID hoplab-agent") != agent
    assert fresh.run(**experiment)["nodes"] == before["nodes"]

    spy = {"type": "command", "role": "a", "run": ["sh", "-c", SPY]}
    own = PAIR | {"measure": [spy, rtt(5)], "capture": "a"}
    assert "--allow commands" in fresh("run", fresh.write(own), status=2).stderr
    site.play("site.yml", "--limit=pi-1", '--extra-vars={"hoplab_agent_allow": ["commands"]}')
    eventually(lambda: any("commands" in node["abilities"] for node in fresh.json("nodes")))
    [trial] = fresh.run(**own)["trials"]
    seen = {name: each["max"] for name, each in trial["measurements"][0]["metrics"].items()}
    assert seen == {"user": 65534, "refused": 1}
    assert [file["name"] for file in trial["files"]] == ["capture.pcap"]

    assert site.play("remove.yml")[1]
    assert site.on("pi-1", "ls /usr/local/bin") == ""
    assert "node.key" in site.on("pi-1", "ls /var/lib/hoplab-agent")
    eventually(
        lambda: {node["state"] for node in fresh.json("nodes")}, lambda now: now == {"offline"}
    )
