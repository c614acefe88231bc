"""Verbs that keep servers up."""

import contextlib
import re
import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from hoplab.cli.shared import DatabaseUrl
from hoplab.cli.times import duration
from hoplab.errors import BadInput, HoplabError
from hoplab.model import limits

if TYPE_CHECKING:
    from hoplab.server.auth.keys import Keys


def lab(
    nodes: Annotated[
        int,
        typer.Option(
            min=0,
            max=limits.ROLES,
            help="Virtual nodes to start with. A run adds more if it needs them.",
        ),
    ] = 4,
) -> None:
    """Keep the one-machine lab up, and print its addresses."""
    from hoplab.lab import programs
    from hoplab.lab.connection import Needs, local_lab
    from hoplab.lab.grafana import PASSWORD_FILE

    needs = Needs(nodes=nodes, prometheus=True, scraping=True)
    with local_lab(needs) as running, contextlib.suppress(KeyboardInterrupt):
        addresses = running.addresses
        grafana = addresses.grafana or ""
        if grafana.startswith("http"):
            grafana += f"\nPassword    {running.folder.path / PASSWORD_FILE}\nUser        admin"
        print(
            f"Controller  {addresses.controller}\n"
            f"Console     {addresses.controller}/\n"
            f"Token file  {running.folder.path / 'user.token'}\n"
            f"API docs    {addresses.controller}/docs\n"
            f"Prometheus  {addresses.prometheus}\n"
            f"Grafana     {grafana}\n"
            f"Logs        {running.folder.log('lab').parent}\n"
            f"The lab is up with {nodes} virtual nodes. Use `hoplab run` in another terminal."
            " Ctrl-C stops it.",
            flush=True,
        )
        running.wait_for_end()
        raise HoplabError(f"the lab stopped: {programs.last_words(running.folder.log('lab'))}")


def serve(
    listen: Annotated[
        str,
        typer.Option(
            metavar="HOST:PORT", help="Where to listen. Any address but loopback uses TLS."
        ),
    ] = "0.0.0.0:8470",
    database_url: DatabaseUrl = None,
    lease: Annotated[
        str, typer.Option(metavar="TIME", help="A node restores itself after this much silence.")
    ] = "30s",
    grafana_url: Annotated[
        str | None,
        typer.Option(
            envvar="HOPLAB_GRAFANA_URL",
            metavar="URL",
            help="Grafana's address, for links to its dashboards.",
        ),
    ] = None,
    advertise: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Where other controllers reach this one."),
    ] = None,
) -> None:
    """Run the controller of a real lab. Controllers that share a database fail over."""
    import asyncio

    from hoplab.lab import standalone

    lease_seconds = int(duration("--lease", lease).total_seconds())
    if not 3 <= lease_seconds <= 3600:
        raise BadInput("--lease: use 3s to 1h.")
    if (grafana := grafana_url and grafana_url.strip().rstrip("/")) and not re.match(
        "https?://", grafana
    ):
        raise BadInput("--grafana-url: write it as http://HOST:PORT.")
    settings = standalone.Settings(listen, database_url, lease_seconds, grafana or None, advertise)
    asyncio.run(standalone.serve(settings, _announce))


def _announce(url: str, keys: "Keys") -> None:
    print(
        f"Controller  {url}\n"
        f"Console     {url}/\n"
        f"API docs    {url}/docs\n"
        f"Metrics     {url}/metrics, with the token in {keys.token_file('metrics')}\n\n"
        "`hoplab node join` prints a command that installs and enrols a node.\n"
        f"To do that by hand, copy {keys.token_file('enrol')} to it and run there, as root:\n"
        f"  hoplab-agent run --controller {url} --token-file enrol.token --interface wlan0\n\n"
        "To run experiments:\n"
        f"  export HOPLAB_CONTROLLER={url}\n"
        f"  export HOPLAB_TOKEN=$(cat {shlex.quote(str(keys.token_file('user')))})",
        flush=True,
    )
