"""What all pages share: rendering, headers, forms and errors."""

import zlib
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from hoplab.errors import BadInput
from hoplab.model.problems import describe_params
from hoplab.model.tables import number
from hoplab.output.paper.markup import STYLE, templates

_HERE = Path(__file__).parent
_API = ("/api/", "/metrics", "/healthz")
_MOST_FIELDS = 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# In their addresses, so that no browser keeps the files of an earlier version.
_STATIC_VERSION = zlib.crc32(
    b"".join(file.read_bytes() for file in (STYLE, *sorted((_HERE / "static").iterdir())))
)


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    common = {"here": request.url.path, "version": _STATIC_VERSION, "number": number}
    common |= {
        "describe_params": describe_params,
        "caller": getattr(request.state, "caller", None),
        "grafana": request.app.state.controller.dashboard,
    }
    text = templates(_HERE / "templates").get_template(template).render(common | values)
    return HTMLResponse(text.encode(errors="replace"), status, _HEADERS)


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


def is_page(request: Request) -> bool:
    return not request.url.path.startswith(_API)


def error_page(request: Request, status: int, detail: str) -> HTMLResponse:
    return page(request, "error.html", status, detail=detail)


async def _form(request: Request) -> dict[str, str]:
    text = (await request.body()).decode(errors="replace")
    try:
        return dict(parse_qsl(text, keep_blank_values=True, max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise BadInput(f"the form has more than {_MOST_FIELDS} fields") from None


Form = Annotated[dict[str, str], Depends(_form)]
