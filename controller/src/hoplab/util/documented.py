"""Models whose JSON Schema has the docstrings of their fields.

Pydantic can read them itself, but does so on import, which would slow every command by a fifth.
"""

import ast
import functools
import inspect
import sys
from itertools import pairwise

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema


@functools.cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and field."""
    found = {}
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        for pair in pairwise(node.body) if isinstance(node, ast.ClassDef) else ():
            match pair:
                case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                    found[getattr(node, "name", ""), field] = inspect.cleandoc(text)
    return found


class Documented(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @classmethod
    def docstring_of(cls, field: str) -> str | None:
        owner = next(each for each in cls.__mro__ if field in inspect.get_annotations(each))
        return _docstrings(owner.__module__).get((owner.__name__, field))

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for name, field in cls.model_fields.items():
            if text := cls.docstring_of(name):
                properties[field.alias or name].setdefault("description", text)
        return schema
