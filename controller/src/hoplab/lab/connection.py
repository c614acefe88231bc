"""How a command uses the one-machine lab.

All commands with the same HOPLAB_HOME share one lab process. Each holds a socket to it, says what
it needs, and learns the addresses. The lab ends when the last socket closes, which the kernel
sees to even if the command is killed.
"""

import contextlib
import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from hoplab.errors import HoplabError
from hoplab.lab import programs
from hoplab.lab.folder import Folder
from hoplab.util.files import home

if TYPE_CHECKING:
    from hoplab.experiment.experiment import Experiment

CONTROL_SOCKET = "control.sock"
_ATTEMPTS = 10
_Reached = tuple[socket.socket, subprocess.Popen[bytes] | None]
_early: list[_Reached] = []


@dataclass(frozen=True)
class Needs:
    nodes: int = 0
    prometheus: bool = False
    scraping: bool = False
    """For a lab that is kept up. Waits for Prometheus' first scrape, and starts Grafana."""
    run: str | None = None
    """This run is failed if the command goes away before it has ended."""


@dataclass(frozen=True)
class Addresses:
    controller: str
    token: str
    prometheus: str | None
    grafana: str | None = None
    """Its URL, or why there is none."""


@dataclass(frozen=True)
class LocalLab:
    addresses: Addresses
    folder: Folder
    _socket: socket.socket

    def wait_for_end(self) -> None:
        with contextlib.suppress(ConnectionError):
            self._socket.recv(1)


def check_fit(experiment: "Experiment") -> None:
    """Says early what this machine lacks for it."""
    if any(point.protocol.settings for point in experiment.points):
        from hoplab.lab.bridge import check_tun

        check_tun()
    daemons = (point.daemon.kind.executable for point in experiment.points if point.daemon)
    for executable in filter(None, set(daemons)):
        programs.find(executable)
    steps = (step for point in experiment.points for step in point.measure)
    if any(step.type == "udp" and getattr(step, "tool", None) == "iperf3" for step in steps):
        programs.check_iperf3_for_udp()


@contextlib.contextmanager
def head_start() -> Iterator[None]:
    """Lets the lab's process load while the command does. It starts nothing until it is asked."""
    with contextlib.suppress(HoplabError, OSError):
        if sys.platform == "linux" and (home() / "lab").exists():
            _early.append(_reach(Folder(home() / "lab")))
    try:
        yield
    finally:
        while _early:
            connection, process = _early.pop()
            connection.close()
            if process:
                process.kill()
                process.wait()


@contextlib.contextmanager
def local_lab(needs: Needs) -> Iterator[LocalLab]:
    """If this is the lab's last user, leaving waits until all its servers have ended."""
    if sys.platform != "linux":
        raise HoplabError("the one-machine lab needs Linux. Set HOPLAB_CONTROLLER to use another.")
    folder = Folder(home() / "lab")
    # A lab that is just ending, or that lost the race to start, hangs up without an answer.
    for _ in range(_ATTEMPTS):
        connection, process = _early.pop() if _early else _reach(folder)
        with connection:
            if not (answer := _ask(connection, needs)):
                if process and process.wait():
                    raise HoplabError(f"the lab crashed: {programs.last_words(folder.log('lab'))}")
                continue
            try:
                if "error" in answer:
                    raise HoplabError(answer["error"])
                yield LocalLab(Addresses(**answer), folder, connection)
            except KeyboardInterrupt:
                # The user is in a hurry. The lab still ends by itself.
                connection.close()
                raise
            finally:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_WR)
                    connection.recv(1)
            return
    raise HoplabError(f"the lab does not answer: {programs.last_words(folder.log('lab'))}")


def _reach(folder: Folder) -> _Reached:
    if connection := folder.connect(CONTROL_SOCKET):
        return connection, None
    ours, theirs = socket.socketpair()
    with theirs, programs.fresh_log(folder.log("lab")).open("ab") as log:
        # -P keeps modules in the current folder from standing in for ours.
        command = [sys.executable, "-P", "-m", "hoplab.lab", str(folder.path)]
        return ours, subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=log, stderr=log, start_new_session=True
        )


def _ask(connection: socket.socket, needs: Needs) -> dict[str, str]:
    with contextlib.suppress(ConnectionError), connection.makefile("rb") as answers:
        connection.sendall(json.dumps(asdict(needs)).encode() + b"\n")
        return dict(json.loads(answers.readline() or "{}"))
    return {}
