"""Validates parts of the tree against their models, and words each mistake for the user."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hoplab.experiment.tree import Node
from hoplab.model import limits
from hoplab.model.problems import InvalidExperiment, KeyPath, Problem, closest, quoted, suggest
from hoplab.model.section import Section, fold

Model = TypeVar("Model", bound=Section)

_EXPECTED = {
    "int_parsing": "a whole number",
    "int_parsing_size": "a smaller number",
    "int_from_float": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "a single value",
    "list_type": "a list, as in [a, b]",
    "dict_type": "a mapping, as in {key: value}",
    "model_type": "a mapping, as in {key: value}",
}
_BOUNDS = {
    "greater_than_equal": "{found} is too small. Use {ge} or more.",
    "greater_than": "{found} is too small. Use more than {gt}.",
    "less_than_equal": "{found} is too large. Use {le} or less.",
    "too_short": "too short. Give at least {min_length}.",
    "too_long": "too long. Give at most {max_length}.",
    "string_too_short": "it is empty. Give a value.",
    "string_too_long": "too long. Use at most {max_length} characters.",
}


class Checker:
    """Collects problems, each once, however many points of the sweep share it."""

    def __init__(self, problems: list[Problem]) -> None:
        self._problems = {(p.line, p.column, p.message): p for p in problems}
        self.roles: dict[str, str] | None = None
        """By folded name. None while `nodes` cannot be read, so that no role is doubted."""

    @property
    def problems(self) -> list[Problem]:
        return sorted(self._problems.values())[: limits.PROBLEMS]

    def report(self, node: Node, path: KeyPath, message: str) -> None:
        self._problems.setdefault((node.line, node.column, message), node.problem(path, message))
        if len(self._problems) >= limits.PROBLEMS:
            last = Problem(node.line, node.column, "", "too many mistakes; stopping here.")
            raise InvalidExperiment([*self.problems, last])

    def expect(self, node: Node, path: KeyPath, expected: str) -> None:
        self.report(node, path, f"expected {expected}, not {_describe(node.plain())}.")

    def keys(self, node: Node, path: KeyPath, known: list[str], required: list[str]) -> None:
        """Reports unknown and missing keys. A misspelt key is one mistake, not two."""
        meant = set()
        for name, key in node.keys.items():
            if fold(name) not in known:
                unknown = f"unknown key {quoted(name)}. {suggest(name, known, 'Keys here')}"
                self.report(key, (*path, name), unknown)
                meant.add(closest(name, known))
        for name in required:
            if not node.key(name) and name not in meant:
                self.report(node, path, f'the key "{name}" is missing. Add it.')

    def section(self, model: type[Model], node: Node, path: KeyPath) -> Model | None:
        if not isinstance(node.value, dict):
            self.expect(node, path, f"a mapping with the keys {', '.join(model.key_names())}")
            return None
        fields = zip(model.key_names(), model.model_fields.values(), strict=True)
        self.keys(
            node, path, model.key_names(), [key for key, field in fields if field.is_required()]
        )
        return self.values(model, node, path)

    def values(self, model: type[Model], node: Node, path: KeyPath) -> Model | None:
        """Validates the model's own keys in a mapping, and ignores the others."""
        given = {key: child for key in model.key_names() if (child := node.child(key))}
        try:
            data = {key: child.plain() for key, child in given.items()}
            if "type" in data:
                data["type"] = fold(str(data["type"]))
            return model.model_validate(data, context={"roles": self.roles})
        except ValidationError as failure:
            for error in failure.errors():
                where = tuple(part for part in error["loc"] if part != "[key]")
                misspelt = not where and len(given) < len(node.keys)
                if error["type"] == "missing" and len(where) > 1:
                    missing = f'the key "{where[-1]}" is missing. Add it.'
                    self.report(node.nearest(where), (*path, *where[:-1]), missing)
                elif error["type"] != "missing" and not misspelt:
                    self.report(node.nearest(where), (*path, *where), _explain(error))
            return None

    def by_role(self, model: type[Model], node: Node, path: KeyPath) -> dict[str, Model] | None:
        """Validates a mapping from roles to sections."""
        if not isinstance(node.value, dict):
            self.expect(node, path, f"a mapping, as in {{b: {{{model.key_names()[0]}: ...}}}}")
            return None
        sections = {}
        for name, child in node.value.items():
            section = self.section(model, child, (*path, name))
            if self.roles and fold(name) not in self.roles:
                hint = suggest(name, self.roles.values(), "Roles here")
                self.report(node.keys[name], path, f"no role {quoted(name)}. {hint}")
            elif section and self.roles:
                sections[self.roles[fold(name)]] = section
        return sections if len(sections) == len(node.value) else None

    def typed(self, registry: Mapping[str, type[Model]], node: Node, path: KeyPath) -> Model | None:
        """Validates a mapping against the model that its `type` names."""
        if not isinstance(node.value, dict):
            self.expect(node, path, f"a mapping, as in {{type: {next(iter(registry))}}}")
            return None
        if not (kind := node.child("type")):
            self.report(node, path, f'the key "type" is missing. Types: {", ".join(registry)}.')
            return None
        if not (model := registry.get(fold(str(kind.plain())))):
            hint = suggest(str(kind.plain()), registry, "Types here")
            self.report(kind, (*path, "type"), f"unknown type {_describe(kind.plain())}. {hint}")
            return None
        return self.section(model, node, path)


def _describe(value: Any) -> str:
    if value is None:
        return "an empty value"
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    return quoted(value)


def _explain(error: ErrorDetails) -> str:
    kind, found, context = error["type"], _describe(error["input"]), error.get("ctx", {})
    if error["input"] is None:
        return "it has no value. Give one, or remove the key."
    if kind == "value_error":
        return str(context["error"])
    if kind in _EXPECTED:
        return f"expected {_EXPECTED[kind]}, not {found}."
    if kind in _BOUNDS:
        return _BOUNDS[kind].format(found=found, **context)
    return f"{error['msg']}."
