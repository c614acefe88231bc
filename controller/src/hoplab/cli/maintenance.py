"""Verbs that back a lab up, restore it, and delete its runs."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from hoplab.cli.bundles import open_input
from hoplab.cli.output import replacing
from hoplab.cli.shared import AsJson, ControllerUrl, DatabaseUrl, Local, connect, print_json
from hoplab.cli.times import duration
from hoplab.errors import BadInput, printable


def backup(
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", readable=False, help="The backup to write."),
    ],
    local: Annotated[bool, typer.Option("--local", help="The one-machine lab.")] = False,
    database_url: DatabaseUrl = None,
) -> None:
    """Write the database, keys and tokens to one file. Runs may go on meanwhile.

    Run it on the controller's machine. Where `hoplab serve` was never used, it takes the
    one-machine lab.
    """
    import asyncio

    from hoplab.lab.backup import write
    from hoplab.util.files import home

    is_real = database_url or os.environ.get("HOPLAB_CONTROLLER") or (home() / "server").exists()
    with replacing(output, 0o600) as out:
        if is_real and not local:
            made = asyncio.run(write("server", database_url, out))
        else:
            made = asyncio.run(write("lab", None, out))
    print(printable(f"wrote {output}, with {made}. It holds private keys."), file=sys.stderr)


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    database_url: DatabaseUrl = None,
) -> None:
    """Restore a backup into a new HOPLAB_HOME or an empty database."""
    import asyncio

    from hoplab.lab import backup

    print(f"restored {asyncio.run(backup.restore(open_input(file), str(file), database_url))}")


def delete(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...")] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Runs that ended more than this long ago, as in 90d."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="With --older-than: delete the runs that it lists.")
    ] = False,
    as_json: AsJson = False,
    local: Local = False,
    controller: ControllerUrl = None,
) -> None:
    """Permanently delete ended runs and their samples.

    --older-than only lists them, unless --yes is given. It spares those that a newer replay is
    compared with.
    """
    from datetime import UTC, datetime

    if bool(runs) == bool(older_than):
        raise BadInput("give either runs or --older-than")
    before = older_than and datetime.now(UTC) - duration("--older-than", older_than)
    with connect(controller, local) as client:
        if before:
            chosen = client.request("GET", "runs/old", params={"before": before.isoformat()})
        else:
            chosen = list(dict.fromkeys(str(client.progress(run).id) for run in runs or []))
        deleting = yes or not before
        for run in chosen:
            if deleting:
                client.delete(run)
            if not as_json:
                print(f"{'deleted' if deleting else 'would delete'} run {run}")
    if as_json:
        print_json({"deleted": deleting, "runs": chosen})
    elif not chosen or not deleting:
        print("Add --yes to delete them." if chosen else "No run is that old.")
