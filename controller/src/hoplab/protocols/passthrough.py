from typing import Literal

from hoplab.model.wire.base import PathSettings
from hoplab.protocols.base import PathProtocol


class PassSettings(PathSettings):
    type: Literal["pass"] = "pass"


class Pass(PathProtocol):
    """The agent's packet path with no cryptography, to show what the path itself costs."""

    type: Literal["pass"] = "pass"

    settings = PassSettings
