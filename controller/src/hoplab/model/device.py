"""A device profile: what single operations cost on some other machine."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from hoplab.model.schemes import AnyScheme, Signature
from hoplab.model.section import Name, Section, Text, one_of
from hoplab.model.units import (
    DURATION,
    POWER,
    RATE,
    SIZE,
    BitsPerSecond,
    ByteCount,
    Microwatts,
    Nanoseconds,
    written,
)

OperationTime = Annotated[Nanoseconds, DURATION.within("0s", "1min")]
PowerDraw = Annotated[Microwatts, POWER.within("0W", "10000W")]
_CALIBRATABLE = ("per_frame", "per_byte", "per_packet", "signatures", "operations")
_OPERATIONS = (
    "keygen",
    "multiply",
    "multiply_twice",
    "decompress",
    "encapsulate",
    "decapsulate",
    "key_schedule",
    "encrypt",
    "decrypt",
)
Operation = Annotated[str, one_of(*_OPERATIONS, what="operation")]


class Operations(Section):
    sign: OperationTime
    verify: OperationTime


class Power(Section):
    cpu: PowerDraw
    """Above idle, for each core that computes."""
    receiving: PowerDraw
    sending: Annotated[dict[PowerDraw, PowerDraw], Field(min_length=1)]
    """By transmit power. The first is the default."""
    rate: Annotated[BitsPerSecond, RATE.within("1kbit/s", "100Gbit/s")]
    """Of the radio, for which those two hold. Key establishment prices its bits by it."""
    overhead: Annotated[ByteCount, SIZE.within("0", "10kB")] = 0
    """Bytes that the radio adds to each message of a key establishment."""
    idle: PowerDraw | None = None
    """Of the radio, while it listens."""


class Device(Section):
    name: Name
    description: Text = ""
    source: Annotated[Text, Field(min_length=1)]
    """Where the figures come from."""
    per_frame: OperationTime = written("0s")
    per_byte: Annotated[Nanoseconds, DURATION.within("0s", "1ms")] = written("0s")
    per_packet: OperationTime = written("0s")
    signatures: dict[Signature, Operations] = {}
    operations: dict[AnyScheme, dict[Operation, OperationTime]] = {}
    """Of key agreement and AES, by scheme. AES's are for one block."""
    power: Power | None = None
    calibrated: list[Annotated[str, one_of(*_CALIBRATABLE, what="key")]] = []
    """The keys whose values were fitted to published results."""

    def times(self, scheme: str) -> dict[str, int]:
        """Nanoseconds, by operation."""
        signing = self.signatures.get(scheme)
        return dict(signing) if signing else self.operations.get(scheme, {})


class Emulate(Section):
    """Take as long as another device would."""

    device: Annotated[Text, Field(min_length=1)]
    """A profile's name, or the path of a YAML file from this file's folder."""
    tx_power: PowerDraw | None = None
    """One of the profile's transmit powers."""

    @model_validator(mode="wrap")
    @classmethod
    def _bare_name(cls, value: Any, handler: Any) -> Self:
        emulate: Self = handler({"device": value} if isinstance(value, str) else value)
        return emulate
