"""One run, from its submission to its figures."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self
from uuid import UUID

import pandas

from hoplab.client import Client, Unreachable
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Experiment
from hoplab.model.results.run import UNFINISHED, RunResult
from hoplab.output.bundle.verify import open_verified
from hoplab.output.unpack import unpack
from hoplab.sdk.figures import Runs
from hoplab.sdk.network import Network
from hoplab.standing import StandingNetwork
from hoplab.transport import TIMEOUT_SECONDS

_ANSWER_SECONDS = 10
"""The least that a wait gives the controller, which may be busy."""
_POLL_SECONDS = 0.2


class RunFailed(HoplabError):
    """The run ended without success. `result` has what it measured."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(f"run {result.id} ended as {result.status}: {result.error or 'no error'}")
        self.result = result


@contextlib.contextmanager
def queuing(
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


class Run(Runs):
    def __init__(
        self,
        client: Client,
        run_id: UUID,
        nodes: contextlib.ExitStack | None = None,
        *,
        local: contextlib.ExitStack | None = None,
    ) -> None:
        """On the one-machine lab, `nodes` is closed at the run's end, and `local` at the lab's."""
        super().__init__(client, [run_id])
        self.id, self._nodes, self._local = run_id, nodes, local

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
        with queuing(self._local, experiment, self.id, detach) as nodes:
            self._client.resume(self.id, repeat=repeat)
        if self._nodes:
            self._nodes.close()
        self._nodes = nodes
        return self

    def tag(self, *tags: str, remove: bool = False) -> list[str]:
        """Gives it these tags, or takes them away. Returns those that it then has."""
        added, removed = ((), tags) if remove else (tags, ())
        return self._client.annotate(self.id, add_tags=added, remove_tags=removed).tags

    def note(self, text: str) -> None:
        """In place of the note that it has."""
        self._client.annotate(self.id, note=text)

    def held(self) -> Network:
        """Waits until a run with `hold_on_failure` stops in a trial that has failed."""
        (standing := StandingNetwork(self._client, self.id)).wait()
        return Network(standing)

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
