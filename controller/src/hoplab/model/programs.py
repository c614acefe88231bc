"""Users' own programs: what is run, where, and what it is told."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationInfo, model_validator

from hoplab.errors import printable
from hoplab.model import limits
from hoplab.model.problems import quoted
from hoplab.model.section import ANY_SCALAR, Section, SomeRoles, declared
from hoplab.model.units import DURATION, Nanoseconds, written
from hoplab.model.wire.programs import ProgramCall

ADDRESS_PREFIX = "$address."
_ADDRESS = re.compile(r"\$\{address\.([^{}]*)\}", re.IGNORECASE)
_OWN_PORTS = range(19000, 30000)
_INTERPRETER = re.compile(r"python[\d.]*|sh|bash|node|perl|ruby")


def _argument(text: str, info: ValidationInfo) -> str:
    if "\0" in text:
        raise ValueError("a program cannot be given a NUL. Remove it.")
    if text.casefold().startswith(ADDRESS_PREFIX):
        text = f"${{{text[1:]}}}"
    return _ADDRESS.sub(lambda found: f"${{address.{declared(found[1], info)}}}", text)


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name.startswith("HOPLAB_"):
        raise ValueError(f"{quoted(name)} cannot be set. Use letters, digits and _, not HOPLAB_.")
    return name


def _port(number: int) -> int:
    if number in _OWN_PORTS:
        raise ValueError(f"ports {_OWN_PORTS[0]} to {_OWN_PORTS[-1]} are hoplab's. Use another.")
    return number


def _names_program(arguments: list[str]) -> list[str]:
    if not arguments[0].strip():
        raise ValueError("the first argument names the program, and is empty.")
    return arguments


Argument = Annotated[
    str, StringConstraints(strip_whitespace=False), AfterValidator(_argument), ANY_SCALAR
]
Arguments = Annotated[list[Argument], Field(min_length=1), AfterValidator(_names_program)]
Environment = dict[Annotated[str, AfterValidator(_variable)], Argument]
Port = Annotated[int, Field(ge=1, lt=2**16), AfterValidator(_port)]
Deadline = Annotated[Nanoseconds, DURATION.within("100ms", "12h")]


class Program(Section):
    run: Arguments
    """The program and its arguments. No shell reads them. $address.ROLE is that role's address."""
    env: Environment = {}
    """More environment variables."""

    @model_validator(mode="after")
    def _not_too_long(self) -> Self:
        if len("".join([*self.run, *self.env, *self.env.values()]).encode()) > limits.PROGRAM_BYTES:
            size = f"{limits.PROGRAM_BYTES >> 10} KiB"
            raise ValueError(f"arguments and env are over {size}. Put the text in a file.")
        return self

    def runs_on(self, role: str) -> bool:
        return True

    @property
    def title(self) -> str:
        """The script, if the program is only its interpreter."""
        first, *rest = (PurePosixPath(argument).name for argument in self.run[:2])
        is_script = rest and _INTERPRETER.fullmatch(first) and not self.run[1].startswith("-")
        return printable(rest[0] if is_script else first)[:40]

    @property
    def named_roles(self) -> list[str]:
        return [role for text in (*self.run, *self.env.values()) for role in _ADDRESS.findall(text)]

    def for_node(self, addresses: Mapping[str, object], **more: str) -> ProgramCall:
        def filled(text: str) -> str:
            return _ADDRESS.sub(lambda found: str(addresses[found[1]]), text)

        environment = {name: filled(value) for name, value in self.env.items()} | more
        arguments = list(map(filled, self.run))
        return ProgramCall(name=self.title, arguments=arguments, environment=environment)


class Setup(Program):
    """A program that runs to its end before each trial."""

    roles: SomeRoles | None = None
    """Where it runs. Default: on all."""
    deadline: Deadline = written("1min")
    """A program that takes longer fails the trial."""

    def runs_on(self, role: str) -> bool:
        return self.roles is None or role in self.roles


class Service(Setup):
    """A program that runs in the background of each trial."""

    deadline: Deadline = written("10s")
    """How long it may take to open its port."""
    port: Annotated[Port, Field(ge=1024)] | None = None
    """The trial waits until it has opened this TCP or UDP port."""
