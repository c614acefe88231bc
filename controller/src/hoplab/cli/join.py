"""`hoplab node join`."""

import shlex
import sys
from typing import Annotated
from urllib.parse import urlsplit

import typer

from hoplab.cli.shared import AsJson, ControllerUrl, ask, print_json
from hoplab.cli.times import duration
from hoplab.errors import BadInput


def join(
    country: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="The Wi-Fi country, as in DE. A Raspberry Pi needs one."),
    ] = None,
    expires: Annotated[
        str, typer.Option(metavar="TIME", help="For how long the command works.")
    ] = "1h",
    uses: Annotated[
        int | None, typer.Option(min=1, help="How many nodes it may enrol. Default: any number.")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="Where nodes reach the controller. Default: where you do."
        ),
    ] = None,
    as_json: AsJson = False,
    controller: ControllerUrl = None,
) -> None:
    """Print the command that makes a Pi, a laptop or a phone a node, or upgrades its agent."""
    from hoplab.transport import is_loopback
    from hoplab.util.signatures import pin_for_curl

    if not controller:
        raise BadInput("nodes join a real lab. Set HOPLAB_CONTROLLER and HOPLAB_TOKEN.")
    if country and not (len(country) == 2 and country.isascii() and country.isalpha()):
        raise BadInput("--country: use the two letters of ISO 3166, as in DE.")
    seconds = int(duration("--expires", expires).total_seconds())
    made = ask(
        controller, False, "POST", "tokens", kind="enrol", label="join", seconds=seconds, uses=uses
    )
    url = f"https://{address.removeprefix('https://')}" if address else controller
    url, pin = url.strip().rstrip("/"), pin_for_curl(made["token"].rpartition(".")[2])
    fetch = ["curl", "-fsSk", "--pinnedpubkey", pin, f"{url}/join"]
    run = ["sh", "-s", "--", made["token"], *(["--country", country.upper()] if country else [])]
    command = f"{shlex.join(fetch)} | {shlex.join(run)}"
    if as_json:
        print_json({"command": command, "token": made["name"], "expires_at": made["expires_at"]})
        return
    if not address and is_loopback(urlsplit(url).hostname or ""):
        print(f"Only this machine can reach {url}. For others, give --address.", file=sys.stderr)
    print(f"Paste this on each node within {expires}:", file=sys.stderr)
    print(command)
