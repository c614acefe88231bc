"""A run, as `hoplab run` and `hoplab show` print it."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from hoplab.model.results.run import RunResult
from hoplab.output import recovery, remarks
from hoplab.output.cases import RunCases
from hoplab.output.remarks import describe_radio
from hoplab.output.routing import routing_tables
from hoplab.output.terminal.answer import answer
from hoplab.output.terminal.benchmark import benchmark_tables
from hoplab.output.terminal.console import heading, print_parts, status, text
from hoplab.output.terminal.figures import figure_tables, has_many_alike
from hoplab.output.terminal.lists import local_time
from hoplab.output.terminal.packet_path import path_tables
from hoplab.output.terminal.proof import render_proofs
from hoplab.output.terminal.summary import (
    comparison_table,
    expectation_lines,
    interval_table,
    paper_table,
    table_parts,
)
from hoplab.output.terminal.trial import trial_tables
from hoplab.studies import replay

_MOST_NOTES, _FIRST_NOTES = 20, 6


def print_run(run: RunResult, *, whole: bool = True, details: bool = False) -> None:
    """If not `whole`, the run has been cut down to one trial."""
    print_parts(_render(run, whole=whole, details=details))


def print_trial(run: RunResult, *, details: bool) -> None:
    """Of a standing network, whose run has been cut down to the trial that has just measured."""
    [trial] = run.trials
    line = text(f"Trial {trial.index} of run {str(run.id)[:8]}: ", "bold") + status(trial.status)
    print_parts([line, *_figures(run, details=details), *_notes(run, _MOST_NOTES)])


def _render(run: RunResult, *, whole: bool, details: bool) -> Iterator[RenderableType]:
    is_study, short = whole and run.replay_of in replay.names(), str(run.id)[:8]
    yield from _heading(run)
    yield ""
    if is_study and run.replay_of:
        yield from render_proofs(run.trials, details=details)
        yield from paper_table(run.replay_of, run.comparison)
        yield from (text(note, "dim") for note in remarks.what_ran(run))
    else:
        yield from _figures(run, details=details)
    if whole and run.replay_of and not is_study:
        yield from ("", heading(f"Beside the original, run {run.replay_of[:8]}"))
        yield from comparison_table(run.comparison, run.differences, ("original", "replay"))
    if files := sum(len(trial.files) for trial in run.trials):
        yield text(f"To unpack its files ({files}): hoplab files {short} -o FOLDER", "dim")
    if whole:
        yield from _recovery(run)
    yield from _notes(run, _MOST_NOTES if details else _FIRST_NOTES)
    yield from expectation_lines(run)
    if not details and run.trials:
        yield text(f"More: hoplab show {short} --details, or hoplab report {short}", "dim")
    elif whole and run.trials[1:]:
        yield text(f"One trial in detail: hoplab show {short} --trial N", "dim")


def _figures(run: RunResult, *, details: bool) -> Iterator[RenderableType]:
    yield from render_proofs(run.trials, details=details)
    has_succeeded = any(trial.status == "succeeded" for trial in run.trials)
    if has_succeeded and not details:
        yield from answer(run)
        yield from (text(note, "dim") for note in remarks.caveats(run))
        return
    # The routing's tables sum up what would be hundreds of rows.
    is_summed_up = (
        bool(run.trials[1:])
        and has_many_alike(run.trials)
        and all(t.routing for t in run.trials if t.is_believable)
    )
    if tables := list(figure_tables(run.trials, only_cost=is_summed_up)):
        for grid in tables:
            yield from (grid, "") if grid.columns else ()
        if len(run.trials) == 1:
            yield from _routing(run)
            yield from trial_tables(run.trials[0]) if details else ()
        else:
            yield from benchmark_tables(run.trials)
            yield from path_tables(run.trials)
            yield from () if is_summed_up else interval_table(run)
            yield from _routing(run)
        yield from (text(note, "dim") for note in remarks.sources(run))


def _routing(run: RunResult) -> Iterator[RenderableType]:
    if any(trial.routing for trial in run.trials):
        for text_table in routing_tables(RunCases(run).of_trials):
            yield from (heading(text_table.title), *table_parts(text_table))


def _recovery(run: RunResult) -> Iterator[RenderableType]:
    if (table := recovery.table(run)).rows:
        yield from ("", heading(table.title))
        yield from (text(f"{at} UTC  {what}: {why}") for at, what, why in table.rows[:_MOST_NOTES])
        if len(table.rows) > _MOST_NOTES:
            yield f"{len(table.rows) - _MOST_NOTES} more are in --json."


def _notes(run: RunResult, most: int) -> Iterator[RenderableType]:
    notes = [text(error, "red") for error in remarks.errors(run)]
    notes += [text(warning, "yellow") for warning in remarks.warnings(run)]
    yield from notes[:most]
    if len(notes) > most:
        where = "--json" if most == _MOST_NOTES else "--details"
        yield text(f"{len(notes) - most} more errors and warnings are in {where}.", "yellow")


def _heading(run: RunResult) -> Iterator[Text]:
    line = text(run.name, "bold") + Text(": ", "not bold") + status(run.status)
    facts = [f"{run.trials_finished} of {run.trials_planned} trials", f"seed {run.seed}"]
    if run.started_at and run.finished_at:
        facts[0] += f" in {(run.finished_at - run.started_at).total_seconds():.1f} s"
        facts[0] += " with its pauses" * bool(run.resumptions)
    if virtual := sum(node.virtual for node in run.nodes.values()):
        facts.insert(1, f"{virtual} virtual nodes")
    if real := [f"{role}={node.name}" for role, node in run.nodes.items() if not node.virtual]:
        facts.insert(1, " ".join(real))
    yield line
    yield text(f"Run {run.id}, {local_time(run.created_at)}")
    yield text(", ".join(facts))
    yield from (text(f"Tags: {' '.join(run.tags)}"),) * bool(run.tags)
    yield from (text(f"Note: {line}") for line in run.note.splitlines())
    if emulations := [trial.emulation for trial in run.trials if trial.emulation]:
        media = sorted({f"{each.medium['type']} air" for each in emulations if each.medium})
        devices = dict.fromkeys(emulations[0].devices.values())
        yield text(f"Emulated: {', '.join([*media, *devices])}")
    yield from map(text, dict.fromkeys(describe_radio(t.radio) for t in run.trials if t.radio))
    if run.imported:
        yield text("Imported from a bundle")
    if run.waiting_for:
        yield text(f"It waits for {run.waiting_for}.", "yellow")
    if run.error:
        yield text(run.error, "red")
