"""A run, as `hoplab run` and `hoplab show` print it."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from hoplab.analysis.result import RunResult
from hoplab.errors import NotFound
from hoplab.report.figures import figure_tables, settled_params
from hoplab.report.lists import local_time
from hoplab.report.path import path_tables
from hoplab.report.proof import render_proofs
from hoplab.report.terminal import console, describe, print_whole, status, text
from hoplab.report.trial import trial_tables

_MOST_NOTES = 20


def print_run(run: RunResult, detailed: int | None = None) -> None:
    """With `detailed`, only the trial of that index."""
    if detailed is not None:
        if not (chosen := [trial for trial in run.trials if trial.index == detailed]):
            raise NotFound(
                f"trial {detailed} has not run. They count from 0 to {run.trials_planned - 1}."
            )
        run = run.model_copy(update={"trials": chosen})
    output = console()
    for part in _render(run):
        if isinstance(part, Table):
            print_whole(output, part)
        else:
            output.print(part, soft_wrap=not output.is_terminal)


def _render(run: RunResult) -> Iterator[RenderableType]:
    yield from _heading(run)
    yield ""
    yield from render_proofs(run.trials)
    tables = list(figure_tables(run.trials))
    for grid in tables:
        yield grid
        yield ""
    if len(run.trials) > 1:
        yield from (overview := list(path_tables(run.trials)))
        if overview:
            yield text(f"One trial in detail: hoplab show {str(run.id)[:8]} --trial N", "dim")
    elif tables:
        yield from trial_tables(run.trials[0])
    if tables:
        yield from (text(note, "dim") for note in _sources(run))
    notes = [text(f"Warning: {warning}", "yellow") for warning in run.warnings]
    for trial in run.trials:
        if trial.error and trial.error != run.error:
            notes.append(text(f"Trial {trial.index} {trial.status}: {trial.error}", "red"))
        notes += [text(f"Trial {trial.index}: {warning}", "yellow") for warning in trial.warnings]
    yield from notes[:_MOST_NOTES]
    if len(notes) > _MOST_NOTES:
        yield f"{len(notes) - _MOST_NOTES} more errors and warnings are in --json."


def _heading(run: RunResult) -> Iterator[Text]:
    line = text(run.name, "bold") + Text(": ", "not bold") + status(run.status)
    facts = [f"{run.trials_finished} of {run.trials_planned} trials", f"seed {run.seed}"]
    if run.started_at and run.finished_at:
        facts[0] += f" in {(run.finished_at - run.started_at).total_seconds():.1f} s"
    if virtual := sum(node.virtual for node in run.nodes.values()):
        facts.insert(1, f"{virtual} virtual nodes")
    if real := [f"{role}={node.name}" for role, node in run.nodes.items() if not node.virtual]:
        facts.insert(1, " ".join(real))
    yield line
    yield text(f"Run {run.id}, {local_time(run.created_at)}")
    yield text(", ".join(facts))
    if run.waiting_for:
        yield text(f"It waits for {run.waiting_for}.", "yellow")
    if run.error:
        yield text(run.error, "red")


def _sources(run: RunResult) -> Iterator[str]:
    for name, options in settled_params(run.trials).items():
        if options:
            yield f"Wherever it applies, {name} has {describe(options)}."
    if any(node.virtual for node in run.nodes.values()):
        yield "Virtual nodes: the figures are this machine's, not a radio's."
    yield "Packets, CPU and energy are sums over all nodes and measurements."
    yield "Energy is a model: CPU time and bits at the power of a WINS sensor node."
    if any(n.energy.exceeds_model_radio for trial in run.trials for n in trial.nodes.values()):
        yield "Its 100 kbit/s radio could not carry this traffic; compare J/MB, not J."
