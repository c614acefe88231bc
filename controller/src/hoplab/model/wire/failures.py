"""Why something failed on a node. Decisions go by the kind, and the text is only for people."""

import re
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import BeforeValidator

_Known = Literal[
    "setup",
    "out_of_step",
    "peer_failed",
    "lease_lapsed",
    "plan_unreadable",
    "not_wifi",
    "other",
]
FailureKind = Annotated[
    _Known, BeforeValidator(lambda kind: kind if kind in get_args(_Known) else "other")
]
"""A kind that only a later agent knows counts as `other`."""

# Earlier agents send only the text. No other code may look at it.
_BY_WORDING: dict[str, _Known] = {
    "^cannot set up": "setup",
    "(^|: )out of step: ": "out_of_step",
    " failed$": "peer_failed",
    "^its lease lapsed": "lease_lapsed",
    "^this agent cannot read its plan": "plan_unreadable",
    " is not Wi-Fi$": "not_wifi",
}


class Failure(NamedTuple):
    kind: FailureKind
    message: str

    @classmethod
    def of(cls, kind: FailureKind | None, message: str, *possible: FailureKind) -> "Failure":
        """`possible` are the kinds that a text in this place can have."""
        worded = (
            k for text, k in _BY_WORDING.items() if k in possible and re.search(text, message)
        )
        return cls(kind or next(worded, "other"), message)
