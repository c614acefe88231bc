"""The proof that a trial had the topology it asked for."""

from typing import Literal

from pydantic import Field

from hoplab.model.results.base import Result


class ProvenPath(Result):
    source: str = Field(alias="from")
    to: str
    route: list[str]
    """As planned."""
    hops: int | None
    """As measured. Null if no probe came back."""
    hops_back: int | None


class Proof(Result):
    heard: dict[str, dict[str, int]]
    """By listener, then by sender: probes that came through."""
    dropped: dict[str, dict[str, int]]
    """By listener, then by sender: probes that the filter dropped."""
    paths: list[ProvenPath]


class Fault(Result):
    moment: str
    kind: Literal[
        "leak",
        "dead_link",
        "filter_changed",
        "broken_path",
        "wrong_path",
        "split_cell",
        "wrong_channel",
    ]
    roles: list[str]
    message: str


class TopologyResult(Result):
    verified: bool = False
    enforcement: str = "mac-filter"
    """Or the weaker "neighbour-filter". Either is logical: filtered frames still take airtime."""
    forwarding: Literal["kernel", "agents"] | None = None
    links: list[tuple[str, str]] = []
    before: Proof | None = None
    during: list[Proof] = []
    """After each change of a time line."""
    after: Proof | None = None
    faults: list[Fault] = []
