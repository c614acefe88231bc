"""A standing network, or a trial that is held."""

import contextlib
import subprocess
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hoplab.model.results.trial import TrialResult
from hoplab.standing import Session, StandingNetwork, loss_keys


class Network:
    def __init__(self, standing: StandingNetwork) -> None:
        self._standing, self.run_id = standing, standing.run

    def __repr__(self) -> str:
        return f"Network({self.run_id})"

    @property
    def problem(self) -> str | None:
        """Why its trial has failed, if it has."""
        return self._standing.wait().problem

    def exec(
        self, role: str, *program: str, input: str = "", timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs a program to its end. After `timeout` seconds it is ended, with TimeoutError."""
        with self.start(role, *program) as session, ThreadPoolExecutor(2) as threads:
            threads.submit(session.write, input.encode(), ends=True)
            reading = threads.submit(list, session.output())
            try:
                pieces = reading.result(timeout)
            finally:
                session.close()
        stdout, stderr = (b"".join(p[n] for p in pieces).decode(errors="replace") for n in (0, 1))
        return subprocess.CompletedProcess(program, session.status or 0, stdout, stderr)

    def start(self, role: str, *program: str) -> Session:
        """Starts a program, such as a server. Leaving the session's `with` ends it."""
        self._standing.wait()
        return self._standing.open(role, program)

    @contextlib.contextmanager
    def capture(self, role: str, file: str | Path, *, snap: int = 65535) -> Iterator[None]:
        """Writes the role's frames to a pcap file while the `with` lasts."""
        with Path(file).open("wb") as out, ThreadPoolExecutor(1) as threads:
            has_begun = threading.Event()

            def copy(pieces: Iterator[Sequence[bytes]]) -> None:
                try:
                    for piece, _ in pieces:
                        out.write(piece)
                        has_begun.set()
                finally:
                    has_begun.set()

            with self._standing.open(role, snap=snap) as session:
                copying = threads.submit(copy, session.output())
                has_begun.wait()
                yield
            copying.result()

    def cut(self, role: str, other: str) -> list[str]:
        """Returns the changes that are then in force, as the next two do."""
        return self._standing.change_links(cut=[role, other])

    def restore(self, role: str, other: str) -> list[str]:
        return self._standing.change_links(restore=[role, other])

    def loss(
        self, role: str, other: str, share: float | str, *, one_way: bool = False
    ) -> list[str]:
        """Drops that share of the frames between the two, or only from the first."""
        return self._standing.change_links(**loss_keys(role, other, share, one_way=one_way))

    def measure(self) -> TrialResult:
        """Takes the file's measurements, as a trial of its run."""
        return self._standing.measure().trials[0]

    def go_on(self) -> None:
        """Lets a held trial end, and its run go on."""
        self._standing.go_on()
