"""The report, without what should not go into a public bug report."""

import re
from datetime import UTC, datetime

from hoplab import __version__
from hoplab.lab.selftest.fleet import Fleet
from hoplab.model.results.selftest import Finding, SelftestReport, TestedNode

# MAC and IPv6 addresses, a plug's host, and IPv4 addresses but for the experiments' own.
_ADDRESS = re.compile(
    r"\b(?:[0-9a-f]{1,4}::?){2,}[0-9a-f]{1,4}\b|(?<=the plug at )[\w.-]+"
    r"|\b(?!198\.1[89]\.)\d{1,3}(?:\.\d{1,3}){3}\b",
    re.IGNORECASE,
)
# NetworkManager quotes a connection's name, which is usually the network's.
_CONNECTION = re.compile(r"(?<=onnection )'[^']*'")


def without_addresses(text: str) -> str:
    return _CONNECTION.sub("NAME", _ADDRESS.sub("ADDRESS", text))


def make_report(fleet: Fleet, findings: list[Finding]) -> SelftestReport:
    def tested(name: str) -> TestedNode:
        node, found = fleet.nodes[name], fleet.latest[name]
        checks = [
            c.model_copy(update={"detail": without_addresses(c.detail)}) for c in found.checks
        ]
        return TestedNode(
            name=name,
            hardware=node.hardware,
            versions=node.versions,
            driver=found.driver,
            checks=checks,
        )

    return SelftestReport(
        passed=all(finding.verdict != "failed" for finding in findings),
        version=__version__,
        finished_at=datetime.now(UTC),
        nodes=[tested(name) for name in fleet.nodes],
        findings=[f.model_copy(update={"detail": without_addresses(f.detail)}) for f in findings],
    )
