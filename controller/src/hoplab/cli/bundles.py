"""Verbs that take data out, check it and bring it in."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from hoplab.cli.output import replacing
from hoplab.cli.shared import AsJson, ControllerUrl, Local, connect, print_json
from hoplab.errors import BadInput

if TYPE_CHECKING:
    from hoplab.output.bundle.contents import Contents

BundleFile = Annotated[Path, typer.Argument(metavar="BUNDLE", readable=False)]


class Format(StrEnum):
    csv = "csv"
    parquet = "parquet"
    bundle = "bundle"


def is_file(what: str) -> bool:
    """No run's id has a dot or a slash."""
    return "." in what or os.sep in what or os.path.isfile(what)  # noqa: PTH113


def open_input(file: Path) -> IO[bytes]:
    """It stays open until the command ends. A pipe is copied, since a ZIP is read from its end."""
    try:
        if (stream := file.open("rb")).seekable():
            return stream
        shutil.copyfileobj(stream, copy := tempfile.TemporaryFile())  # noqa: SIM115
        return copy
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None


def bundle_of(run: str, controller: str | None, local: bool) -> IO[bytes]:
    if is_file(run):
        return open_input(Path(run))
    with connect(controller, local) as client:
        return client.bundle(run)


def verified(bundle: IO[bytes], filename: str) -> "Contents":
    from hoplab.output.bundle.verify import open_verified

    return open_verified(bundle, filename)


def contents_of(runs: Sequence[str], controller: str | None, local: bool) -> list["Contents"]:
    from hoplab.output.paper.joined import check_joinable

    with contextlib.ExitStack() as stack:
        # The one-machine lab starts once for all, and not at all for files.
        client = (
            None if all(map(is_file, runs)) else stack.enter_context(connect(controller, local))
        )
        files = [
            client.bundle(r) if client and not is_file(r) else open_input(Path(r)) for r in runs
        ]
    found = list(map(verified, files, runs))
    check_joinable([contents.result for contents in found])
    return found


def export(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs or bundles.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="PATH", readable=False, help="The file to write."),
    ],
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="Default: the format that PATH's extension names.",
        ),
    ] = None,
    figures: Annotated[
        bool, typer.Option("--figures", help="Write a row for each figure, not for each sample.")
    ] = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Write runs as one tidy table, or a run as a bundle that others can verify and replay."""
    form = form or Format.__members__.get(output.suffix[1:].lower(), Format.bundle)
    if figures and form == Format.bundle:
        raise BadInput("--figures is for csv and parquet. A bundle holds everything.")
    if form == Format.bundle:
        if runs[1:]:
            raise BadInput("a bundle holds one run. Export several as csv or parquet.")
        (bundle := bundle_of(runs[0], controller, local)).seek(0)
        with replacing(output) as out:
            shutil.copyfileobj(bundle, out)
        return
    from hoplab.output.export import table_of
    from hoplab.output.table import write_csv, write_parquet

    table = table_of(contents_of(runs, controller, local), figures=figures)
    with replacing(output) as out:
        (write_csv if form == Format.csv else write_parquet)(table, out)


def verify(file: BundleFile, as_json: AsJson = False) -> None:
    """Check a bundle offline: its parts, its signatures, and that its samples give its figures."""
    from hoplab.output.bundle.verify import verify as check
    from hoplab.output.terminal.verification import print_verification

    found = check(open_input(file), str(file))
    (print_json if as_json else print_verification)(found)
    if not found.verified:
        raise typer.Exit(1)


def take_in(
    file: BundleFile,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Verify a bundle, and add its run to this lab's."""
    verified(data := open_input(file), str(file))
    with connect(controller, local) as client:
        run = client.take_in(data)
    if as_json:
        print_json(run)
    else:
        print(f"run {run.id} is here")
