"""`hoplab replay` and `hoplab compare`."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hoplab.cli.bundles import is_file, open_input, verified
from hoplab.cli.following import Submit, conduct, report, see_through, start_detached
from hoplab.cli.shared import (
    AsJson,
    ControllerUrl,
    Detach,
    Local,
    Priority,
    Settings,
    Urgency,
    connect,
    print_json,
)
from hoplab.errors import BadInput, NotFound
from hoplab.model import limits

if TYPE_CHECKING:
    from hoplab.model.results.run import RunResult
    from hoplab.studies.changed import Changed


def replay(
    what: Annotated[str, typer.Argument(metavar="RUN|BUNDLE|STUDY")],
    short: Annotated[
        bool, typer.Option("--short", help="Run a study's short form, in about a minute.")
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Run a study with the paper's sample counts.")
    ] = False,
    native: Annotated[
        bool, typer.Option("--native", help="Run a study without emulating the paper's devices.")
    ] = False,
    settings: Settings = None,
    detach: Detach = False,
    allow_commands: Annotated[
        bool, typer.Option("--allow-commands", help="Run a bundle's programs on this machine.")
    ] = False,
    local: Local = False,
    priority: Urgency = Priority.normal,
    as_json: AsJson = False,
    controller: ControllerUrl = None,
) -> None:
    """Run something again, and compare with the original or the paper.

    The studies are scp-four-pda, cashnet-four-laptops, contract-signing-phones, group-keys and
    key-establishment-energy. A bundle is imported first. With --set, it is another experiment,
    and its name says so.
    """
    from hoplab.experiment.experiment import Experiment
    from hoplab.experiment.load import load
    from hoplab.model.problems import suggest
    from hoplab.model.section import fold
    from hoplab.studies import changed
    from hoplab.studies import replay as study

    local = local or not controller
    remote = None if local else controller
    if short and full:
        raise BadInput("give --short or --full, not both")
    if (name := fold(what)) in study.names():
        source = study.source(
            name, "short" if short else "full" if full else "usual", native=native
        )
        if settings:
            other = changed.of_study(name, source, settings, _read_named)
            conduct(
                other.experiment,
                _submitting(other, local, priority, name),
                remote,
                as_json=as_json,
                detach=detach,
            )
            return
        conduct(
            load(source, name),
            lambda client, run: client.submit(
                run, source, name, virtual=local, study=name, priority=priority
            ),
            remote,
            as_json=as_json,
            detach=detach,
        )
        return
    studies = suggest(what, study.names(), "Studies")
    if short or full or native:
        raise BadInput(f"--short, --full and --native are for studies. {studies}")
    bundle = open_input(Path(what)) if is_file(what) else None
    if bundle is not None:
        verified(bundle, what)
    with connect(controller, local) as first:
        try:
            original = first.result(what if bundle is None else first.take_in(bundle).id)
        except NotFound as error:
            raise NotFound(f"{error} {studies}") from None
        if settings:
            online = None if local else [n for n in first.nodes() if n.state != "offline"]
            source = first.source(original.id)
            other = changed.of_run(original, source, settings, _read_named, online)
            if (
                local
                and original.imported
                and other.experiment.runs_programs
                and not allow_commands
            ):
                raise BadInput(
                    "this run came in a bundle, and would run its author's programs on this "
                    "machine. Read them with `hoplab files --inputs`, and then replay it with "
                    "--allow-commands"
                )
            submit = _submitting(other, local, priority)
            if detach:
                start_detached(other.experiment, submit, remote, as_json=as_json)
            else:
                _report_beside(original, see_through(other.experiment, submit, remote), as_json)
            return
        conduct(
            Experiment.stored(original.experiment),
            lambda client, run: client.replay(
                original.id, run, virtual=local, priority=priority, allow_commands=allow_commands
            ),
            remote,
            as_json=as_json,
            detach=detach,
        )


def _read_named(path: str) -> bytes:
    from hoplab.experiment.file import start_of

    return start_of(Path(path), limits.TRACE_BYTES)


def _submitting(other: "Changed", local: bool, priority: str, study: str | None = None) -> Submit:
    print(other.notice, file=sys.stderr)
    return lambda client, run: client.submit(
        run,
        other.source,
        study or "replay",
        virtual=local,
        files=other.files,
        attachments=other.experiment.files,
        study=study,
        priority=priority,
    )


def _report_beside(original: "RunResult", result: "RunResult", as_json: bool) -> None:
    """The controller compares only replays of the same experiment with their original."""
    from hoplab.engine.analysis.compare import compare_runs
    from hoplab.output.terminal.console import heading, print_parts
    from hoplab.output.terminal.summary import comparison_table

    ids = str(original.id)[:8], str(result.id)[:8]
    try:
        report(result, as_json=as_json)
    finally:
        if as_json:
            print(f"To compare the two: hoplab compare {ids[0]} {ids[1]}", file=sys.stderr)
        elif (found := compare_runs(original, result)).comparison:
            title = heading(f"Beside run {ids[0]}, whose experiment was not the same")
            table = comparison_table(found.comparison, found.differences, ("original", "changed"))
            print_parts(["", title, *table])
        else:
            print(f"It has no point of a sweep with the same measurements as run {ids[0]}.")


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A run or a bundle.")],
    second: Annotated[
        str, typer.Argument(metavar="B", help="The run or bundle to compare it with.")
    ],
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Show which figures moved from A to B, and what differed around them."""
    from hoplab.engine.analysis.compare import compare_runs
    from hoplab.output.terminal.console import print_parts
    from hoplab.output.terminal.summary import comparison_table

    runs = {w: verified(open_input(Path(w)), w).result for w in (first, second) if is_file(w)}
    with contextlib.ExitStack() as stack:
        if stored := [what for what in (first, second) if what not in runs]:
            client = stack.enter_context(connect(controller, local))
            runs |= {what: client.result(what) for what in stored}
    found = compare_runs(runs[first], runs[second])
    if not found.comparison:
        raise BadInput("these runs have no point of a sweep with the same measurements in common")
    if as_json:
        print_json(found)
    else:
        names = (f"A {str(runs[first].id)[:8]}", f"B {str(runs[second].id)[:8]}")
        print_parts(comparison_table(found.comparison, found.differences, names))
