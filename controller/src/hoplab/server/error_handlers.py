"""Errors as answers. `detail` is always text for a person."""

from dataclasses import asdict
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from psycopg.errors import DiskFull
from pydantic import BaseModel
from sqlalchemy.exc import DBAPIError, NoResultFound

from hoplab.errors import BadInput, Conflict, Forbidden, NoSpace, NotFound, printable
from hoplab.model.problems import InvalidExperiment, quoted
from hoplab.server.store.database import OUTAGE
from hoplab.server.store.disk import REMEDY
from hoplab.server.store.leader import LeadershipLost
from hoplab.server.web import pages

_RELOAD_SECONDS = 3

EXPLAINED = (
    BadInput,
    Conflict,
    NoSpace,
    Forbidden,
    NoResultFound,
    RequestValidationError,
    LeadershipLost,
    *OUTAGE,
)


class Stopping(Exception):
    """The controller stops before it has answered."""


class Explanation(BaseModel):
    detail: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"model": Explanation, "description": description}
    for status, description in (("4XX", "Refused"), (422, "Malformed"), (503, "No database"))
}


async def explain(request: Request, error: Exception) -> Response:
    body: dict[str, Any] = {"detail": str(error)}
    match error:
        case InvalidExperiment():
            status, body["problems"] = 422, [asdict(problem) for problem in error.problems]
        case RequestValidationError():
            places = ((".".join(map(str, e["loc"])), e["msg"]) for e in error.errors()[:20])
            status, body["detail"] = 422, "; ".join(f"{quoted(at)}: {why}" for at, why in places)
        case NoResultFound():
            status, body["detail"] = 404, "it has just been deleted"
        case NotFound():
            status = 404
        case Forbidden():
            status = 403
        case Conflict():
            status = 409
        case BadInput():
            status = 400
        case Stopping():
            status, body["detail"] = 503, "the controller is stopping"
        case NoSpace():
            # Not 503: clients would wait for an end that only the user can bring about.
            status = 507
        case DBAPIError(orig=DiskFull()):
            status, body["detail"] = 507, f"the disk of the controller's database is full. {REMEDY}"
        case _:
            status, body["detail"] = 503, "the controller cannot reach its database"
    body["detail"] = "\n".join(map(printable, body["detail"].split("\n")))
    if pages.is_page(request):
        page = pages.error_page(request, status, body["detail"])
        if status == 503 and request.method == "GET":
            page.headers["Refresh"] = str(_RELOAD_SECONDS)
        return page
    return JSONResponse(body, status)
