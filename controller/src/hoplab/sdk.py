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

from hoplab.client import Client
from hoplab.errors import HoplabError
from hoplab.experiment.file import interpret, read
from hoplab.model.results.run import UNFINISHED, NodeStatus, RunResult, RunSummary
from hoplab.model.results.trial import TrialResult
from hoplab.output import export
from hoplab.output.bundle.contents import Contents
from hoplab.output.bundle.verify import open_verified
from hoplab.output.unpack import unpack

__all__ = ["Lab", "NodeStatus", "Run", "RunFailed", "RunResult", "RunSummary", "TrialResult"]

_OUTAGE_SECONDS = 120
_POLL_SECONDS = 0.2


class RunFailed(HoplabError):
    """The run ended without success. `result` has what it measured."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(f"run {result.id} ended as {result.status}: {result.error or 'no error'}")
        self.result = result


class Run:
    def __init__(
        self, client: Client, run_id: UUID, nodes: contextlib.ExitStack | None = None
    ) -> None:
        self.id, self._client, self._nodes = run_id, client, nodes

    def __repr__(self) -> str:
        return f"Run({self.id})"

    def wait(self, timeout: float | None = None, *, check: bool = True) -> RunResult:
        """Raises RunFailed unless it succeeded or `check` is false.

        After `timeout` seconds it raises TimeoutError, and the run goes on.
        """
        if timeout is None:
            for _ in self._client.follow(self.id, 0 if self._nodes else _OUTAGE_SECONDS):
                pass
        deadline = time.monotonic() + (timeout or 0)
        while (status := self._client.progress(self.id).status) in UNFINISHED:
            if time.monotonic() >= deadline:
                raise TimeoutError(f"run {self.id} is still {status} after {timeout} s")
            time.sleep(_POLL_SECONDS)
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

    The one-machine lab ends with `close`, and a run that is still going there then fails.
    """

    def __init__(
        self, controller: str | None = None, token: str | None = None, *, local: bool = False
    ) -> None:
        controller = None if local else controller or os.environ.get("HOPLAB_CONTROLLER")
        self._local, self._open = not controller, contextlib.ExitStack()
        if not controller:
            from hoplab.lab.connection import Needs, local_lab

            addresses = self._open.enter_context(local_lab(Needs())).addresses
            controller, token = addresses.controller, addresses.token
        client = Client(controller, token or os.environ.get("HOPLAB_TOKEN", ""))
        self._client = self._open.enter_context(contextlib.closing(client))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def submit(
        self, experiment: str | os.PathLike[str] | Mapping[str, Any], *, priority: str = "normal"
    ) -> Run:
        """Queues an experiment: the path of its file, or its keys as a mapping.

        The files that a mapping names are looked for in the current folder.
        """
        if isinstance(experiment, Mapping):
            source, name = json.dumps(dict(experiment), indent=1, ensure_ascii=False), "experiment"
            files, checked = interpret(source.encode(), Path(name))[1:]
        else:
            name, (source, files, checked) = Path(experiment).name, read(Path(experiment))
        run, nodes = uuid4(), None
        if self._local:
            from hoplab.lab.connection import Needs, check_fit, local_lab

            check_fit(checked)
            nodes = self._open.enter_context(contextlib.ExitStack())
            nodes.enter_context(local_lab(Needs(len(checked.nodes), run=str(run))))
        self._client.submit(
            run,
            source,
            name,
            virtual=self._local,
            files=files,
            attachments=checked.files,
            priority=priority,
        )
        return Run(self._client, run, nodes)

    def run(self, reference: UUID | str = "latest") -> Run:
        """A stored run, by its id or the start of it."""
        return Run(self._client, self._client.progress(reference).id)

    def runs(self, limit: int | None = None) -> list[RunSummary]:
        """Newest first."""
        return self._client.runs(limit)

    def nodes(self) -> list[NodeStatus]:
        return self._client.nodes()
