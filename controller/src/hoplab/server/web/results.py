"""Ended runs: plots, downloads and comparisons."""

import asyncio
import functools
import zipfile
from typing import IO, TYPE_CHECKING, Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from hoplab.engine.analysis.compare import compare_runs
from hoplab.errors import BadInput, NotFound
from hoplab.output.comparisons import beside_run
from hoplab.output.paper.joined import MOST_RUNS
from hoplab.server.api.bundles import spooled
from hoplab.server.api.context import Controller, Parts
from hoplab.server.api.runs import RunId
from hoplab.server.store import bundles, history
from hoplab.server.store.database import Database
from hoplab.server.web.pages import page

if TYPE_CHECKING:
    from hoplab.output.paper.document import Report

router = APIRouter()

Download = Literal[
    "report.html", "figures.zip", "samples.csv", "samples.parquet", "result.json", "bundle.hoplab"
]
_INERT = {"Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'"}


@functools.lru_cache(maxsize=4)
def _report_at(database: Database, run: UUID, revision: str) -> "Report":
    # Imported here: Matplotlib is slow to load, and most controllers never draw.
    from hoplab.output.paper.document import Report

    return Report(bundles.contents_of(database, run))


def _report(database: Database, run: UUID) -> "Report":
    return _report_at(database, run, database.transact(history.revision, run))


async def report_of(parts: Controller, run: UUID) -> "Report":
    return await asyncio.to_thread(_report, parts.database, run)


@router.get("/runs/{run}/plots/{name}.svg")
async def plot(parts: Parts, run_id: RunId, name: str) -> Response:
    if name not in (report := await report_of(parts, run_id)).plots:
        raise NotFound("the run has no such plot")
    headers = _INERT | {"Cache-Control": "private, max-age=3600"}
    return Response(await asyncio.to_thread(report.svg, name), 200, headers, "image/svg+xml")


def _write(parts: Controller, run: UUID, what: Download, out: IO[bytes]) -> None:
    database = parts.database
    match what:
        case "report.html":
            out.write(_report(database, run).html.encode())
        case "figures.zip":
            with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, content in _report(database, run).files():
                    archive.writestr(name, content)
        case "result.json":
            out.write(database.transact(history.result, run).model_dump_json(indent=2).encode())
        case "bundle.hoplab":
            bundles.export(database, run, parts.keys, out)
        case _:
            # Imported here: Arrow is large, and most controllers never write a table.
            from hoplab.output.export import table_of
            from hoplab.output.table import write_csv, write_parquet

            table = table_of([bundles.contents_of(database, run)])
            (write_csv if what == "samples.csv" else write_parquet)(table, out)


@router.get("/runs/{run}/download/{what}")
async def download(parts: Parts, run_id: RunId, what: Download) -> Response:
    saved = {"Content-Disposition": f'attachment; filename="{str(run_id)[:8]}-{what}"'}
    write = functools.partial(_write, parts, run_id, what)
    return await spooled(parts, write, "application/octet-stream", saved | _INERT)


@router.get("/report")
async def joined_report(parts: Parts, run: Annotated[list[str] | None, Query()] = None) -> Response:
    """Of the runs that are ticked in the history."""
    if not 0 < len(run or []) <= MOST_RUNS:
        raise BadInput(f"tick 1 to {MOST_RUNS} runs in the history for a report")
    ids = [await parts.database(history.find, each) for each in run or []]

    def write(out: IO[bytes]) -> None:
        from hoplab.output.paper import document

        runs = [bundles.contents_of(parts.database, each) for each in ids]
        out.write(document.report_of(sorted(runs, key=lambda r: r.result.created_at)).html.encode())

    saved = {"Content-Disposition": 'attachment; filename="report.html"'}
    return await spooled(parts, write, "application/octet-stream", saved | _INERT)


@router.get("/compare")
async def compare(
    request: Request, parts: Parts, run: Annotated[list[str] | None, Query()] = None
) -> Response:
    if not run or len(run) != 2:
        raise BadInput("tick two runs in the history to compare them")
    found = [
        await parts.database(history.result, await parts.database(history.find, each))
        for each in run
    ]
    first, second = sorted(found, key=lambda each: each.created_at)
    compared = await asyncio.to_thread(compare_runs, first, second)
    if not compared.comparison:
        raise BadInput("these runs have no point of a sweep with the same measurements in common")
    text_table = beside_run(compared.comparison, ("A", "B"))
    return page(
        request,
        "compare.html",
        runs=(first, second),
        text_table=text_table,
        differences=compared.differences,
    )
