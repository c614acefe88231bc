from typing import Literal

from hoplab.kinds.protocols.base import Protocol


class Plain(Protocol):
    """The kernel forwards. No agent is on the path."""

    type: Literal["plain"] = "plain"

    settings = None
