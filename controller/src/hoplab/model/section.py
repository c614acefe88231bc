"""What the sections of an experiment file are made of."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from hoplab.model.problems import quoted, suggest
from hoplab.util.documented import Documented

_NAME = re.compile(r"\w[\w.-]{0,62}")


class Section(Documented):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        serialize_by_alias=True,
        validate_default=True,
        str_strip_whitespace=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.key_names()
        if (info.context or {}).get("skip_unknown_keys"):
            data = {key: value for key, value in data.items() if fold(key) in known}
        for key in data:
            if fold(key) not in known:
                raise ValueError(f"unknown key {quoted(key)}. {suggest(key, known, 'Keys here')}")
        return {fold(key): value for key, value in data.items()}

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


def fold(text: str) -> str:
    """The form in which keys and names are compared."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def dashed(value: object) -> str:
    """`round robin` and `round_robin` mean `round-robin`."""
    return re.sub("[ _]+", "-", fold(str(value)))


def one_of(*choices: str, what: str) -> BeforeValidator:
    """Accepts the choices in any letter case, and suggests the closest to anything else."""

    def choose(value: object) -> str:
        for choice in choices:
            if fold(str(value)) == fold(choice):
                return choice
        hint = suggest(str(value), choices, "Choices")
        raise ValueError(f"unknown {what} {quoted(value)}. {hint}")

    choose.__doc__ = ", ".join(choices)
    return BeforeValidator(choose)


def check_name(text: str) -> str:
    text = unicodedata.normalize("NFC", text)
    if not _NAME.fullmatch(text):
        raise ValueError(
            f"{quoted(text)} cannot be a name. Use up to 63 letters, digits, dots and dashes."
        )
    return text


def _printable(text: str) -> str:
    if any(unicodedata.category(char) == "Cc" and char not in "\n\t" for char in text):
        raise ValueError(f"{quoted(text)} holds a control character. Remove it.")
    return unicodedata.normalize("NFC", text)


def declared(role: str, info: ValidationInfo) -> str:
    roles: dict[str, str] | None = (info.context or {}).get("roles")
    if roles is None:
        return role
    if fold(role) not in roles:
        raise ValueError(f"no role {quoted(role)}. {suggest(role, roles.values(), 'Roles here')}")
    return roles[fold(role)]


# An editor's YAML parser sees `1` and `no` as a number and a boolean. They are text here.
ANY_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})

Text = Annotated[str, AfterValidator(_printable), ANY_SCALAR]
Name = Annotated[str, AfterValidator(check_name), ANY_SCALAR]
Role = Annotated[str, AfterValidator(declared), ANY_SCALAR]
"""Spelled as in `nodes`, when the validation context holds `roles` by their folded names."""


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


SomeRoles = Annotated[
    list[Role], BeforeValidator(_listed, json_schema_input_type=list[Role] | Role)
]
"""One role stands for a list of it."""


def rarely(default: Any) -> Any:
    """A field that is written only if it is set, so that earlier releases can read the rest."""
    return Field(default, exclude_if=lambda value: not value)
