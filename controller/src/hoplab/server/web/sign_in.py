"""Signing in with a user token. The browser keeps a session's secret, never the token."""

import re
from urllib.parse import urlencode, urlsplit

from fastapi import APIRouter, HTTPException, Request, Response

from hoplab.server.api.context import Parts
from hoplab.server.store import tokens
from hoplab.server.web.pages import Form, go_to, page

router = APIRouter()


def _cookie(request: Request) -> str:
    """Cookies know no ports, and one machine may have several labs."""
    return f"hoplab-{request.app.state.controller.keys.authority_key[:4].hex()}"


def secret_of(request: Request) -> str:
    return request.cookies.get(_cookie(request), "")


async def refuse_other_sites(request: Request) -> None:
    """For cookies, another server on this host is the same site, so the origin decides."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        own = site == "same-origin"
    else:
        own = headers.get("origin", "").partition("://")[2] == headers.get("host")
    if request.method != "GET" and not own:
        raise HTTPException(403, "this request did not come from the console's own pages")


def ask(request: Request) -> Response:
    wanted = urlsplit(str(request.url))._replace(scheme="", netloc="").geturl()
    return go_to(
        f"/sign-in?{urlencode({'then': wanted})}" if request.method == "GET" else "/sign-in"
    )


@router.get("/sign-in")
async def form(request: Request, then: str = "/") -> Response:
    return page(request, "sign_in.html", then=then, refused=False)


@router.post("/sign-in")
async def sign_in(request: Request, parts: Parts, given: Form) -> Response:
    then, token = given.get("then", "/"), given.get("token", "").strip("\ufeff")
    if not (secret := await parts.database(tokens.open_session, token)):
        return page(request, "sign_in.html", 401, then=then, refused=True)
    answer = go_to(then if re.fullmatch(r"/\w[\w/?&=%+.-]*", then, re.ASCII) else "/")
    life, secure = int(tokens.SESSION_LIFE.total_seconds()), request.url.scheme == "https"
    answer.set_cookie(_cookie(request), secret, life, secure=secure, httponly=True, samesite="lax")
    return answer


@router.post("/sign-out")
async def sign_out(request: Request, parts: Parts) -> Response:
    await parts.database(tokens.close_session, secret_of(request))
    answer = go_to("/sign-in")
    answer.delete_cookie(_cookie(request))
    return answer
