"""A controller's API, as the commands use it. Requests ride out the controller's restarts."""

import base64
import contextlib
import io
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import IO, Any
from urllib.parse import quote, urljoin
from uuid import UUID

from hoplab.engine.analysis.artifacts import LiveLog, LogEntry
from hoplab.errors import BadInput, Conflict, HoplabError, NotFound
from hoplab.model.results.run import (
    UNFINISHED,
    HoldMode,
    ListedRun,
    NodeStatus,
    RunProgress,
    RunResult,
    RunSummary,
)
from hoplab.model.units import DURATION, SECOND
from hoplab.model.wire.messages import Inspection
from hoplab.transport import NoAnswer, Transport

_PATIENCE_SECONDS = 120
_FIRST_CONTACT_SECONDS = 10
"""For an address that has never answered: enough for a restart, and short for a mistake."""
_RECOVERY_SECONDS = 600
_PAUSE_SECONDS = 0.5
_POLL_SECONDS = 25
"""The controller holds a poll for ten seconds."""
_BUNDLE_SECONDS = 900
_GATHERING_SECONDS = 0.1
_PAGE = 1000
_ATTEMPTS = 5


class Unreachable(HoplabError):
    """The controller or its database is down, perhaps only for a moment."""


class Unconfirmed(Unreachable):
    """The answer was lost, so the controller may or may not have done what was asked."""


class Client:
    def __init__(
        self,
        url: str,
        token: str,
        *,
        patience: float = _PATIENCE_SECONDS,
        revive: Callable[[], tuple[str, str]] | None = None,
    ) -> None:
        """A request waits `patience` seconds for a controller that is down. `revive` starts that
        again if it has ended, and gives its address and token."""
        self._transport, self._patience, self._revive = Transport(url, token), patience, revive
        self._has_said_it_waits = False

    def copy(self) -> "Client":
        """With a connection of its own, for another thread."""
        other = Client(self._transport.url, self._transport.token, patience=self._patience)
        other._transport.found = self._transport.found
        return other

    def close(self) -> None:
        self._transport.close()

    def submit(
        self,
        run: UUID,
        source: str,
        filename: str,
        *,
        virtual: bool,
        files: Mapping[str, str] | None = None,
        attachments: Mapping[str, bytes] | None = None,
        study: str | None = None,
        priority: str = "normal",
        hold: HoldMode | None = None,
        tags: Sequence[str] = (),
        note: str = "",
    ) -> RunProgress:
        body = experiment_body(source, filename, files or {}, attachments or {})
        more = {"id": str(run), "virtual": virtual, "study": study} | _urgency(priority)
        # An older controller refuses keys that it does not know.
        newer = {
            "hold": hold,
            "tags": [tags] if isinstance(tags, str) else list(tags),
            "note": note,
        }
        more |= {key: value for key, value in newer.items() if value}
        return RunProgress.model_validate(
            self.request("POST", "runs", json=body | more, repeatable=True)
        )

    def replay(
        self,
        original: UUID,
        run: UUID,
        *,
        virtual: bool,
        priority: str = "normal",
        allow_commands: bool = False,
    ) -> RunProgress:
        body = {"id": str(run), "virtual": virtual} | _urgency(priority)
        body |= {"allow_commands": True} if allow_commands else {}
        return RunProgress.model_validate(
            self.request("POST", f"runs/{original}/replay", json=body, repeatable=True)
        )

    def resume(self, run: UUID | str, *, repeat: int | None = None) -> RunSummary:
        """Queues an ended run again, for its trials that are missing, failed or invalid. `repeat`
        extends it to that many repetitions."""
        before, attempts_left = self.progress(run), _ATTEMPTS
        while True:
            try:
                answer = self.request("POST", f"runs/{before.id}/resume", json={"repeat": repeat})
                return RunSummary.model_validate(answer)
            except Unconfirmed:
                if (now := self.progress(before.id)).finished_at != before.finished_at:
                    return now
                if not (attempts_left := attempts_left - 1):
                    raise

    def bundle(self, run: UUID | str) -> IO[bytes]:
        """In a file that goes when it is closed."""
        try:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            self.request("GET", f"{_run_path(run)}/bundle", file, timeout=_BUNDLE_SECONDS)
            file.seek(0)
        except OSError as error:
            where = f"{tempfile.gettempdir()}: {error.strerror}. Set TMPDIR"
            raise HoplabError(f"cannot keep the bundle in {where}") from None
        return file

    def delete(self, run: UUID | str) -> None:
        path = _run_path(self._id_of(run))
        try:
            self.request("DELETE", path, timeout=_BUNDLE_SECONDS)
        except Unconfirmed:
            with contextlib.suppress(NotFound):
                self.request("DELETE", path, timeout=_BUNDLE_SECONDS, repeatable=True)

    def take_in(self, bundle: IO[bytes]) -> RunProgress:
        from hoplab.output.bundle.archive import LARGEST_IMPORT

        bundle.seek(0)
        if len(content := bundle.read(LARGEST_IMPORT + 1)) > LARGEST_IMPORT:
            raise BadInput(f"only a bundle of up to {LARGEST_IMPORT >> 20} MiB can be imported")
        answer = self.request(
            "POST", "bundles", content=content, timeout=_BUNDLE_SECONDS, repeatable=True
        )
        return RunProgress.model_validate(answer)

    def follow(self, run: UUID, patience: float | None = None) -> Iterator[RunProgress]:
        """Yields each change until the end. Rides out an outage of `patience` seconds, or by
        default one that the run itself waits for."""
        cursor, patience = "", self._patience_for(run) if patience is None else patience
        while True:
            path, asked = f"runs/{run}/progress", {"cursor": cursor}
            answer = self.request(
                "GET", path, params=asked, timeout=_POLL_SECONDS, patience=patience
            )
            cursor = answer["cursor"]
            yield (progress := RunProgress.model_validate(answer))
            if progress.status not in UNFINISHED:
                return

    def progress(self, run: UUID | str) -> RunProgress:
        return RunProgress.model_validate(self.request("GET", f"{_run_path(run)}/progress"))

    def result(self, run: UUID | str) -> RunResult:
        return RunResult.model_validate(self.request("GET", _run_path(run)))

    def source(self, run: UUID | str) -> str:
        """The experiment file as it was submitted."""
        self.request("GET", f"{_run_path(run)}/source", text := io.BytesIO())
        return text.getvalue().decode()

    def logs(self, run: UUID | str, *, follow: bool = False) -> Iterator[LogEntry]:
        """Trial by trial, as they ran. With `follow`, as they happen, until the run ends."""
        for each in self.events(self._id_of(run), follow=follow):
            if isinstance(each, LogEntry):
                yield each

    def events(self, run: UUID, *, follow: bool = True) -> Iterator[RunProgress | LogEntry]:
        """The run's log from its start, and its progress at each change."""
        patience = self._patience_for(run) if follow else self._patience
        position, cursor, state, told = 0, 0, "", set[int]()

        def ask(path: str, **params: int) -> Any:
            return self.request("GET", f"runs/{run}/{path}", params=params, patience=patience)

        def untold(entries: Iterable[LogEntry]) -> Iterator[LogEntry]:
            """A line that came live comes again with its trial's results."""
            for entry in entries:
                if (key := hash((entry.time, entry.role, entry.text))) not in told:
                    told.add(key)
                    yield entry

        while True:
            now = RunProgress.model_validate(ask("progress"))
            has_ended = now.status not in UNFINISHED
            # A trial that was cut short is not among the finished ones.
            while position < now.trials_finished + has_ended:
                yield from untold(map(LogEntry.model_validate, ask("logs", position=position)))
                position += 1
            if now.cursor != state:
                state = now.cursor
                yield now
            if has_ended:
                return
            try:
                live = LiveLog.model_validate(ask("logs/live", after=cursor))
            except NotFound:
                # An older controller has only the lines of finished trials.
                live = LiveLog(lines=[], cursor=0)
                time.sleep(1 if follow else 0)
            cursor = live.cursor
            yield from untold(live.lines)
            if not follow:
                return
            # Lines gather meanwhile. Each request takes CPU time from virtual nodes.
            time.sleep(_GATHERING_SECONDS)

    def links(self, run: UUID) -> dict[str, str]:
        """Where to watch a run. An older controller has no such places."""
        try:
            found = self.request("GET", f"runs/{run}/links", patience=0)
        except (NotFound, Unreachable):
            return {}
        return {name: urljoin(self._transport.url, link) for name, link in found.items()}

    def cancel(self, run: UUID | str) -> RunProgress:
        path = f"runs/{self._id_of(run)}/cancel"
        return RunProgress.model_validate(self.request("POST", path, repeatable=True))

    def stop(self, run: UUID) -> None:
        """For Ctrl-C: cancels the run unless it has just ended, and waits for its end."""
        # The interrupted request may have left its connection half read.
        self.close()
        with contextlib.suppress(Conflict):
            self.cancel(run)
        for _ in self.follow(run, self._patience):
            pass

    def runs(
        self,
        limit: int | None = None,
        *,
        name: str | None = None,
        tags: Sequence[str] = (),
        user: str | None = None,
        status: str | None = None,
        since: datetime | None = None,
        before: datetime | None = None,
        where: Mapping[str, object] | None = None,
    ) -> list[ListedRun]:
        """Newest first. A time without a zone is local. `where` has values of the sweep."""
        filters = {
            "name": name,
            "tag": [tags] if isinstance(tags, str) else list(tags),
            "user": user,
            "status": status,
            "since": since and since.astimezone().isoformat(),
            "before": before and before.astimezone().isoformat(),
            "where": [f"{variable}={value}" for variable, value in (where or {}).items()],
        }
        asked = {key: value for key, value in filters.items() if value}
        runs: dict[UUID, ListedRun] = {}
        for offset in range(0, limit or 2**31, _PAGE):
            part = {"limit": min(limit or _PAGE, _PAGE), "offset": offset}
            page = self.request("GET", "runs", params=asked | part)
            if page and "tags" not in page[0] and asked.keys() - {"status"}:
                raise HoplabError("this controller is too old to filter runs. Upgrade it.")
            runs |= {run.id: run for run in map(ListedRun.model_validate, page)}
            if len(page) < _PAGE:
                break
        return list(runs.values())[:limit]

    def annotate(
        self,
        run: UUID | str,
        *,
        add_tags: Sequence[str] = (),
        remove_tags: Sequence[str] = (),
        note: str | None = None,
    ) -> RunSummary:
        body = {"add_tags": list(add_tags), "remove_tags": list(remove_tags), "note": note}
        answer = self.request("PATCH", _run_path(self._id_of(run)), json=body, repeatable=True)
        return RunSummary.model_validate(answer)

    def nodes(self) -> list[NodeStatus]:
        return [NodeStatus.model_validate(node) for node in self.request("GET", "nodes")]

    def inspect(self, node: str) -> Inspection:
        return Inspection.model_validate(self.request("GET", f"nodes/{segment(node)}/inspection"))

    def request(
        self,
        method: str,
        path: str,
        into: IO[bytes] | None = None,
        *,
        repeatable: bool = False,
        patience: float | None = None,
        **options: Any,
    ) -> Any:
        """The answer's JSON, unless it goes `into` a file.

        Only a GET, or a request that is `repeatable`, is sent again when its answer was lost.
        """
        patience = self._patience if patience is None else patience
        if not (repeatable := repeatable or method == "GET") and patience:
            # It can be sent only once, so an outage is waited out with a harmless request.
            self.request("GET", "me", patience=patience)
        start, down_since = into.tell() if into and into.seekable() else None, None
        while True:
            try:
                answer = self._ask(method, path, into, repeatable, options)
                self._has_said_it_waits = False
                return answer
            except NoAnswer as failure:
                if failure.sent and (not repeatable or (into and start is None)):
                    doubt = "The request may have been carried out. Check before you repeat it."
                    raise Unconfirmed(f"{failure}. {doubt}") from None
                down_since = down_since or time.monotonic()
                self._wait(failure, down_since, patience)
            if into and start is not None:
                into.seek(start)
                into.truncate()

    def _ask(
        self,
        method: str,
        path: str,
        into: IO[bytes] | None,
        repeatable: bool,
        options: Mapping[str, Any],
    ) -> Any:
        # An earlier release answers 500 to what is under way when it stops.
        may_be_stopping = repeatable
        for attempts_left in reversed(range(_ATTEMPTS)):
            response = self._transport.send(method, path, into, **options)
            if response.status_code == 500 and may_be_stopping:
                may_be_stopping = False
            elif response.status_code != 429 or not attempts_left:
                break
            time.sleep(1)
        return None if into and response.is_success else self._transport.body(response)

    def _wait(self, failure: NoAnswer, down_since: float, patience: float) -> None:
        """Returns when it is time for another attempt."""
        if not (self._transport.found or self._revive):
            patience = 0 if failure.unknown_host else min(patience, _FIRST_CONTACT_SECONDS)
        if time.monotonic() - down_since >= patience:
            raise Unreachable(str(failure)) from None
        if not self._has_said_it_waits:
            self._has_said_it_waits = True
            longest = DURATION.format(max(1, round(patience)) * SECOND)
            notice = HoplabError(f"{failure}; waiting up to {longest} for it")
            print(notice.for_terminal(), file=sys.stderr, flush=True)
        time.sleep(_PAUSE_SECONDS)
        if self._revive:
            self.close()
            self._transport = Transport(*self._revive())

    def _patience_for(self, run: UUID) -> float:
        stored = self.request("GET", _run_path(run), patience=_RECOVERY_SECONDS + self._patience)
        # An earlier controller stores no such key.
        wait = (stored["experiment"].get("recovery") or {}).get("wait")
        return (DURATION.parse(wait) / SECOND if wait else _RECOVERY_SECONDS) + self._patience

    def _id_of(self, run: UUID | str) -> UUID:
        """When a request is repeated, "latest" may have become another run."""
        return run if isinstance(run, UUID) else self.progress(run).id


def experiment_body(
    source: str, filename: str, files: Mapping[str, str], attachments: Mapping[str, bytes]
) -> dict[str, Any]:
    """An older controller knows no attachments."""
    encoded = {path: base64.b64encode(data).decode() for path, data in attachments.items()}
    body = {"source": source, "filename": filename, "files": files}
    return body | {"attachments": encoded} if encoded else body


def segment(text: object) -> str:
    """Whatever the user typed stays one segment of the path."""
    return quote(re.sub(r"/|^\.*$", "_", str(text)), safe="", errors="replace")


def _run_path(run: UUID | str) -> str:
    return f"runs/{segment(run)}"


def _urgency(priority: str) -> dict[str, str]:
    """An older controller knows no priorities."""
    return {} if priority == "normal" else {"priority": priority}
