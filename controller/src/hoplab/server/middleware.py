"""What every request passes first: the limits on size and rate, and the question of who asks.

Whatever is not listed here as open is closed, also a route that forgets to ask for a role.
"""

import asyncio
import math
import re

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from hoplab.model import limits
from hoplab.output.bundle.archive import LARGEST_IMPORT
from hoplab.server.auth.access import Caller
from hoplab.server.error_handlers import Stopping, explain
from hoplab.server.store import tokens
from hoplab.server.store.database import OUTAGE, Database
from hoplab.server.web import pages, sign_in
from hoplab.util.throttle import Buckets

_OPEN = {"/healthz", "/join", "/docs", "/redoc", "/openapi.json", "/sign-in", "/sign-out"}
_OPEN_FOLDERS = ("/static/", "/static-offline-docs/")
_AGENTS = "/api/v1/agent"
_OTHER_TOKENS = {"metrics": "/metrics", "enrol": "/api/v1/agents/[^/]+"}
"""The paths that each may read."""
# JSON may spend six bytes on each byte of a file.
_LARGEST_REQUEST = 8 * limits.FILE_BYTES
_LARGEST_EXPERIMENT = _LARGEST_REQUEST + 3 * (limits.SHIPPED_BYTES + limits.TRACE_BYTES) // 2
_LARGER = {"/api/v1/bundles": LARGEST_IMPORT} | {
    f"/api/v1/{name}": _LARGEST_EXPERIMENT for name in ("runs", "validate", "plan")
}
# A form spends three bytes on some of base64's characters.
_LARGER |= dict.fromkeys(("/new", "/new/check"), 5 * _LARGEST_EXPERIMENT // 4)
_PER_SECOND, _BURST = 100, 1000
_REFUSALS_PER_SECOND, _REFUSALS_BURST = 5, 300
_PATIENCE_SECONDS = 0.25
"""A request beyond the rate is held back, so a script that asks in turn is only slowed."""


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


class RequestGuard:
    def __init__(self, app: ASGIApp, database: Database) -> None:
        self._app, self._database = app, database
        self._requests = Buckets(_PER_SECOND, _BURST)
        self._refusals = Buckets(_REFUSALS_PER_SECOND, _REFUSALS_BURST)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def noting(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._answer(scope, receive, noting)
        except asyncio.CancelledError:
            # A server that stops cancels what is under way, such as long polls, and would say 500.
            if scope["type"] != "http" or has_begun:
                raise
            await (await explain(Request(scope), Stopping()))(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp = self._app
        if scope["type"] == "http":
            try:
                answer = await self._objection(request := Request(scope)) or answer
            except OUTAGE as error:
                answer = await explain(request, error)
        elif scope["path"] != _AGENTS:
            answer = WebSocketClose()
        await answer(scope, receive, send)

    async def _objection(self, request: Request) -> Response | None:
        path, address = request.scope["path"], request.client.host if request.client else ""
        # By the announced length, before the body is read.
        limit = _LARGER.get(path, _LARGEST_REQUEST)
        if "transfer-encoding" in request.headers:
            return _refuse(411, "give a Content-Length")
        if int(request.headers.get("content-length", 0)) > limit:
            return _refuse(413, f"the request is larger than the limit of {limit} bytes")
        if path in _OPEN or path.startswith(_OPEN_FOLDERS):
            return await _pace(self._requests, f"address {address}")
        if not (caller := await self._identify(request)):
            return await _pace(self._refusals, address, patience=0) or _challenge(request)
        if caller.kind != "user" and not re.fullmatch(_OTHER_TOKENS[caller.kind], path):
            return _refuse(403, f"this needs a user token, not the {caller.kind} token")
        request.state.caller = caller
        return await _pace(self._requests, f"user {caller.user}")

    async def _identify(self, request: Request) -> Caller | None:
        if pages.is_page(request):
            secret = sign_in.secret_of(request)
            return await self._database(tokens.caller_of_session, secret) if secret else None
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return await self._database(tokens.caller_of, token) if scheme.lower() == "bearer" else None


def _challenge(request: Request) -> Response:
    if pages.is_page(request):
        return sign_in.ask(request)
    why = "the token is missing or unknown, has expired, or was revoked"
    return _refuse(401, why, {"WWW-Authenticate": "Bearer"})


async def _pace(buckets: Buckets, key: str, patience: float = _PATIENCE_SECONDS) -> Response | None:
    if (wait := buckets[key].take(patience)) > patience:
        return _refuse(429, "too many requests", {"Retry-After": str(math.ceil(wait))})
    if wait:
        await asyncio.sleep(wait)
    return None
