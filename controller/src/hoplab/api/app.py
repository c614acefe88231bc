"""The FastAPI application: its routes, its errors and its limit on requests."""

from dataclasses import asdict
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from hoplab import __version__
from hoplab.api import bundles, experiments, fleet, runs
from hoplab.api.context import Controller, Parts, token_of_kind
from hoplab.bundle.archive import LARGEST_FILE
from hoplab.errors import BadInput, Conflict, NotFound
from hoplab.spec import limits
from hoplab.spec.problems import InvalidExperiment, quoted
from hoplab.web import console, pages

# JSON may spend six bytes on each byte of a file.
_LARGEST_REQUEST = 8 * limits.FILE_BYTES


def create_app(controller: Controller) -> FastAPI:
    # The offline variant serves the docs' scripts itself, since labs often have no internet.
    app = FastAPIOffline(
        title="hoplab",
        version=__version__,
        description="Send the user token as `Authorization: Bearer TOKEN`.",
    )
    app.state.controller = controller
    for router in (runs.router, bundles.router, experiments.router):
        app.include_router(router, prefix="/api/v1", dependencies=[token_of_kind("user")])
    app.include_router(fleet.router)
    console.attach(app)
    app.get("/healthz", tags=["controller"])(health)
    for error in (BadInput, Conflict, OperationalError, RequestValidationError):
        app.add_exception_handler(error, _explain)
    app.add_middleware(_LimitRequests)
    return app


async def health(parts: Parts) -> dict[str, str]:
    """Answers 200 while the controller can reach its database. Needs no token."""
    await parts.database(lambda session: session.scalar(select(1)))
    return {"version": __version__}


async def _explain(request: Request, error: Exception) -> Response:
    """`detail` is always text for a person."""
    body: dict[str, Any] = {"detail": str(error)}
    match error:
        case InvalidExperiment():
            status, body["problems"] = 422, [asdict(problem) for problem in error.problems]
        case RequestValidationError():
            places = ((".".join(map(str, e["loc"])), e["msg"]) for e in error.errors()[:20])
            status, body["detail"] = 422, "; ".join(f"{quoted(at)}: {why}" for at, why in places)
        case OperationalError():
            status, body["detail"] = 503, "the controller cannot reach its database"
        case NotFound():
            status = 404
        case Conflict():
            status = 409
        case _:
            status = 400
    if pages.is_page(request):
        return pages.error_page(request, status, body["detail"])
    return JSONResponse(body, status)


class _LimitRequests:
    """Refuses by the announced length, before the body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            limit = LARGEST_FILE if scope["path"] == "/api/v1/bundles" else _LARGEST_REQUEST
            if "transfer-encoding" in headers:
                answer = JSONResponse({"detail": "give a Content-Length"}, 411)
            elif int(headers.get("content-length", 0)) > limit:
                detail = f"the request is larger than the limit of {limit} bytes"
                answer = JSONResponse({"detail": detail}, 413)
        await answer(scope, receive, send)
