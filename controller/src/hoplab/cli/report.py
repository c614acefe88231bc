"""`hoplab report`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from hoplab.cli.bundles import contents_of
from hoplab.cli.output import write_whole
from hoplab.cli.shared import ControllerUrl, Local
from hoplab.errors import BadInput, printable

_LIST = ".hoplab-files"


def report(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Runs or bundles. Default: the latest run."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.html",
            readable=False,
            help="The page to write. Default: a name with the run's id.",
        ),
    ] = None,
    figures: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            readable=False,
            help="Where PDF, SVG and LaTeX files go. Default: FILE-figures.",
        ),
    ] = None,
    plots: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", readable=False, help="Take the section `plots` from this YAML file."
        ),
    ] = None,
    html_only: Annotated[
        bool, typer.Option("--html-only", help="Write only the page, and no folder of figures.")
    ] = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Write a self-contained HTML report, with figures as PDF and SVG and tables as LaTeX.

    Several runs share its tables and plots.
    """
    if figures and html_only:
        raise BadInput("give --figures or --html-only, not both")
    if output and output.suffix.lower() in (".pdf", ".tex", ".svg", ".hoplab", ".yaml", ".yml"):
        raise BadInput(f"the report is HTML. Give a name such as {output.with_suffix('.html')}.")
    from hoplab.experiment.file import read_plots

    specs = read_plots(plots) if plots else None
    contents = contents_of(runs or ["latest"], controller, local)
    from hoplab.output.paper.document import report_of

    made = report_of(contents, specs)
    output = output or Path(f"report-{'-'.join(str(c.result.id)[:8] for c in contents[:3])}.html")
    write_whole(output, made.html.encode())
    written = [output]
    if figures or (not html_only and output.is_file()):
        written.append(folder := figures or output.with_name(f"{output.stem}-figures"))
        _fill(folder, made.files())
    print(printable(f"wrote {' and '.join(map(str, written))}"), file=sys.stderr)


def _fill(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Also removes what an earlier report left there, which would pass for this run's."""
    made = dict(files)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        earlier = (folder / _LIST).read_text("utf-8").split() if (folder / _LIST).exists() else []
        for file in folder.iterdir():
            if file.name in earlier and file.name not in made:
                file.unlink()
    except OSError as error:
        raise BadInput(f"cannot write in {folder}: {error.strerror}") from None
    for name, content in (made | {_LIST: "\n".join(made).encode()}).items():
        write_whole(folder / name, content)
