"""`hoplab serve` and agents started by hand, on hosts that are namespaces made here."""

import os
import subprocess

from tests.support.harness import BIN, PATH, Hoplab, entering, eventually, inside, read_until

URL = "https://10.77.0.1:8470"


class Hosts:
    """Namespaces, and the processes in them. The others are made within `host`."""

    def __init__(self, *options):
        self._processes = []
        own_user = ["--user", "--map-root-user"] if os.geteuid() else []
        self.host = self.namespace(["unshare", *own_user, *options])

    def start(self, command, env=None, **options):
        env = {"PATH": PATH} | (env or {})
        self._processes.append(subprocess.Popen(command, text=True, env=env, **options))
        return self._processes[-1]

    def namespace(self, unshare):
        pipe = subprocess.PIPE
        holder = self.start([*unshare, "--net", "cat"], stdin=pipe, stdout=pipe)
        print(file=holder.stdin, flush=True)
        assert holder.stdout.readline()
        inside(holder.pid, "ip", "link", "set", "lo", "up")
        return holder.pid

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


class Site(Hosts):
    """A controller on a host of its own, with a bridge for cables to it."""

    def __init__(self, folder, lease):
        super().__init__()
        self.folder, self.lease = folder, lease
        inside(self.host, "ip", "link", "add", "lan", "up", "type", "bridge")
        inside(self.host, "ip", "address", "add", "10.77.0.1/24", "dev", "lan")
        # Entering a user namespace makes its user root, whom PostgreSQL refuses.
        as_self = ["unshare", f"--map-user={os.geteuid()}"] if os.geteuid() else []
        self.hoplab = Hoplab(folder, [*entering(self.host), *as_self])
        self.builds = folder / "builds"
        self.hoplab.env["HOPLAB_AGENTS"] = str(self.builds)
        self.server = self.serve()
        self.token_file = self.hoplab.home / "server/enrol.token"
        token = (self.hoplab.home / "server/user.token").read_text()
        self.hoplab.env |= {"HOPLAB_CONTROLLER": URL, "HOPLAB_TOKEN": token}

    def serve(self):
        server = self.hoplab.start("serve", "--listen=10.77.0.1:8470", f"--lease={self.lease}s")
        assert URL in read_until(server, "HOPLAB_TOKEN")
        return server

    def await_nodes(self, *names, seconds=60):
        def idle():
            return {node["name"] for node in self.hoplab.json("nodes") if node["state"] == "idle"}

        eventually(lambda: idle(), lambda now: now >= set(names), seconds=seconds)

    def sql(self, query):
        folder = self.hoplab.home / "server"
        port, password = ((folder / n).read_text() for n in ("postgres.port", "postgres/password"))
        url = f"postgresql://hoplab:{password}@127.0.0.1:{port}/postgres"
        return inside(self.host, "psql", "--no-align", "--tuples-only", "-c", query, url).stdout

    def close(self):
        self.hoplab.close()
        super().close()


class Room(Site):
    """Nodes have a cable to the controller, and a radio each in one house network."""

    def __init__(self, folder, names, lease=30):
        super().__init__(folder, lease)
        inside(self.host, "ip", "link", "add", "air", "up", "type", "bridge")
        self.nodes = {name: self._node(number) for number, name in enumerate(names, 2)}
        self.agents = {}

    def _node(self, number):
        pid = self.namespace([*entering(self.host), "unshare"])
        for bridge, name, network in (("lan", "eth0", "10.77.0"), ("air", "wlan0", "10.78.0")):
            link = f"link add {bridge}{number} up master {bridge} type veth peer {name} netns {pid}"
            inside(self.host, "ip", *link.split())
            inside(pid, "ip", "link", "set", name, "up")
            inside(pid, "ip", "address", "add", f"{network}.{number}/24", "dev", name)
        return pid

    def agent(self, name, *more, state=None, under=(), program=(BIN / "hoplab-agent",), env=None):
        options = [f"--controller={URL}", f"--name={name}", f"--label=model={name}4"]
        options += [f"--state-dir={self.folder / (state or name)}"]
        # This machine's own sensors would make each test depend on it.
        env = {"HOPLAB_INTERFACE": "wlan0", "HOPLAB_SYSFS": "/nonexistent"} | (env or {})
        command = [*entering(self.nodes.get(name, self.host)), *under, *program, "run"]
        return self.start([*command, *options, *more], env, stderr=subprocess.PIPE)

    def enrol(self, name, *more, **options):
        if earlier := self.agents.get(name):
            earlier.terminate()
            earlier.wait()
        self.agents[name] = self.agent(name, "--token-file", self.token_file, *more, **options)
        while "connected to" not in (line := self.agents[name].stderr.readline()):
            assert line

    def state(self, name):
        return state_of(self.nodes[name])


def state_of(pid):
    """A node's rules, addresses, routes, neighbours and sysctls."""
    commands = [
        ["nft", "list", "ruleset"],
        ["ip", "-4", "address"],
        ["ip", "-4", "route"],
        ["ip", "-4", "neigh", "show", "nud", "permanent"],
        ["grep", "-r", "", "/proc/sys/net/ipv4/conf", "/proc/sys/net/ipv4/tcp_no_metrics_save"],
    ]
    return [inside(pid, *command, check=command[0] != "grep").stdout for command in commands]
