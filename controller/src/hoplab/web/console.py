"""Joins the console's routes to the controller."""

from pathlib import Path

from fastapi import Depends, FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from hoplab.report.paper.markup import STYLE
from hoplab.web import editor, lists, results, runs, sign_in


def attach(app: FastAPI) -> None:
    own_pages_only = Depends(sign_in.refuse_other_sites)
    app.include_router(sign_in.router, include_in_schema=False, dependencies=[own_pages_only])
    for router in (lists.router, editor.router, runs.router, results.router):
        checks = [own_pages_only, Depends(sign_in.require_session)]
        app.include_router(router, include_in_schema=False, dependencies=checks)
    app.add_exception_handler(sign_in.SignedOut, sign_in.ask)

    @app.get("/static/base.css", include_in_schema=False)
    def shared_style() -> Response:
        return FileResponse(STYLE)

    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
