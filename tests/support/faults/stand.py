"""PostgreSQL, two controllers, Prometheus, and three real agents in namespaces."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil

from tests.support.faults.tap import Tap
from tests.support.harness import BIN, PATH, Hoplab, entering, eventually, inside
from tests.support.room import Hosts, state_of
from tests.support.serving import Server

LEASE = 4
NAMES = ["n1", "n2", "n3"]


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Stand(Hosts):
    def __init__(self, folder):
        super().__init__("--mount")
        self.folder, self.hoplab, self.tap = folder, Hoplab(folder), Tap()
        script, pipe = Path(__file__).with_name("database.py"), subprocess.PIPE
        self.keeper = self.start([sys.executable, script, folder / "db"], stdin=pipe, stdout=pipe)
        self.database = self.keeper.stdout.readline().strip()
        self.servers = [self.serve(_free_port()) for _ in range(2)]
        self.prometheus_port = _free_port()
        self.start_prometheus()
        inside(self.host, "ip", "link", "add", "air", "up", "type", "bridge")
        self.nodes, self.agents = {name: self._node(name) for name in NAMES}, {}
        for name in NAMES:
            self.start_agent(name)
        self.await_idle()
        self.pristine = {name: self.state(name) for name in NAMES}

    def serve(self, port):
        return Server(self.hoplab, self.database, f"--lease={LEASE}s", port=port)

    @property
    def leader(self):
        [(address,)] = self.servers[0].sql("SELECT address FROM leader")
        return next(server for server in self.servers if server.url == address)

    def get(self, path, **params):
        """From whichever controller answers."""

        def ask():
            for server in self.servers:
                with contextlib.suppress(httpx.HTTPError):
                    return [server.get(path, **params)]
            return None

        return eventually(ask)[0]

    def await_idle(self):
        eventually(
            lambda: [node["state"] for node in self.get("nodes")],
            lambda now: now == ["idle"] * len(NAMES),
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
        pid = self.namespace([*entering(self.host), "--mount", "unshare"])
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
        clock += ["FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_DISABLE_SHM=1"]
        command = [*entering(self.nodes[name]), "--mount", "env", *clock, BIN / "hoplab-agent"]
        with (self.folder / f"{name}.log").open("a") as log:
            self.agents[name] = self.start([*command, "run", *options], {"PATH": PATH}, stderr=log)

    def processes(self, name):
        """All that live in a node's namespace, but for its holder and its agent."""
        own, found = os.stat(f"/proc/{self.nodes[name]}/ns/net").st_ino, []  # noqa: PTH116
        for process in psutil.process_iter(["name"]):
            with contextlib.suppress(OSError):
                found += [process] * (Path(f"/proc/{process.pid}/ns/net").stat().st_ino == own)
        return [p for p in found if p.pid not in (self.nodes[name], self.agents[name].pid)]

    def state(self, name):
        links = inside(self.nodes[name], "ip", "-brief", "link").stdout
        return [*state_of(self.nodes[name]), links, [p.info["name"] for p in self.processes(name)]]

    def close(self):
        for agent in self.agents.values():
            agent.terminate()
        self.hoplab.close()
        self.tap.close()
        self.keeper.communicate(timeout=60)
        super().close()
