"""A held network from its user's side: sessions on its nodes, its links and its measurements."""

import base64
import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Self
from uuid import UUID, uuid4

from hoplab.client import Client
from hoplab.errors import BadInput, Conflict, HoplabError, NotFound
from hoplab.model.results.run import Held, RunProgress, RunResult

_PIECE_BYTES = 128 << 10


class Session:
    """A program or a capture on a node. One thread may write to it while another reads."""

    def __init__(self, client: Client, path: str) -> None:
        self._path, self._reader, self._writer = path, client.copy(), client.copy()
        self._writing, self._given = threading.Lock(), 0
        self._is_closed = False
        self.status: int | None = None
        """Set once all its output has been read."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self._reader.close()
        self._writer.close()

    def output(self) -> Iterator[tuple[bytes, bytes]]:
        """Pieces of stdout and stderr, until its end. Raises HoplabError if it was cut short."""
        count = 0
        while self.status is None:
            answer = self._reader.request("GET", self._path, params={"after": count})
            for stdout, stderr in answer["pieces"]:
                count += 1
                yield base64.b64decode(stdout), base64.b64decode(stderr)
            self.status = answer["status"]
            if answer["error"] and not self._is_closed:
                raise HoplabError(f"the session has ended: {answer['error']}")

    def write(self, data: bytes, *, ends: bool = False) -> None:
        """Waits while the program does not read."""
        for start in range(0, len(data) or 1, _PIECE_BYTES):
            is_last = start + _PIECE_BYTES >= len(data)
            self._give(data[start : start + _PIECE_BYTES], ends=ends and is_last)

    def resize(self, rows: int, columns: int) -> None:
        self._give(b"", terminal=(rows, columns))

    def close(self) -> None:
        """Ends its program, and all that this has started."""
        if self.status is None:
            self._is_closed, other = True, self._reader.copy()
            # On a connection of its own, since another thread may be waiting for output.
            with contextlib.suppress(HoplabError), contextlib.closing(other):
                other.request("DELETE", self._path, patience=0)

    def _give(self, data: bytes, **more: object) -> None:
        with self._writing:
            body = {"offset": self._given, "data": base64.b64encode(data).decode(), **more}
            while not self._writer.request(
                "POST", f"{self._path}/input", json=body, repeatable=True
            ):
                pass
            self._given += len(data)


def loss_keys(role: str, other: str, share: float | str, *, one_way: bool) -> dict[str, object]:
    """For `change_links`."""
    where = {"from": role, "to": other} if one_way else {"between": [role, other]}
    return {"loss": share, **where}


class StandingNetwork:
    def __init__(self, client: Client, run: UUID) -> None:
        self._client, self.run = client, run

    @classmethod
    def find(cls, client: Client, reference: UUID | str | None = None) -> Self:
        """The run that is named, or else the only one that this user holds."""
        if reference:
            return cls(client, client.progress(reference).id)
        found = map(RunProgress.model_validate, client.request("GET", "runs/held"))
        if not (runs := [run for run in found if run.hold == "up" or run.held]):
            raise NotFound("you have no standing network. Start one with `hoplab up FILE`.")
        if len(runs) > 1:
            listed = ", ".join(f"{str(run.id)[:8]} ({run.name})" for run in runs)
            raise BadInput(f"you hold several networks. Choose one with --run: {listed}")
        return cls(client, runs[0].id)

    def wait(self) -> Held:
        """Until a trial is held."""
        for now in self._client.follow(self.run):
            if now.held:
                return now.held
            if not now.hold:
                raise Conflict(f"run {self.run} holds no network. Start one with `hoplab up FILE`.")
        raise Conflict(f"the network was taken down: {now.error or 'its run has ended'}")

    def open(
        self,
        role: str,
        run: Sequence[str] | None = None,
        *,
        snap: int | None = None,
        terminal: tuple[int, int] | None = None,
        term: str = "dumb",
    ) -> Session:
        """A program, a capture of `snap` bytes of each frame, or else a shell."""
        path, session = f"runs/{self.run}/sessions", str(uuid4())
        body = {"id": session, "role": role, "run": run and list(run), "snap": snap}
        more = {"terminal": terminal, "term": term}
        while not self._client.request("POST", path, json=body | more, repeatable=True):
            pass
        return Session(self._client, f"{path}/{session}")

    def change_links(self, **keys: object) -> list[str]:
        """Takes the keys of a time line's event. Gives all changes that are then in force."""
        self.wait()
        answer = self._client.request("POST", f"runs/{self.run}/link-changes", json=keys)
        return Held.model_validate(answer).changes

    def go_on(self) -> Held:
        """Lets the held trial go on to its end, and gives it."""
        held, path = self.wait(), f"runs/{self.run}/continue"
        self._client.request("POST", path, json={"trial": held.trial}, repeatable=True)
        return held

    def measure(self) -> RunResult:
        """The run with only the trial that measured. A broken network is set up again first."""
        if self._client.progress(self.run).hold != "up":
            raise Conflict(
                "only a network of `hoplab up` measures on demand. Use `hoplab continue`."
            )
        if self.wait().problem:
            self._finish()
        trial = self._finish()
        result = self._client.result(self.run)
        result.trials = [each for each in result.trials if each.index == trial]
        return result

    def _finish(self) -> int:
        while True:
            held = self.go_on()
            for now in self._client.follow(self.run):
                if now.trials_finished > held.trial:
                    return held.trial
                if now.held and now.held.attempt != held.attempt:
                    # A fault has set the trial aside, and it stands again.
                    break
            else:
                raise Conflict(f"the network was taken down: {now.error or 'its run has ended'}")
