"""Queuing a run, following it to its end, and showing how it ended."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

import typer

from hoplab.cli.shared import connect, print_json
from hoplab.errors import HoplabError, NotFound
from hoplab.util.words import counted

if TYPE_CHECKING:
    from hoplab.client import Client
    from hoplab.experiment.experiment import Experiment
    from hoplab.lab.claims import Claim
    from hoplab.model.results.run import RunResult
    from hoplab.output.terminal.progress import ProgressDisplay

Submit = Callable[["Client", UUID], object]


def conduct(
    experiment: "Experiment",
    submit: Submit,
    controller: str | None,
    *,
    as_json: bool,
    detach: bool = False,
    run_id: UUID | None = None,
    details: bool = False,
    logs: bool = False,
) -> None:
    """Starts a run, follows it and shows its result. Without a controller, on this machine."""
    if detach:
        start_detached(experiment, submit, controller, as_json=as_json, run_id=run_id)
    else:
        result = see_through(experiment, submit, controller, run_id, logs=logs)
        report(result, as_json=as_json, details=details)


def report(result: "RunResult", *, as_json: bool, details: bool = False) -> None:
    """Prints the result, and gives the command its exit status."""
    from hoplab.output.terminal.run import print_run

    if as_json:
        print_json(result)
    else:
        print_run(result, details=details)
    missed = sum(not expectation.met for expectation in result.expectations)
    if result.status != "succeeded" or missed:
        why = result.error or result.status
        if result.status == "succeeded":
            why = f"{missed} of {len(result.expectations)} expectations were missed"
        if as_json:
            print(HoplabError(why).for_terminal(), file=sys.stderr)
        raise typer.Exit(1)


def start_detached(
    experiment: "Experiment",
    submit: Submit,
    controller: str | None,
    *,
    as_json: bool,
    run_id: UUID | None = None,
) -> None:
    run_id = run_id or uuid4()
    with _lab_for(experiment, run_id, controller) as (client, display, claim):
        submit(client, run_id)
        if claim:
            claim.detach()
        display.tell(client.links(run_id))
        queued = client.progress(run_id)
    where = f"--controller {controller}" if controller else "--local"
    print(f"To follow it: hoplab follow {str(run_id)[:8]} {where}", file=sys.stderr)
    (print_json if as_json else print)(queued if as_json else run_id)


def see_through(
    experiment: "Experiment",
    submit: Submit,
    controller: str | None,
    run_id: UUID | None = None,
    *,
    logs: bool = False,
) -> "RunResult":
    run_id = run_id or uuid4()
    with _lab_for(experiment, run_id, controller) as (client, display, claim):
        try:
            submit(client, run_id)
            with _attached(claim):
                _show_progress(client, run_id, display, logs=logs)
        except KeyboardInterrupt:
            display.say("cancelling; press Ctrl-C again to leave at once")
            try:
                client.stop(run_id)
            except NotFound:
                raise KeyboardInterrupt from None
        return client.result(run_id)


def watch(client: "Client", run: str) -> "RunResult":
    """Follows a run that is not this command's, so Ctrl-C does not cancel it."""
    from hoplab.experiment.experiment import Experiment
    from hoplab.output.terminal.progress import ProgressDisplay

    found = client.result(run)
    try:
        with ProgressDisplay(Experiment.stored(found.experiment)) as display:
            _show_progress(client, found.id, display)
    except KeyboardInterrupt:
        hint = f"`hoplab cancel {str(found.id)[:8]}` stops it"
        raise HoplabError(f"interrupted. The run was not cancelled; {hint}.") from None
    return client.result(found.id)


def _show_progress(
    client: "Client", run_id: UUID, display: "ProgressDisplay", *, logs: bool = False
) -> None:
    display.tell(client.links(run_id))
    for event in client.events(run_id) if logs else client.follow(run_id):
        display.show(event)


@contextlib.contextmanager
def _attached(claim: "Claim | None") -> Iterator[None]:
    if claim:
        claim.attach()
    try:
        yield
    except (Exception, SystemExit):
        # Only the command has failed, as when its terminal or its pipe is gone.
        if claim:
            claim.detach()
        raise


@contextlib.contextmanager
def _lab_for(
    experiment: "Experiment", run_id: UUID, controller: str | None
) -> Iterator[tuple["Client", "ProgressDisplay", "Claim | None"]]:
    """Only the one-machine lab needs a claim."""
    from hoplab.lab.connection import Needs, check_fit, claim, is_running
    from hoplab.output.terminal.progress import ProgressDisplay

    if local := not controller:
        check_fit(experiment)
    needs, is_up = Needs(nodes=len(experiment.nodes), prometheus=True), local and is_running()
    try:
        with ProgressDisplay(experiment) as display:
            if local and not is_up:
                nodes = counted(needs.nodes, "virtual node")
                display.say(f"starting PostgreSQL, Prometheus and {nodes}")
            with (
                connect(controller, local, needs) as client,
                claim(run_id) if local else contextlib.nullcontext() as own,
            ):
                yield client, display, own
    except KeyboardInterrupt:
        print("hoplab: interrupted", file=sys.stderr)
        raise typer.Exit(1) from None
