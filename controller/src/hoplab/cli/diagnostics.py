"""Verbs that look at a lab before it is used."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from hoplab.cli.output import replacing, write_whole
from hoplab.cli.run import run_made_up
from hoplab.cli.shared import AsJson, ControllerUrl, Local, connect, print_json
from hoplab.errors import BadInput, HoplabError, printable

_VIRTUAL_NODES = ["v1", "v2", "v3", "v4"]


def doctor(as_json: AsJson = False, local: Local = False, controller: ControllerUrl = None) -> None:
    """Say what this machine can do, what is missing, and the command that fixes it.

    With a controller set, it checks that instead, and each of its nodes.
    """
    from hoplab.lab.doctor import OPTIONAL, check_controller, check_machine
    from hoplab.output.terminal.checks import print_checks

    token = os.environ.get("HOPLAB_TOKEN", "")
    remote = controller and not local and check_controller(controller, token)
    checks, nodes = remote or (check_machine(), [])
    healthy = all(check.found or check.ability in OPTIONAL for check in checks)
    if as_json:
        listed = {"checks": [check.model_dump() for check in checks]}
        listed["nodes"] = [node.model_dump(include={"name", "state", "checks"}) for node in nodes]
        print(json.dumps({"healthy": healthy} | listed, indent=2))
    else:
        print_checks(checks, nodes)
    if not healthy:
        raise typer.Exit(1)


def survey(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NODE]...", help="The nodes to survey. Default: all that are online."
        ),
    ] = None,
    radio: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE", help="ibss or 802.11s. Default: the network that they are in."
        ),
    ] = None,
    channel: Annotated[int | None, typer.Option(metavar="N", help="The Wi-Fi channel.")] = None,
    tx_power: Annotated[
        str | None, typer.Option(metavar="POWER", help="The transmit power, as in 10dBm.")
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=1000, help="Probes from each node. Default: 20, or 100 with -o."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            readable=False,
            help="Save each link's loss, for an experiment's topology.file and medium.file.",
        ),
    ] = None,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Show who hears whom, with no filter."""
    from hoplab.output.terminal.survey import print_survey, survey_of
    from hoplab.output.twin import as_netjson

    local = local or not controller
    names = (names or _VIRTUAL_NODES) if local else _online(controller, names or [])
    settings = {"type": radio, "channel": channel, "tx_power": tx_power}
    written = {
        "name": "survey",
        "nodes": {name: {} if local else {"name": name} for name in names},
        "topology": {"full": names},
        "radio": {key: value for key, value in settings.items() if value is not None} or None,
        "measure": [{"type": "survey", "count": count or (100 if output else 20)}],
    }
    result = run_made_up(written, None if local else controller)
    if not (found := survey_of(result)):
        raise HoplabError(result.error or f"the survey was {result.status}")
    (print_json if as_json else print_survey)(found)
    if output:
        write_whole(output, as_netjson(found).encode())
        print(f"wrote {output}", file=sys.stderr)


def selftest(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NODE]...", help="The nodes to test. Default: all real ones."),
    ] = None,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", readable=False, help="The report to write."),
    ] = Path("hoplab-selftest.json"),
    as_json: AsJson = False,
    controller: ControllerUrl = None,
) -> None:
    """Try what a real fleet's nodes claim that they can do, and write a report for bug reports.

    It takes their radios for a few minutes. The exit status is 1 if something failed.
    """
    from hoplab.lab import selftest as checks
    from hoplab.output.terminal.selftest import print_selftest

    if not controller:
        raise BadInput("selftest is for real nodes. Set HOPLAB_CONTROLLER and HOPLAB_TOKEN.")
    said = [""]

    def say(message: str) -> None:
        if message != said[-1]:
            said.append(message)
            print(printable(message), file=sys.stderr)

    # Opened first, so that a file that cannot be written costs no test.
    with replacing(output) as file, connect(controller, local=False) as client:
        real = {node.name: node for node in client.nodes() if not node.virtual}
        chosen = _choose(names or [], real, "enrolled")
        report = checks.selftest(client, [real[name] for name in chosen], say)
        file.write(f"{report.model_dump_json(indent=2)}\n".encode())
    (print_json if as_json else print_selftest)(report)
    print(printable(f"The report is in {output}. It holds no secret or address."), file=sys.stderr)
    if not report.passed:
        raise typer.Exit(1)


def _choose(asked: list[str], present: Iterable[str], state: str) -> list[str]:
    """The nodes that were asked for, however they were spelt, or else all."""
    from hoplab.model.problems import quoted, suggest
    from hoplab.model.section import fold

    known = {fold(name): name for name in present}
    for name in asked:
        if fold(name) not in known:
            hint = suggest(name, known.values(), state.title())
            raise BadInput(f"no node {quoted(name)} is {state}. {hint}")
    return list(dict.fromkeys(known[fold(name)] for name in asked) or known.values())


def _online(controller: str | None, asked: list[str]) -> list[str]:
    with connect(controller, local=False) as client:
        online = [node.name for node in client.nodes() if node.state != "offline"]
    if len(names := _choose(asked, online, "online")) < 2:
        raise HoplabError("a survey needs two nodes or more. `hoplab nodes` lists those enrolled.")
    return names
