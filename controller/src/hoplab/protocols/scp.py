from typing import Annotated, Literal

from pydantic import Field

from hoplab.protocols.base import SigningProtocol
from hoplab.spec.base import one_of
from hoplab.wire.base import U32, PathSettings

VerifyAt = Literal["all", "relays"]


class ScpSettings(PathSettings):
    type: Literal["scp"] = "scp"
    sign_every: U32
    tolerance: U32
    verify_at: VerifyAt


class Scp(SigningProtocol):
    """The Secure Charging Protocol: the source signs every l-th packet, and each hop verifies."""

    type: Literal["scp"] = "scp"
    sign_every: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    """l: the source signs packets 0, l, 2l and so on."""
    tolerance: Annotated[int, Field(ge=0, le=1_000_000)] = 8
    """s: after l + s unsigned packets in a row, a node drops them until a signed one comes."""
    verify_at: Annotated[VerifyAt, one_of("all", "relays", what="place")] = "all"
    """With `relays`, the destination accepts packets unchecked."""

    settings = ScpSettings
