"""The FastAPI application."""

from fastapi import Depends, FastAPI
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from sqlalchemy import select

from hoplab import __version__
from hoplab.server import error_handlers
from hoplab.server.api import access, bundles, experiments, fleet, reservations, runs
from hoplab.server.api.context import Controller, Parts
from hoplab.server.middleware import RequestGuard
from hoplab.server.web import console

# The gate checks it. This is for the API's description.
_BEARER = Depends(HTTPBearer(auto_error=False))


def create_app(controller: Controller) -> FastAPI:
    # The offline variant serves the docs' scripts itself, since labs often have no internet.
    app = FastAPIOffline(
        title="hoplab",
        version=__version__,
        description="Send a user token as `Authorization: Bearer TOKEN`.",
        responses=error_handlers.DOCUMENTED,
    )
    app.state.controller = controller
    for part in (runs, bundles, experiments, fleet, reservations, access):
        app.include_router(part.router, prefix="/api/v1", dependencies=[_BEARER])
    app.get("/metrics", tags=["nodes"], dependencies=[_BEARER], response_class=PlainTextResponse)(
        fleet.metrics
    )
    app.websocket("/api/v1/agent")(fleet.agent)
    app.get("/healthz", tags=["controller"])(health)
    console.attach(app)
    for error in error_handlers.EXPLAINED:
        app.add_exception_handler(error, error_handlers.explain)
    app.add_middleware(RequestGuard, database=controller.database)
    return app


async def health(parts: Parts) -> dict[str, str]:
    """Answers 200 while the controller can reach its database. Needs no token."""
    await parts.database(lambda session: session.scalar(select(1)))
    return {"version": __version__}
