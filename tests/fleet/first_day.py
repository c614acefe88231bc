"""A lab on its first day: a fresh clone on this machine, and containers as nodes."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import time

from tests.fleet import DIST, ROOT
from tests.fleet.docker import IMAGES, Stack, build, docker, run, stack_settings
from tests.support.harness import eventually

TUTORIAL = ROOT / "docs/tutorials/real-fleet.md"
# By their addresses in the example inventory.
NODES = {f"pi-{n}": f"192.168.1.2{n}" for n in range(1, 5)} | {"laptop": "192.168.1.30"}
CONTROLLER = "192.168.1.10:8470"
_END = "-- ended with "


def tutorial_commands(heading):
    section = TUTORIAL.read_text().partition(f"\n## {heading}\n")[2]
    block = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    return [re.sub(r"\s+# .*", "", line) for line in block.splitlines() if line]


def _free_port(address):
    with socket.create_server((address, 0)) as probe:
        return probe.getsockname()[1]


class FirstDay:
    """With `cold`, nothing is cached or built yet, and no node has the agent's packages."""

    def __init__(self, folder, compose, cold=False):
        self.folder, self.clone, self.cold = folder, folder / "hoplab", cold
        self.project, self.containers = f"hoplab-test-{secrets.token_hex(3)}", {}
        self._shell = self.stack = None
        self._compose = compose
        self.steps = []
        """When each command began, and each play of Ansible."""

    def open(self):
        run("git", "clone", "--quiet", ROOT, self.clone)
        if not self.cold:
            (self.clone / "dist").mkdir()
            for file in DIST.glob("hoplab-agent-x86_64*"):
                shutil.copy(file, self.clone / "dist")
        for name in ("lan", "wifi"):
            docker("network", "create", f"{self.project}-{name}")
        [lan] = json.loads(docker("network", "inspect", f"{self.project}-lan"))
        self.host = lan["IPAM"]["Config"][0]["Gateway"]
        self.addresses = {CONTROLLER: f"{self.host}:{_free_port(self.host)}"}
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        for name, address in NODES.items():
            self.addresses[address] = self.unbox(name, self.cold or name == "laptop")
        self._open_shell()

    def unbox(self, name, fresh, host_name="raspberrypi"):
        target = "fresh" if fresh else "prepared"
        image = build(
            f"node-{target}", f"--file={IMAGES / 'node.Dockerfile'}", f"--target={target}"
        )
        options = ["--detach", "--tmpfs=/run", "--cgroupns=private", "--device=/dev/net/tun"]
        options += ["--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN", f"--hostname={host_name}"]
        options += [f"--network={self.project}-lan", f"--volume={self.folder / 'air'}:/air"]
        made = self.containers[name] = docker("run", *options, image)
        docker("network", "connect", f"{self.project}-wifi", made)
        [described] = json.loads(docker("inspect", made))
        renaming = "ip link set eth1 down && ip link set eth1 name wlan0 && ip link set wlan0 up"
        run("nsenter", f"--target={described['State']['Pid']}", "--net", "sh", "-c", renaming)
        key = (self.folder / "key.pub").read_text()
        self.on(name, "install -D /dev/stdin /root/.ssh/authorized_keys", input=key)
        eventually(lambda: self.on(name, "systemctl is-active ssh", check=False) == "active")
        return described["NetworkSettings"]["Networks"][f"{self.project}-lan"]["IPAddress"]

    def _open_shell(self):
        """What differs from a user's machine is in the environment: images, ports and SSH keys."""
        outer = {k: v for k, v in os.environ.items() if not k.startswith(("HOPLAB_", "MAKE"))}
        self.env = outer | stack_settings() | self._compose
        self.env |= {
            "COMPOSE_PROJECT_NAME": self.project,
            "HOPLAB_LISTEN": self.addresses[CONTROLLER],
            "HOPLAB_GRAFANA_LISTEN": f"{self.host}:3000",
            "HOPLAB_HOME": str(self.folder / "home"),
            "ANSIBLE_HOME": str(self.folder / "ansible"),
            "ANSIBLE_PRIVATE_KEY_FILE": str(self.folder / "key"),
            "ANSIBLE_SSH_EXTRA_ARGS": f"-o UserKnownHostsFile={self.folder / 'known_hosts'}",
            "LC_ALL": "C.UTF-8",
        }
        if self.cold:
            self.env |= {"PIP_NO_CACHE_DIR": "1", "CARGO_HOME": str(self.folder / "cargo")}
        # The shell has an /opt of its own. Docker sees where the link leads.
        (stack := self.folder / "stack").mkdir()
        (opt := self.folder / "opt").mkdir()
        (opt / "hoplab").symlink_to(stack)
        self.stack = Stack(self.project, self.env, stack)
        self._shell = subprocess.Popen(
            ["unshare", "--mount", "bash"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=self.env,
            cwd=self.clone,
        )
        self(f"mount --bind {opt} /opt")

    def with_addresses(self, text):
        for written, real in self.addresses.items():
            text = text.replace(written, real)
        return text

    def __call__(self, command, status=0):
        """Types a command into the user's shell, and returns what it printed."""
        typed = (
            f"{{ {self.with_addresses(command)}\n}} </dev/null 2>&1; printf '\n%s%d\n' '{_END}' $?"
        )
        print(typed, file=self._shell.stdin, flush=True)
        printed = ""
        while not (line := self._shell.stdout.readline()).startswith(_END):
            assert line, printed
            printed += line
            if line.startswith("PLAY ["):
                self.steps.append((time.monotonic(), f"  {line.partition(']')[0][6:]}"))
        assert int(line.removeprefix(_END)) == status, f"{command}\n{printed[-6000:]}"
        return printed

    def follow_tutorial(self):
        """Returns what each command printed."""
        printed = {}
        for command in tutorial_commands("With Ansible") + tutorial_commands("Check it, and run"):
            self.steps.append((time.monotonic(), command))
            printed[command] = self(command)
            if command.startswith("cp inventory"):
                inventory = self.clone / "ansible/inventory.yml"
                inventory.write_text(self.with_addresses(inventory.read_text()))
        self.steps.append((time.monotonic(), ""))
        self("cd ansible")
        return printed

    def on(self, name, command, **options):
        return docker(
            "exec", "-i", self.containers[name], "sh", "-c", command, **{"input": ""} | options
        )

    def close(self):
        if self._shell:
            self._shell.kill()
            self._shell.wait()
        if self.containers:
            docker("rm", "--force", *self.containers.values())
        if self.stack and (self.folder / "stack/.env").exists():
            self.stack("down", "--volumes", "--timeout=5", "--rmi=local")
        for name in ("lan", "wifi"):
            docker("network", "rm", f"{self.project}-{name}", check=False)
