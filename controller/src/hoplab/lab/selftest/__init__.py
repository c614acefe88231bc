"""Tries what the nodes of a real lab claim that they can do, with ordinary runs."""

from collections.abc import Callable, Iterator, Sequence

from hoplab.client import Client
from hoplab.errors import HoplabError
from hoplab.lab.selftest import bluetooth, meter, relaying, restoring, wifi
from hoplab.lab.selftest.fleet import Fleet
from hoplab.lab.selftest.report import make_report
from hoplab.model.results.run import NodeStatus
from hoplab.model.results.selftest import Finding, SelftestReport
from hoplab.model.wire.abilities import INSPECTION

_CLAIMS = ("filter", "ibss", "bluetooth", "meter")


def selftest(
    client: Client, nodes: Sequence[NodeStatus], say: Callable[[str], None]
) -> SelftestReport:
    fleet, findings = Fleet(client, say), []
    for node in nodes:
        if obstacle := _obstacle(node):
            findings.append(obstacle)
        else:
            fleet.add(node)
    if not fleet.nodes:
        why = "; ".join(f"{each.nodes[0]}: {each.detail}" for each in findings)
        raise HoplabError(f"no node can be tested. {why or '`hoplab node join` adds one.'}")
    findings += _unclaimed(fleet)
    joined = wifi.join_cells(fleet, findings)
    findings += relaying.check(fleet, joined)
    findings += wifi.check_power(fleet, joined)
    findings += bluetooth.check(fleet)
    findings += meter.check(fleet)
    findings += restoring.check(fleet)
    findings += wifi.observed_quirks(fleet)
    wifi.add_quirk_remedies(fleet, findings)
    return make_report(fleet, findings)


def _obstacle(node: NodeStatus) -> Finding | None:
    if node.state == "offline":
        detail, remedy = "it is offline", "Read `journalctl -u hoplab-agent` on it."
    elif node.condition:
        detail, remedy = f"it is {node.condition}", f"Run `hoplab node resume {node.name}`."
    elif INSPECTION not in node.abilities:
        detail, remedy = "its agent is too old for this", "Upgrade it with `hoplab node join`."
    else:
        return None
    return Finding(check="agent", nodes=[node.name], verdict="failed", detail=detail, remedy=remedy)


def _unclaimed(fleet: Fleet) -> Iterator[Finding]:
    for name, inspection in fleet.before.items():
        for check in inspection.checks:
            if check.ability in _CLAIMS and not check.found:
                yield Finding(
                    check=check.ability,
                    nodes=[name],
                    verdict="not tried",
                    detail=check.detail,
                    remedy=check.fix,
                )
