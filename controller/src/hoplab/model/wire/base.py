"""What all documents of the protocol are made of."""

import base64
import re
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self
from uuid import UUID

from pydantic import (
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from hoplab.util.documented import Documented

PROTOCOL = 1

# Each signature covers one of these first, so that it cannot be reused for another purpose.
HELLO_CONTEXT = b"hoplab hello 1\n"
BATCH_CONTEXT = b"hoplab batch 1\n"
CERTIFICATE_CONTEXT = b"hoplab certificate 1\n"


class RunAttempt(NamedTuple):
    """A run between two resumptions. Agents know it as `run`, and take each for a new lease."""

    run: UUID
    number: int = 0

    def __str__(self) -> str:
        return f"{self.run}.{self.number}" if self.number else str(self.run)

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = re.fullmatch(
            r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:\.([1-9][0-9]{0,8}))?", text
        )
        return found and cls(UUID(found[1]), int(found[2] or 0))


def _decode(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return base64.b64decode(value, validate=True)
    raise ValueError("expected base64 text")


Bytes = Annotated[
    bytes,
    PlainValidator(_decode),
    PlainSerializer(lambda value: base64.b64encode(value).decode(), when_used="json"),
    WithJsonSchema({"type": "string", "pattern": "^([A-Za-z0-9+/]{4})*$", "format": "base64"}),
]
U8 = Annotated[int, Field(ge=0, lt=2**8)]
U16 = Annotated[int, Field(ge=0, lt=2**16)]
U32 = Annotated[int, Field(ge=0, lt=2**32)]
U64 = Annotated[int, Field(ge=0, lt=2**64)]
Mac = Annotated[str, Field(pattern="^[0-9a-f]{2}(:[0-9a-f]{2}){5}$")]
AddressText = Annotated[
    str, Field(pattern=r"^([0-9]{1,3}\.){3}[0-9]{1,3}$", json_schema_extra={"format": "ipv4"})
]
"""For lists that grow with the square of the nodes, where IPv4Address is too slow."""
Side = Literal["client", "server"]


class Wire(Documented):
    """Unknown fields are ignored, so that either side may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Facts(Wire):
    """What a node reports about its task, beside the samples. A task that fails may report none."""


FactsModel = type[Facts]


class Task(Wire):
    """What one node does in one step of a trial."""

    type: str
    facts: ClassVar[tuple[FactsModel, ...]] = ()
    """The forms that its report can have."""
    details: ClassVar[tuple[Any, ...]] = ()
    """Likewise for the details of its samples. Each is a TypedDict, since samples are many."""


class Traffic(Wire):
    """How the packet path knows a measurement's packets."""

    protocol: U8
    """As in the IP header. 0 stands for any packet."""
    port: U16
    least_payload: U16
    """Packets with less only set the flow up or acknowledge it, and cheats leave them alone."""
    traced: bool
    """Nodes keep the times of single packets."""


class PathSettings(Wire):
    """The options of a protocol on the agent's packet path."""

    type: str


class Signed(Wire):
    """A JSON document as the exact text that was signed."""

    payload: str
    signature: Bytes


class Scheme(Wire):
    signature: str
    hash: str
