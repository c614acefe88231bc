"""Joins the console's routes to the controller."""

from pathlib import Path

from fastapi import Depends, FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from hoplab.output.paper.markup import STYLE
from hoplab.server.web import editor, lists, maps, results, runs, sign_in


def attach(app: FastAPI) -> None:
    own_pages_only = Depends(sign_in.refuse_other_sites)
    for part in (sign_in, lists, editor, runs, maps, results):
        app.include_router(part.router, include_in_schema=False, dependencies=[own_pages_only])

    @app.get("/static/base.css", include_in_schema=False)
    def shared_style() -> Response:
        return FileResponse(STYLE)

    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
