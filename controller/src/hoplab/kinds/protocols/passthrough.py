from typing import Literal

from hoplab.kinds.protocols.base import PathProtocol
from hoplab.model.wire.base import PathSettings


class PassSettings(PathSettings):
    type: Literal["pass"] = "pass"


class Pass(PathProtocol):
    """The agent's packet path with no cryptography, to show what the path itself costs."""

    type: Literal["pass"] = "pass"

    settings = PassSettings
