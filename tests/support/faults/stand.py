"""PostgreSQL, two controllers, Prometheus, and three real agents in namespaces."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import psutil

from tests.support.faults.tap import Tap
from tests.support.harness import BIN, PATH, Hoplab, entering, eventually, inside
from tests.support.room import Hosts
from tests.support.serving import Server

LEASE = 3
NAMES = ["n1", "n2", "n3"]
# One shell for all, since a campaign reads this thousands of times.
_READ_NETWORK = """set -e
nft list ruleset
printf 'address\\nroute\\nneigh show nud permanent\\n' | ip -4 -batch -
ip -brief link
grep -r '' /proc/sys/net/ipv4/conf /proc/sys/net/ipv4/tcp_no_metrics_save
"""


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Stand(Hosts):
    def __init__(self):
        super().__init__("--mount")
        # Short enough for the paths of Unix sockets.
        self.folder = Path(tempfile.mkdtemp())
        self.hoplab, self.tap = Hoplab(self.folder), Tap()
        self.keeper, self.agents, self._read, self._forgotten = None, {}, {}, {}
        try:
            self._build()
        except BaseException:
            self.close()
            raise

    def _build(self):
        self._start_database()
        self.servers = [self.serve(_free_port()) for _ in range(2)]
        self.prometheus_port = _free_port()
        self.start_prometheus()
        inside(self.host, "ip", "link", "add", "air", "up", "type", "bridge")
        self.nodes = {name: self._node(name) for name in NAMES}
        for name in NAMES:
            self.start_agent(name)
        self.await_idle()
        self.pristine = {name: self.network(name) for name in NAMES}

    def _start_database(self):
        """On a disk of its own, which can be filled."""
        (folder := self.folder / "db").mkdir()
        inside(self.host, "--mount", "mount", "-t", "tmpfs", "-osize=512m", "disk", folder)
        self.database_disk = Path(f"/proc/{self.host}/root{folder}")
        command = [part for part in entering(self.host) if part != "--net"] + ["--mount"]
        # Entering a user namespace makes its user root, whom PostgreSQL refuses.
        command += ["unshare", f"--map-user={os.geteuid()}"] if os.geteuid() else []
        command += [sys.executable, Path(__file__).with_name("database.py"), folder]
        with (self.folder / "keeper.log").open("a") as log:
            pipe = subprocess.PIPE
            self.keeper = self.start(command, stdin=pipe, stdout=pipe, stderr=log)
        self.database = self.keeper.stdout.readline().strip()
        assert self.database, (self.folder / "keeper.log").read_text()

    def serve(self, port):
        return Server(self.hoplab, self.database, f"--lease={LEASE}s", port=port)

    def replace(self, ended):
        """Starts these controllers again."""
        self.servers = [self.serve(each.port) if each in ended else each for each in self.servers]

    @property
    def leader(self):
        [(address,)] = self.servers[0].sql("SELECT address FROM leader")
        return next(server for server in self.servers if server.url == address)

    @property
    def standby(self):
        return self.servers[self.leader is self.servers[0]]

    def ask(self, method, path, first=0, **options):
        """The answer of whichever controller can give one."""

        def ask():
            for server in (self.servers[first], self.servers[1 - first]):
                with contextlib.suppress(httpx.TransportError):
                    answer = server.admin.request(method, f"/api/v1/{path}", **options)
                    if answer.status_code != 503:
                        return answer
            return None

        return eventually(ask)

    def get(self, path, **params):
        return self.ask("GET", path, params=params).raise_for_status().json()

    def await_idle(self):
        eventually(
            lambda: [
                (node["state"], node["condition"], node["reason"]) for node in self.get("nodes")
            ],
            lambda now: now == [("idle", None, None)] * len(NAMES),
        )

    def start_prometheus(self):
        job = {"job_name": "hoplab", "scrape_interval": "1s"}
        job["authorization"] = {"credentials": self.servers[0].token("metrics")}
        job["static_configs"] = [{"targets": [f"127.0.0.1:{self.servers[0].port}"]}]
        (self.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        command = ["prometheus", f"--web.listen-address=127.0.0.1:{self.prometheus_port}"]
        command += ["--scrape.discovery-reload-interval=100ms"]
        self.prometheus = self.start(command, cwd=self.folder, stderr=subprocess.DEVNULL)

    def _node(self, name):
        pid = self.namespace([*entering(self.host), "--mount", "unshare", "--mount"])
        # libfaketime would keep a lock here, which a killed process never gives back.
        inside(pid, "--mount", "mount", "-t", "tmpfs", "-oro", "none", "/dev/shm")
        link = f"link add {name} up master air type veth peer wlan0 netns {pid}"
        inside(self.host, "ip", *link.split())
        inside(pid, "ip", "link", "set", "wlan0", "up")
        (self.folder / name).mkdir()
        inside(pid, "--mount", "mount", "-t", "tmpfs", "-osize=2m", "disk", self.folder / name)
        self.set_clock(name, 0)
        for number, server in enumerate(self.servers):
            self.tap.listen(str(self.folder / f"{name}-{number}.sock"), name, server.port)
        return pid

    def disk(self, name):
        return Path(f"/proc/{self.nodes[name]}/root{self.folder}/{name}")

    def set_clock(self, name, seconds):
        (draft := self.folder / "clock").write_text(f"{seconds:+}\n")
        draft.replace(self.folder / f"{name}.clock")

    def start_agent(self, name):
        """The agents differ in which controller they try first."""
        order = (1, 0) if NAMES.index(name) % 2 else (0, 1)
        options = [f"--controller=unix:{self.folder}/{name}-{number}.sock" for number in order]
        options += [f"--name={name}", f"--state-dir={self.folder / name}", "--interface=wlan0"]
        options += [f"--token-file={self.servers[0].folder}/enrol.token", "--sysfs=/nonexistent"]
        # Namespaces share the real-time clock, so the agent's view of it is changed instead.
        [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
        clock = [f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={self.folder}/{name}.clock"]
        clock += ["FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
        # Under nohup it would otherwise ignore SIGHUP.
        command = [*entering(self.nodes[name]), "--mount", "env", "--default-signal", *clock]
        command += [BIN / "hoplab-agent", "run", *options]
        with (self.folder / f"{name}.log").open("a") as log:
            self.agents[name] = self.start(command, {"PATH": PATH}, stderr=log)

    def processes(self, name):
        """All that live in a node's namespace, but for its holder and its agent."""
        own, found = os.readlink(f"/proc/{self.nodes[name]}/ns/net"), []  # noqa: PTH115
        for pid in set(psutil.pids()) - {self.nodes[name], self.agents[name].pid}:
            with contextlib.suppress(OSError, psutil.NoSuchProcess):
                if os.readlink(f"/proc/{pid}/ns/net") == own:  # noqa: PTH115
                    found.append(psutil.Process(pid))
        return found

    def network(self, name):
        """A node's rules, addresses, routes, neighbours, links and sysctls, as lines."""
        read = inside(self.nodes[name], "sh", "-c", _READ_NETWORK, check=False)
        return (read.stdout + read.stderr).splitlines()

    def changes(self, name):
        """How a node's network differs from what it was at the start."""
        now, before = self.network(name), self.pristine[name]
        added = [f"+{line}" for line in now if line not in before]
        return added + [f"-{line}" for line in before if line not in now]

    def await_restored(self, name):
        eventually(lambda: self.changes(name) + self.processes(name), lambda left: not left)

    def logs(self):
        """By file name: what has been logged since `forget_logs`."""
        found = {}
        for path in [*self.folder.glob("*.log"), *self.database_disk.glob("logs/*.log")]:
            with path.open("rb") as file:
                file.seek(self._forgotten.get(path, 0))
                found[path.name] = file.read().decode(errors="replace")
                self._read[path] = file.tell()
        return found

    def forget_logs(self):
        """As far as they have been read."""
        self._forgotten = dict(self._read)

    def close(self):
        with contextlib.ExitStack() as rest:
            rest.callback(shutil.rmtree, self.folder, ignore_errors=True)
            rest.callback(super().close)
            if self.keeper:
                rest.callback(self.keeper.communicate, timeout=60)
            rest.callback(self.tap.close)
            for agent in self.agents.values():
                agent.terminate()
            self.hoplab.close()
