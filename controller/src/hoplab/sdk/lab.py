"""A controller, and the runs that it takes and keeps."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self
from uuid import UUID, uuid4

from hoplab.client import Client
from hoplab.errors import Conflict
from hoplab.experiment.file import interpret, read
from hoplab.model.results.run import ListedRun, NodeStatus, RunSummary
from hoplab.sdk.figures import Runs
from hoplab.sdk.network import Network
from hoplab.sdk.run import Run, queuing
from hoplab.standing import StandingNetwork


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
        tags: Sequence[str] = (),
        note: str = "",
        hold_on_failure: bool = False,
    ) -> Run:
        """Queues an experiment: the path of its file, or its keys as a mapping.

        The files that a mapping names are looked for in the current folder. With `detach`, the
        one-machine lab stays up for the run after `close`, as any other controller does.
        """
        hold = "on_failure" if hold_on_failure else None
        return self._submit(experiment, detach, priority=priority, tags=tags, note=note, hold=hold)

    @contextlib.contextmanager
    def up(self, experiment: str | os.PathLike[str] | Mapping[str, Any]) -> Iterator[Network]:
        """Sets up the first point of the sweep, and holds it while the `with` lasts.

        A network that could not be proven is held too, and its `problem` says why.
        """
        run = self._submit(experiment, False, hold="up")
        try:
            yield run.held()
        finally:
            with contextlib.suppress(Conflict):
                run.cancel()

    def network(self, reference: UUID | str | None = None) -> Network:
        """The one that you hold, as with `hoplab up`."""
        return Network(StandingNetwork.find(self._client, reference))

    def _submit(
        self, experiment: str | os.PathLike[str] | Mapping[str, Any], detach: bool, **options: Any
    ) -> Run:
        if isinstance(experiment, Mapping):
            source, name = json.dumps(dict(experiment), indent=1, ensure_ascii=False), "experiment"
            files, checked = interpret(source.encode(), Path(name))[1:]
        else:
            name, (source, files, checked) = Path(experiment).name, read(Path(experiment))
        with queuing(self._local, checked, run := uuid4(), detach) as nodes:
            self._client.submit(
                run,
                source,
                name,
                virtual=bool(self._local),
                files=files,
                attachments=checked.files,
                **options,
            )
        return Run(self._client, run, nodes, local=self._local)

    def run(self, reference: UUID | str = "latest") -> Run:
        """A stored run, by its id or the start of it."""
        return Run(self._client, self._client.progress(reference).id, local=self._local)

    def runs(self, limit: int | None = None, **filters: Any) -> list[ListedRun]:
        """Newest first. The filters are name, tags, user, status, since, before and where."""
        return self._client.runs(limit, **filters)

    def join(self, *runs: Run | RunSummary | UUID | str) -> Runs:
        """Several runs, for one frame, plot or report."""
        named = (run.id if isinstance(run, Run | RunSummary) else run for run in runs)
        return Runs(self._client, [self._client.progress(each).id for each in named])

    def nodes(self) -> list[NodeStatus]:
        return self._client.nodes()
