"""Routes for a machine that joins the lab: the script that it runs, and the agent's program."""

import shlex
from importlib import resources

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, PlainTextResponse

from hoplab.errors import NotFound
from hoplab.model.problems import quoted
from hoplab.server.agents.builds import ARCHITECTURES
from hoplab.server.api.context import Parts
from hoplab.util.signatures import pin_for_curl

router = APIRouter(prefix="/agents", tags=["nodes"])


def script(parts: Parts, request: Request) -> PlainTextResponse:
    """The script that `hoplab node join` has a new node run. Needs no token."""
    digests = {each: parts.builds.digest(each) or "" for each in set(ARCHITECTURES.values())}
    builds = (f"{machine} {each} {digests[each]}" for machine, each in ARCHITECTURES.items())
    settings = {
        # As the node reached it, since the controller may not know its own address.
        "controller": f"{request.url.scheme}://{request.url.netloc}",
        "pin": pin_for_curl(parts.keys.pin),
        "builds": "\n".join(builds),
    }
    lines = "\n".join(f"{name}={shlex.quote(value)}" for name, value in settings.items())
    text = resources.files(__package__).joinpath("join.sh").read_text()
    return PlainTextResponse(text.replace("#SETTINGS", lines))


@router.get("/{architecture}", response_class=FileResponse)
def download(parts: Parts, architecture: str) -> FileResponse:
    """The static agent for x86_64, aarch64 or armv7. An enrolment token will do."""
    if not (program := parts.builds.program(architecture)):
        raise NotFound(f"no agent for {quoted(architecture)}. `make dist` builds them.")
    return FileResponse(program, media_type="application/octet-stream")
