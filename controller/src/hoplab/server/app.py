"""The FastAPI application."""

import functools
from collections.abc import Callable
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic.json_schema import JsonSchemaMode, models_json_schema
from sqlalchemy import select

from hoplab import __version__
from hoplab.kinds.measurements import MEASUREMENTS
from hoplab.server import error_handlers
from hoplab.server.api import access, bundles, experiments, fleet, held, join, reservations, runs
from hoplab.server.api.context import Controller, Parts
from hoplab.server.middleware import RequestGuard
from hoplab.server.web import console

# The gate checks it. This is for the API's description.
_BEARER = Depends(HTTPBearer(auto_error=False))
_OUTPUT: JsonSchemaMode = "serialization"


def create_app(controller: Controller) -> FastAPI:
    # The offline variant serves the docs' scripts itself, since labs often have no internet.
    app = FastAPIOffline(
        title="hoplab",
        version=__version__,
        description="Send a user token as `Authorization: Bearer TOKEN`.",
        responses=error_handlers.DOCUMENTED,
    )
    app.state.controller = controller
    for part in (runs, held, bundles, experiments, fleet, join, reservations, access):
        app.include_router(part.router, prefix="/api/v1", dependencies=[_BEARER])
    app.get("/metrics", tags=["nodes"], dependencies=[_BEARER], response_class=PlainTextResponse)(
        fleet.metrics
    )
    app.websocket("/api/v1/agent")(fleet.agent)
    app.get("/join", tags=["nodes"], response_class=PlainTextResponse)(join.script)
    app.get("/healthz", tags=["controller"])(health)
    app.get("/api/v1/disk", tags=["controller"], dependencies=[_BEARER])(disk)
    console.attach(app)
    for error in error_handlers.EXPLAINED:
        app.add_exception_handler(error, error_handlers.explain)
    app.add_middleware(RequestGuard, database=controller.database)
    app.openapi = _with_figures(app.openapi)  # type: ignore[method-assign]
    return app


def _with_figures(describe: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
    """Adds to the schema of a measurement's result the figures that its type declares."""

    @functools.cache
    def described() -> dict[str, Any]:
        document, place = describe(), "#/components/schemas/{model}"
        models = [(kind.figures, _OUTPUT) for kind in MEASUREMENTS.values()]
        references, more = models_json_schema(models, ref_template=place)
        schemas = document["components"]["schemas"]
        schemas |= more["$defs"]
        schemas["MeasurementResult"]["allOf"] = [
            {"if": {"properties": {"type": {"const": name}}}, "then": references[model]}
            for name, model in zip(MEASUREMENTS, models, strict=True)
        ]
        return document

    return described


async def health(parts: Parts) -> dict[str, str]:
    """Answers 200 while the controller can reach its database. Needs no token."""
    await parts.database(lambda session: session.scalar(select(1)))
    return {"version": __version__}


async def disk(parts: Parts) -> dict[str, str | None]:
    """`problem` is null while the database's disk has room for more runs."""
    return {"problem": await parts.lack_of_space()}
