"""Verbs for working by hand on a standing network."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hoplab.cli.shared import AsJson, ControllerUrl, Details, Local, connect, group, print_json
from hoplab.errors import BadInput

if TYPE_CHECKING:
    from hoplab.standing import StandingNetwork

Role = Annotated[str, typer.Argument(metavar="ROLE")]
Other = Annotated[str, typer.Argument(metavar="OTHER")]
Which = Annotated[
    str | None, typer.Option("--run", metavar="RUN", help="Which network, if you hold several.")
]
_INTERRUPTED = 130

links = group("Cut and restore the links of a standing network, or make them lossy.")


@contextlib.contextmanager
def _network(run: str | None, controller: str | None, local: bool) -> Iterator["StandingNetwork"]:
    from hoplab.standing import StandingNetwork

    with connect(controller, local) as client:
        yield StandingNetwork.find(client, run)


def _attach(network: "StandingNetwork", role: str, run: list[str] | None, wanted: bool) -> None:
    from hoplab.cli import terminal

    size, term = terminal.size() if wanted else None, os.environ.get("TERM", "")
    term = term if size and re.fullmatch(r"[\w.+-]{1,60}", term) else "dumb"
    try:
        with network.open(role, run, terminal=size, term=term) as session:
            raise typer.Exit(terminal.attach(session, has_terminal=bool(size)))
    except KeyboardInterrupt:
        raise typer.Exit(_INTERRUPTED) from None


def shell(
    role: Role, run: Which = None, local: Local = False, controller: ControllerUrl = None
) -> None:
    """Open a shell on a role of your standing network.

    Roles resolve by name there. It opens as soon as the network is set up, so you can watch a
    daemon look for its routes.
    """
    with _network(run, controller, local) as network:
        _attach(network, role, None, True)


def execute(
    role: Role,
    program: Annotated[list[str], typer.Argument(metavar="-- PROGRAM...")],
    run: Which = None,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Run one program on a role of your standing network.

    It waits until the network stands, and passes on input, output and exit status.
    """
    with _network(run, controller, local) as network:
        network.wait()
        # As a program in a terminal expects: it writes line by line, and gets Ctrl-C itself.
        _attach(network, role, program, sys.stderr.isatty())


def capture(
    role: Role,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", readable=False, help="Default: stdout."),
    ] = None,
    snap: Annotated[
        int, typer.Option(min=64, max=65535, metavar="BYTES", help="How much of each frame.")
    ] = 65535,
    run: Which = None,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Stream a role's frames as pcap, until Ctrl-C."""
    if not output and sys.stdout.isatty():
        raise BadInput("pcap is not text. Give -o FILE, or pipe it into `wireshark -k -i -`.")
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        network = stack.enter_context(_network(run, controller, local))
        session = stack.enter_context(network.open(role, snap=snap))
        try:
            out = stack.enter_context(output.open("wb")) if output else sys.stdout.buffer
        except OSError as error:
            raise BadInput(f"cannot write {output}: {error.strerror}") from None
        for piece, _ in session.output():
            out.write(piece)
            out.flush()


def measure(
    run: Which = None,
    details: Details = False,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Take the file's measurements on your standing network.

    They become a trial of its run. The network is then set up again, with your shells, files and
    changes of links kept.
    """
    from hoplab.output.terminal.run import print_trial

    with _network(run, controller, local) as network:
        result = network.measure()
    if as_json:
        print_json(result.trials[0])
    else:
        print_trial(result, details=details)
    if result.trials[0].status != "succeeded":
        raise typer.Exit(1)


def go_on(run: Which = None, local: Local = False, controller: ControllerUrl = None) -> None:
    """Let a held trial end, and its run go on."""
    with _network(run, controller, local) as network:
        print(f"trial {network.go_on().trial} goes on", file=sys.stderr)


def _change(run: str | None, controller: str | None, local: bool, **keys: object) -> None:
    with _network(run, controller, local) as network:
        changes = network.change_links(**keys)
    print(f"In force: {', '.join(changes)}" if changes else "All links are as in the file.")


@links.command()
def cut(
    role: Role,
    other: Other,
    run: Which = None,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Cut the link between two roles."""
    _change(run, controller, local, cut=[role, other])


@links.command()
def restore(
    role: Role,
    other: Other,
    run: Which = None,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Bring back a link that was cut."""
    _change(run, controller, local, restore=[role, other])


@links.command()
def loss(
    role: Role,
    other: Other,
    share: Annotated[str, typer.Argument(metavar="SHARE", help="As in 20%. 0 ends the loss.")],
    one_way: Annotated[
        bool, typer.Option("--one-way", help="Lose only the frames from ROLE to OTHER.")
    ] = False,
    run: Which = None,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Drop a share of the frames between two roles, with no retry."""
    from hoplab.standing import loss_keys

    _change(run, controller, local, **loss_keys(role, other, share, one_way=one_way))
