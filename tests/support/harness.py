"""Drives hoplab as a user does, and reaches into the namespaces that it made."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[2]
SUPPORT = Path(__file__).parent
BIN = Path(sys.executable).parent
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
CHAIN = {"name": "chain", "nodes": list("abcd"), "topology": {"chain": list("abcd")}}
PAIR = {"nodes": ["a", "d"], "topology": {"chain": ["a", "d"]}}
ODD_NAME = "<script>alert(1)</script> '; drop =1+1 Küche 📡 $x$ 50% \\bad{"


def rtt(count=20, interval="5ms", **more):
    return {"type": "rtt", "from": "a", "to": "d", "count": count, "interval": interval} | more


def flow(kind, **more):
    return {"type": kind, "from": "a", "to": "d"} | more


def only(run):
    [trial] = run["trials"]
    return trial


def eventually(read, holds=bool, seconds=60):
    """Returns the first value of `read` that `holds` accepts."""
    deadline = time.monotonic() + seconds
    while not holds(value := read()):
        assert time.monotonic() < deadline, f"after {seconds} s, the last value was {value!r}"
        time.sleep(0.05)
    return value


def despite_a_stall(attempt):
    """hoplab rightly refuses a trial in which a shared machine stalled. That earns one more try."""
    run = attempt()
    if "the host could not keep up" in (run["error"] or ""):
        warnings.warn(f"trying once more: {run['error']}", stacklevel=2)
        run = attempt()
    assert run["status"] == "succeeded", run["error"]
    return run


def entering(pid):
    own_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
    return ["nsenter", f"--target={pid}", *own_user, "--net"]


def inside(pid, *command, stdin="", check=True):
    """Runs a command in the network namespace of a process."""
    done = subprocess.run(
        [*entering(pid), *command], input=stdin, capture_output=True, text=True, env={"PATH": PATH}
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def decoded(capture, shown, *fields):
    """What tshark makes of the frames that its filter `shown` lets through."""
    command = ["tshark", "-r", capture, "-Y", shown, "-Tfields", *(f"-e{each}" for each in fields)]
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines()


class Hoplab:
    """The command, with a home of its own."""

    def __init__(self, folder, prefix=()):
        self.folder, self.home, self.prefix = folder, folder / "home", list(prefix)
        outer = {k: v for k, v in os.environ.items() if not k.startswith("HOPLAB_")}
        self.env = outer | {"HOPLAB_HOME": str(self.home), "HOPLAB_LINGER": "0"}
        self._started = []

    def start(self, *arguments, stderr=subprocess.PIPE):
        command = [*self.prefix, BIN / "hoplab", *arguments]
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdout=pipe, stderr=stderr, text=True, env=self.env)
        self._started.append(process)
        return process

    def __call__(self, *arguments, status=0):
        return self.finish(self.start(*arguments), status)

    def finish(self, process, status=0):
        stdout, stderr = process.communicate(timeout=200)
        assert status in (None, process.returncode), stdout[:3000] + stderr
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def write(self, experiment):
        path = self.folder / f"experiment-{len(self._started)}.yaml"
        path.write_text(json.dumps(CHAIN | experiment))
        return path

    def run(self, status=0, **experiment):
        return self.json("run", self.write(experiment), status=status)

    def start_run(self, **experiment):
        return self.start("run", self.write(experiment), "--json")

    def result_of(self, process, status=0):
        return json.loads(self.finish(process, status).stdout)

    def lab_process(self):
        arguments = ["hoplab.lab", str(self.home / "lab")]
        everyone = psutil.process_iter(["cmdline"])
        return next((p for p in everyone if (p.info["cmdline"] or [])[-2:] == arguments), None)

    def agent(self, name):
        def find():
            lab = self.lab_process()
            for child in lab.children() if lab else []:
                try:
                    if child.name() == "hoplab-agent" and f"--name={name}" in child.cmdline():
                        return child
                except psutil.NoSuchProcess:
                    pass
            return None

        return eventually(find)

    def measuring_on(self, name):
        """Waits until a node has opened the port of the first trial's first measurement."""
        pid = self.agent(name).pid
        wait_for_measurement(pid)
        return pid

    def close(self):
        for process in reversed(self._started):
            if process.poll() is None:
                process.send_signal(signal.SIGINT)
                process.communicate(timeout=60)


def wait_for_measurement(pid):
    def listening():
        kinds = ("udp", "tcp", "udp6")
        tables = "".join(Path(f"/proc/{pid}/net/{kind}").read_text() for kind in kinds)
        return re.search(f":{20002:04X} 0+:0000 ", tables)

    eventually(listening)


class Lab:
    """`hoplab lab`, kept up."""

    def __init__(self, hoplab):
        self.process = hoplab.start("lab")
        printed = read_until(self.process, "Ctrl-C")
        fields = dict(re.findall(r"^(\w[\w ]*?)  +(\S+)$", printed, re.MULTILINE))
        self.url, self.prometheus = fields["Controller"], fields["Prometheus"]
        self.folder, self.printed = Path(fields["Token file"]).parent, printed
        self.api = self.client("user")

    def client(self, kind):
        token = (self.folder / f"{kind}.token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60)

    def get(self, path, **params):
        return self.api.get(f"/api/v1/{path}", params=params).raise_for_status().json()

    def database_url(self, reader=False):
        role, file = (
            ("hoplab_reader", "reader.password") if reader else ("hoplab", "postgres/password")
        )
        password, port = ((self.folder / name).read_text() for name in (file, "postgres.port"))
        return f"postgresql://{role}:{password}@127.0.0.1:{port}/postgres"

    def query(self, expression):
        url = f"{self.prometheus}/api/v1/query"
        answer = httpx.get(url, params={"query": expression}, trust_env=False).raise_for_status()
        return answer.json()["data"]["result"]


def read_until(process, marker):
    printed = ""
    while marker not in printed:
        line = process.stdout.readline()
        assert line, printed + (process.stderr.read() if process.stderr else "")
        printed += line
    return printed


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


def family(command):
    """The lab's processes. Namespaces have no other holder."""
    command.measuring_on("v4")
    lab = command.lab_process()
    processes = [lab, *lab.children(recursive=True)]
    assert {"postgres", "prometheus", "hoplab-agent"} <= {p.name() for p in alive(processes)}
    return processes
