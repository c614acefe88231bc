from collections.abc import Iterator
from typing import Any, cast

from docs.generate.markdown import table
from hoplab.server.api.context import Controller
from hoplab.server.app import create_app


def _inputs(operation: Any, schemas: Any) -> str:
    names = [each["name"] for each in operation.get("parameters", []) if each["in"] == "query"]
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    for each in (body.get("schema", {}), *body.get("schema", {}).get("anyOf", [])):
        names += schemas.get(each.get("$ref", "").rpartition("/")[2], {}).get("properties", {})
    return ", ".join(f"`{name}`" for name in names)


def page() -> Iterator[str]:
    # Describing the routes calls none of them.
    document = create_app(Controller(*cast(Any, [None] * 3))).openapi()
    schemas = document["components"]["schemas"]
    yield "# API reference"
    yield (
        "Send [a token](../guides/lab/access.md) as `Authorization: Bearer TOKEN`. "
        "A controller describes every field at `/docs` and `/openapi.json`. "
        "An error is JSON with a `detail`."
    )
    rows = (
        [
            f"`{method.upper()} {path}`",
            _inputs(each, schemas),
            each.get("description", each["summary"]),
        ]
        for path, methods in document["paths"].items()
        for method, each in methods.items()
    )
    yield table(["Route", "Query and body", "Does"], rows)
