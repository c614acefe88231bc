"""hoplab from a script or a notebook: submit, wait, and get a data frame."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self
from uuid import UUID, uuid4

import pandas

from hoplab.client import Client, Unreachable
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Experiment
from hoplab.experiment.file import interpret, read
from hoplab.model.results.run import UNFINISHED, NodeStatus, RunResult, RunSummary
from hoplab.model.results.trial import TrialResult
from hoplab.output import export
from hoplab.output.bundle.contents import Contents
from hoplab.output.bundle.verify import open_verified
from hoplab.output.unpack import unpack
from hoplab.transport import TIMEOUT_SECONDS

__all__ = ["Lab", "NodeStatus", "Run", "RunFailed", "RunResult", "RunSummary", "TrialResult"]

_ANSWER_SECONDS = 10
"""The least that a wait gives the controller, which may be busy."""
_POLL_SECONDS = 0.2


class RunFailed(HoplabError):
    """The run ended without success. `result` has what it measured."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(f"run {result.id} ended as {result.status}: {result.error or 'no error'}")
        self.result = result


@contextlib.contextmanager
def _queuing(
    local: contextlib.ExitStack | None, experiment: Experiment, run: UUID, detach: bool
) -> Iterator[contextlib.ExitStack | None]:
    """Around the request that queues a run. Gives what holds it on the one-machine lab."""
    if not local:
        yield None
        return
    from hoplab.lab.connection import Needs, check_fit, claim, local_lab

    check_fit(experiment)
    with contextlib.ExitStack() as held:
        held.enter_context(local_lab(Needs(len(experiment.nodes))))
        own = held.enter_context(claim(run))
        yield (kept := local.enter_context(contextlib.ExitStack()))
        if detach:
            own.detach()
        else:
            own.attach()
            kept.push(held.pop_all())


class Run:
    def __init__(
        self,
        client: Client,
        run_id: UUID,
        nodes: contextlib.ExitStack | None = None,
        *,
        local: contextlib.ExitStack | None = None,
    ) -> None:
        """On the one-machine lab, `nodes` is closed at the run's end, and `local` at the lab's."""
        self.id, self._client, self._nodes, self._local = run_id, client, nodes, local

    def __repr__(self) -> str:
        return f"Run({self.id})"

    def wait(self, timeout: float | None = None, *, check: bool = True) -> RunResult:
        """Raises RunFailed unless it succeeded or `check` is false.

        After `timeout` seconds it raises TimeoutError, and the run goes on.
        """
        if timeout is None:
            for _ in self._client.follow(self.id):
                pass
        else:
            self._wait_at_most(timeout)
        if self._nodes:
            self._nodes.close()
        result = self.result()
        if check and result.status != "succeeded":
            raise RunFailed(result)
        return result

    def result(self) -> RunResult:
        """What `hoplab show --json` gives, also while the run goes."""
        return self._client.result(self.id)

    def cancel(self) -> None:
        self._client.cancel(self.id)
        self.wait(check=False)

    def resume(self, *, repeat: int | None = None, detach: bool = False) -> Self:
        """Queues an ended run again, for its trials that are missing, failed or invalid.

        `repeat` extends it to that many repetitions. `detach` is as for `Lab.submit`.
        """
        experiment = Experiment.stored(self.result().experiment)
        with _queuing(self._local, experiment, self.id, detach) as nodes:
            self._client.resume(self.id, repeat=repeat)
        if self._nodes:
            self._nodes.close()
        self._nodes = nodes
        return self

    def samples(self, *, every_trial: bool = False) -> pandas.DataFrame:
        """A row for each raw sample of an ended run, with the columns of `hoplab export`.

        Trials that did not succeed are left out, unless `every_trial` is true.
        """
        return self._frame(export.sample_rows, every_trial)

    def figures(self, *, every_trial: bool = False) -> pandas.DataFrame:
        """As `samples`, with a row for each figure of each measurement, node and trial."""
        frame = self._frame(export.figure_rows, every_trial)
        # The figures of nodes and trials have no measurement, which would make this a float.
        return frame if frame.empty else frame.astype({"measurement": "Int64"})

    def logs(self) -> pandas.DataFrame:
        """A row for each line that an agent or a program said."""
        return pandas.DataFrame(entry.model_dump() for entry in self._client.logs(self.id))

    def files(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Unpacks the output files and captures of an ended run, as `hoplab files` does."""
        with self._client.bundle(self.id) as bundle:
            return list(unpack(open_verified(bundle, f"run {self.id}"), Path(folder)))

    def _wait_at_most(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            left = max(0, deadline - time.monotonic())
            try:
                status = self._client.request(
                    "GET",
                    f"runs/{self.id}/progress",
                    patience=left,
                    timeout=min(max(left, _ANSWER_SECONDS), TIMEOUT_SECONDS),
                )["status"]
            except Unreachable as error:
                raise TimeoutError(f"no news of run {self.id} after {seconds} s: {error}") from None
            if status not in UNFINISHED:
                return
            if time.monotonic() >= deadline:
                raise TimeoutError(f"run {self.id} is still {status} after {seconds} s")
            time.sleep(_POLL_SECONDS)

    def _frame(
        self, rows_of: Callable[[Contents], Iterator[export.Row]], every_trial: bool
    ) -> pandas.DataFrame:
        with self._client.bundle(self.id) as bundle:
            frame = pandas.DataFrame(rows_of(open_verified(bundle, f"run {self.id}")))
        if frame.empty or every_trial:
            return frame
        return frame[frame["status"] == "succeeded"].reset_index(drop=True)


class Lab:
    """A controller: the one given, or that of HOPLAB_CONTROLLER, or else the one-machine lab.

    The one-machine lab ends with `close`. A run that is still going there then fails, unless it
    is detached.
    """

    def __init__(
        self, controller: str | None = None, token: str | None = None, *, local: bool = False
    ) -> None:
        controller = None if local else controller or os.environ.get("HOPLAB_CONTROLLER")
        self._open = contextlib.ExitStack()
        self._local = None if controller else self._open
        if controller:
            client = Client(controller, token or os.environ.get("HOPLAB_TOKEN", ""))
        else:
            from hoplab.lab.connection import Needs, local_lab

            client = self._open.enter_context(local_lab(Needs())).client()
        self._client = self._open.enter_context(contextlib.closing(client))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def submit(
        self,
        experiment: str | os.PathLike[str] | Mapping[str, Any],
        *,
        priority: str = "normal",
        detach: bool = False,
    ) -> Run:
        """Queues an experiment: the path of its file, or its keys as a mapping.

        The files that a mapping names are looked for in the current folder. With `detach`, the
        one-machine lab stays up for the run after `close`, as any other controller does.
        """
        if isinstance(experiment, Mapping):
            source, name = json.dumps(dict(experiment), indent=1, ensure_ascii=False), "experiment"
            files, checked = interpret(source.encode(), Path(name))[1:]
        else:
            name, (source, files, checked) = Path(experiment).name, read(Path(experiment))
        with _queuing(self._local, checked, run := uuid4(), detach) as nodes:
            self._client.submit(
                run,
                source,
                name,
                virtual=bool(self._local),
                files=files,
                attachments=checked.files,
                priority=priority,
            )
        return Run(self._client, run, nodes, local=self._local)

    def run(self, reference: UUID | str = "latest") -> Run:
        """A stored run, by its id or the start of it."""
        return Run(self._client, self._client.progress(reference).id, local=self._local)

    def runs(self, limit: int | None = None) -> list[RunSummary]:
        """Newest first."""
        return self._client.runs(limit)

    def nodes(self) -> list[NodeStatus]:
        return self._client.nodes()
