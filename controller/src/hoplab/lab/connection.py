"""How a command uses the one-machine lab.

All commands with the same HOPLAB_HOME share one lab process. Each holds a socket to it, says what
it needs, and learns the addresses. The lab ends when the last socket has closed, which the kernel
sees to even if the command is killed, no run is claimed any more (see `claims`), and it has waited
for a next command (see `lingering`).
"""

import contextlib
import json
import selectors
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, Self
from uuid import UUID

from hoplab.errors import HoplabError
from hoplab.lab import lingering, programs
from hoplab.lab.claims import Claim
from hoplab.lab.folder import Folder
from hoplab.util.files import home

if TYPE_CHECKING:
    from hoplab.client import Client
    from hoplab.experiment.experiment import Experiment

CONTROL_SOCKET = "control.sock"
_ATTEMPTS = 10
_QUIET_SECONDS, _ANSWER_SECONDS = 30, 600
"""A command says that it waits for the lab, and later gives up."""
_END_SECONDS = 60
_Reached = tuple[socket.socket, subprocess.Popen[bytes] | None]
_early: list[_Reached] = []


@dataclass(frozen=True)
class Needs:
    nodes: int = 0
    prometheus: bool = False
    scraping: bool = False
    """For a lab that is kept up. Waits for Prometheus' first scrape, and starts Grafana."""
    linger: int = 0
    """For how many seconds the lab stays after this user has left."""

    @classmethod
    def of(cls, asked: Mapping[str, Any]) -> Self:
        """A command of another release may ask for more."""
        return cls(**{each.name: asked[each.name] for each in fields(cls) if each.name in asked})


@dataclass(frozen=True)
class Addresses:
    controller: str
    token: str
    prometheus: str | None
    grafana: str | None = None
    """Its URL, or why there is none."""


class LocalLab:
    def __init__(self, folder: Folder, needs: Needs) -> None:
        self.folder, self._needs = folder, needs
        self._socket, self._process, self.addresses = _join(folder, needs)

    def client(self) -> "Client":
        """It starts the lab again if that ends."""
        from hoplab.client import Client

        return Client(self.addresses.controller, self.addresses.token, revive=self._revive)

    def wait_for_end(self) -> None:
        """Starts the lab again whenever it ends, and returns if that fails."""
        with contextlib.suppress(HoplabError):
            while True:
                with contextlib.suppress(ConnectionError):
                    self._socket.recv(1)
                print("hoplab: the lab has stopped; starting it again", file=sys.stderr, flush=True)
                self._revive()

    def leave(self, *, wait: bool) -> None:
        with self._socket:
            if wait:
                _leave(self._socket)

    def _revive(self) -> tuple[str, str]:
        if _has_hung_up(self._socket):
            if self._process:
                self._process.poll()
            joined = _join(self.folder, self._needs)
            self._socket.close()
            self._socket, self._process, self.addresses = joined
        return self.addresses.controller, self.addresses.token


def claim(run: UUID | None) -> Claim:
    return Claim(home() / "lab", run)


def is_running() -> bool:
    """The lab listens only once it has taken charge, which a head start does not make it do."""
    with contextlib.suppress(HoplabError, OSError):
        if (home() / "lab").exists() and (other := Folder(home() / "lab").connect(CONTROL_SOCKET)):
            other.close()
            return True
    return False


def check_fit(experiment: "Experiment") -> None:
    """Says early what this machine lacks for it."""
    from hoplab.lab import capacity

    capacity.check(len(experiment.nodes))
    on_demand = (point.daemon and point.daemon.kind.on_demand for point in experiment.points)
    if any(point.protocol.settings for point in experiment.points) or any(on_demand):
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
    """If the lab ends with this user, leaving waits until all its servers have ended."""
    if sys.platform != "linux":
        raise HoplabError("the one-machine lab needs Linux. Set HOPLAB_CONTROLLER to use another.")
    lab, wait = LocalLab(Folder(home() / "lab"), needs), True
    try:
        # Runs from the console belong to the command that keeps the lab up.
        with claim(None) if needs.scraping else contextlib.nullcontext():
            yield lab
    except KeyboardInterrupt:
        # The user is in a hurry. The lab still ends by itself.
        wait = False
        raise
    finally:
        lab.leave(wait=wait)


def _join(
    folder: Folder, needs: Needs
) -> tuple[socket.socket, subprocess.Popen[bytes] | None, Addresses]:
    # A lab that is just ending, lost the race to start or is killed hangs up without an answer.
    for _ in range(_ATTEMPTS):
        connection, process = _early.pop() if _early else _reach(folder)
        with contextlib.ExitStack() as unless_joined:
            unless_joined.enter_context(connection)
            if not (answer := _ask(connection, needs, folder)):
                if process and process.wait() > 0:
                    raise HoplabError(f"the lab crashed: {programs.last_words(folder.log('lab'))}")
                continue
            if "error" in answer:
                _leave(connection)
                raise HoplabError(answer["error"])
            unless_joined.pop_all()
            return connection, process, Addresses(**answer)
    raise HoplabError(f"the lab does not answer: {programs.last_words(folder.log('lab'))}")


def _leave(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
        _has_spoken(connection, _END_SECONDS)


def _has_spoken(connection: socket.socket, seconds: float) -> bool:
    """Or has hung up."""
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(seconds))


def _has_hung_up(connection: socket.socket) -> bool:
    # After its one answer, the lab says nothing more.
    return _has_spoken(connection, 0)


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


def _ask(connection: socket.socket, needs: Needs, folder: Folder) -> dict[str, str]:
    with contextlib.suppress(ConnectionError), connection.makefile("rb") as answers:
        request = asdict(needs) | {"inheritance": lingering.inheritance()}
        connection.sendall(json.dumps(request).encode() + b"\n")
        if not _has_spoken(connection, _QUIET_SECONDS):
            print("hoplab: waiting for the one-machine lab", file=sys.stderr, flush=True)
            if not _has_spoken(connection, _ANSWER_SECONDS):
                raise HoplabError(f"the lab does not answer. Its log is {folder.log('lab')}.")
        return dict(json.loads(answers.readline() or "{}"))
    return {}
