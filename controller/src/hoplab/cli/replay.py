"""`hoplab replay` and `hoplab compare`."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from hoplab.cli.bundles import is_file, open_input, verified
from hoplab.cli.run import conduct
from hoplab.cli.shared import AsJson, ControllerUrl, Local, Priority, Urgency, connect, print_json
from hoplab.errors import BadInput, NotFound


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
    key-establishment-energy. A bundle is imported first.
    """
    from hoplab.experiment.experiment import Experiment
    from hoplab.experiment.load import load
    from hoplab.model.problems import suggest
    from hoplab.model.section import fold
    from hoplab.studies import replay as study

    local = local or not controller
    if short and full:
        raise BadInput("give --short or --full, not both")
    if (name := fold(what)) in study.names():
        source = study.source(
            name, "short" if short else "full" if full else "usual", native=native
        )
        conduct(
            load(source, name),
            lambda client, run: client.submit(
                run, source, name, virtual=local, study=name, priority=priority
            ),
            controller if not local else None,
            as_json=as_json,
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
        conduct(
            Experiment.stored(original.experiment),
            lambda client, run: client.replay(
                original.id, run, virtual=local, priority=priority, allow_commands=allow_commands
            ),
            controller if not local else None,
            as_json=as_json,
        )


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
