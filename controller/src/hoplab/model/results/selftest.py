"""What `hoplab selftest` found."""

from datetime import datetime
from typing import Literal

from hoplab.model.results.base import Result
from hoplab.model.wire.messages import Check

RUN_NAME = "selftest"
"""Of its runs. They are meant to find faults, so they count towards no node's quarantine."""

Verdict = Literal["passed", "quirk", "failed", "not tried"]


class Finding(Result):
    check: str
    nodes: list[str]
    verdict: Verdict
    """A quirk is a driver's oddity that hoplab allows for."""
    detail: str = ""
    remedy: str | None = None
    quirk: str | None = None
    """One that falsifies figures, and that the node's agent does not know of."""


class TestedNode(Result):
    name: str
    hardware: dict[str, str]
    versions: dict[str, str]
    driver: str | None
    checks: list[Check]


class SelftestReport(Result):
    """It holds no token, key, label, address or name of a network."""

    passed: bool
    version: str
    finished_at: datetime
    nodes: list[TestedNode]
    findings: list[Finding]
