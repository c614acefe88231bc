"""A run's progress on stderr: a bar on a terminal, and a line for each change elsewhere."""

import sys
from collections.abc import Mapping
from typing import Self

from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Column

from hoplab.engine.analysis.artifacts import LogEntry
from hoplab.errors import printable
from hoplab.experiment.experiment import Experiment
from hoplab.model.problems import describe_params
from hoplab.model.results.run import Held, RunProgress
from hoplab.output.terminal.console import console, text
from hoplab.util.words import counted


class ProgressDisplay:
    def __init__(self, experiment: Experiment) -> None:
        self._console = console(stderr=True)
        caption = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self._bar = Progress(
            SpinnerColumn(speed=0.2),
            BarColumn(bar_width=24),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=caption),
            console=self._console,
            expand=True,
            transient=True,
            redirect_stdout=False,
            # Drawing takes CPU from virtual nodes.
            refresh_per_second=2,
        )
        self._task = self._bar.add_task("", total=experiment.trial_count)
        self._said: str | None = None
        self._experiment = experiment
        self._announced: tuple[int, int] | None = None

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            self._bar.stop()

    def say(self, message: str) -> None:
        self._bar.update(self._task, description=printable(message))
        if not self._console.is_interactive and message != self._said:
            self._console.print(printable(message), soft_wrap=True)
        self._said = message

    def tell(self, links: Mapping[str, str]) -> None:
        for name, link in links.items():
            self._console.print(printable(f"{name.title()}: {link}"), soft_wrap=True)

    def show(self, event: RunProgress | LogEntry) -> None:
        if isinstance(event, RunProgress):
            self._show_progress(event)
        elif not event.is_routine:
            self._console.print(event.line, soft_wrap=True)

    def _announce(self, run: RunProgress, held: Held) -> None:
        """A standing network is this command's result, so that goes to stdout."""
        first = next(iter(self._experiment.nodes))
        if run.hold != "up":
            state, then = (
                f"Trial {held.trial} is held: {held.problem}.",
                "`hoplab continue` goes on",
            )
        elif held.problem:
            state, then = f"The network is up, but {held.problem}.", "`hoplab measure` tries again"
        else:
            roles = counted(len(self._experiment.nodes), "role")
            state, then = (
                f"The network is up and proven, with {roles}.",
                "`hoplab measure` measures",
            )
        advice = f"In another terminal, `hoplab shell {first}` opens a shell, and {then}."
        ending = "Ctrl-C takes it down." if run.hold == "up" else "Ctrl-C cancels the run."
        is_shared = run.hold != "up" or (self._console.is_interactive and sys.stdout.isatty())
        output = self._console if is_shared else console()
        output.print(text(state, "bold red" if held.problem else "bold green"), soft_wrap=True)
        if not self._announced or held.problem:
            output.print(text(f"{advice} {ending}"), soft_wrap=True)

    def _show_progress(self, run: RunProgress) -> None:
        self._bar.update(self._task, completed=run.trials_finished, total=run.trials_planned)
        if run.waiting_for:
            self.say(f"run {str(run.id)[:8]} waits for {run.waiting_for}")
        elif held := run.held:
            if (held.trial, held.attempt) != self._announced:
                self._announce(run, held)
                self._announced = held.trial, held.attempt
            self._bar.update(self._task, description=printable(", ".join(["held", *held.changes])))
        elif run.hold == "up" and run.trial:
            self.say("measuring, and setting up again" if self._announced else "setting up")
        elif run.trial:
            which = f"trial {run.trial.index} ({run.trial.position + 1} of {run.trials_planned})"
            params = describe_params(run.trial.params)
            short = f"trial {run.trial.index}" if self._console.is_interactive else which
            self.say(f"{short}  {params}".strip())
