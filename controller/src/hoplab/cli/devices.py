"""Verbs about devices: measuring one, and choosing schemes for it."""

import os
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hoplab.cli.bundles import is_file, open_input, verified
from hoplab.cli.output import write_whole
from hoplab.cli.run import run_made_up
from hoplab.cli.shared import AsJson, ControllerUrl, Local, connect, print_json
from hoplab.errors import BadInput, HoplabError, printable
from hoplab.model import limits

_PROFILED = (
    "rsa-512 rsa-768 rsa-1024 rsa-2048 rsa-3072 ecdsa-sect163k1 ecdsa-prime192v1 ecdsa-secp224r1 "
    "ecdsa-prime256v1 ed25519 ml-dsa-44 ml-dsa-65 slh-dsa-sha2-128f dh-512 dh-1024 dh-2048 dh-3072 "
    "ecdh-secp112r1 ecdh-secp160r1 ecdh-secp224r1 ecdh-prime256v1 ml-kem-768 aes-128"
)
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE.yaml", readable=False, help="The file to write."),
]


class Topic(StrEnum):
    signatures = "signatures"
    group = "group"
    keys = "keys"
    contract = "contract"


class Measure(StrEnum):
    time = "time"
    bytes = "bytes"
    energy = "energy"


def profile(
    node: Annotated[str, typer.Argument(metavar="NODE")],
    output: Output = None,
    run: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="Use this run or bundle, and measure nothing."),
    ] = None,
    count: Annotated[
        int, typer.Option(min=1, max=10_000, help="How often to time each operation.")
    ] = 20,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Time a node's cryptography, and write a device profile that `emulate` can name.

    Without -o it goes to stdout. On the one-machine lab, a virtual node stands in.
    """
    from hoplab.engine.analysis.profile import profile_of
    from hoplab.experiment.write import as_yaml

    local = local or not controller
    if run and is_file(run):
        result = verified(open_input(Path(run)), run).result
    elif run:
        with connect(controller, local) as client:
            result = client.result(run)
    else:
        step = {"type": "crypto", "node": node, "schemes": _PROFILED.split(), "keygen": False}
        keys = {"nodes": {node: {} if local else {"name": node}}, "topology": {"full": [node]}}
        measure = [step | {"count": count, "timeout": "2h"}]
        written = {"name": f"profile of {node}", **keys, "measure": measure}
        result = run_made_up(written, None if local else controller)
        if result.status != "succeeded":
            raise HoplabError(result.error or f"the run was {result.status}")
    text = as_yaml(profile_of(result, node))
    if output:
        write_whole(output, text.encode())
    else:
        print(text, end="")


def _route_lengths(text: str) -> list[int]:
    lengths: list[int] = []
    for part in text.split(",")[:1000]:
        match = re.fullmatch(r"\s*([0-9]{1,3})\s*(?:-\s*([0-9]{1,3})\s*)?", part)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= limits.HOPS:
            raise BadInput(f"--hops: give lengths from 1 to {limits.HOPS}, as in 3, 1-6 or 2,2,5.")
        lengths += range(int(match[1]), int(match[2] or match[1]) + 1)
    return lengths


def advise(
    device: Annotated[str, typer.Argument(metavar="DEVICE", help="A profile's name or file.")],
    hops: Annotated[
        str, typer.Option(metavar="LIST", help="Route lengths, as in 1-6 or 2,2,5.")
    ] = "3",
    group: Annotated[int, typer.Option(min=2, max=10_000, help="Nodes in the group.")] = 10,
    senders: Annotated[
        int | None, typer.Option(min=1, help="How many of the group send. Default: all.")
    ] = None,
    traffic: Annotated[float, typer.Option(min=0.001, max=1e6, help="Packets a second.")] = 10,
    level: Annotated[int, typer.Option(min=1, max=256, help="Bits of security.")] = 112,
    by: Annotated[
        Measure, typer.Option(case_sensitive=False, help="What to rank by.")
    ] = Measure.time,
    check: Annotated[
        Topic, typer.Option(case_sensitive=False, help="What -o writes an experiment for.")
    ] = Topic.signatures,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Rank schemes for a device with the papers' models, and write an experiment to check it."""
    from hoplab.experiment.file import start_of
    from hoplab.experiment.profiles import read_profile
    from hoplab.experiment.write import as_yaml
    from hoplab.output.terminal.advice import print_advice
    from hoplab.studies.advice import checks, rankings
    from hoplab.studies.advice.question import Question

    if (senders or 0) > group or traffic != traffic:
        raise BadInput("--senders cannot be more than --group, and --traffic must be a number.")
    try:
        profile = read_profile(device, lambda path: start_of(Path(path)))
    except ValueError as error:
        raise BadInput(str(error)) from None
    question = Question(
        profile, _route_lengths(hops), group, senders or group, traffic, level, by.value
    )
    advice = rankings.advise(question)
    if output:
        named = (
            os.path.relpath(device, output.parent)
            if device.lower().endswith((".yaml", ".yml"))
            else profile.name
        )
        ranking = next(each for each in advice.rankings if each.topic == check)
        write_whole(output, as_yaml(checks.experiment(question, ranking, named)).encode())
    (print_json if as_json else print_advice)(advice)
    hint = (
        f"wrote {output}; check with `hoplab run`"
        if output
        else "-o FILE.yaml writes an experiment that checks this."
    )
    print(printable(hint), file=sys.stderr)
