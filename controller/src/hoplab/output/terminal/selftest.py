"""What `hoplab selftest` prints."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from hoplab.model.results.selftest import Finding, SelftestReport, Verdict
from hoplab.output.terminal.console import heading, print_parts, table, text

# The worst first.
_STYLES: dict[Verdict, str] = {
    "failed": "bold red",
    "quirk": "yellow",
    "passed": "green",
    "not tried": "dim",
}


def _cell(findings: list[Finding]) -> Text:
    """A check of pairs has several findings for each node."""
    counts = Counter(finding.verdict for finding in findings)
    if not (worst := next((verdict for verdict in _STYLES if counts[verdict]), None)):
        return Text("")
    share = f" {counts[worst]}/{len(findings)}" if len(findings[0].nodes) == 2 else ""
    return Text(f"{worst}{share}", _STYLES[worst])


def _explanations(report: SelftestReport, verdict: Verdict, title: str) -> Iterator[RenderableType]:
    alike = defaultdict(list)
    for each in (each for each in report.findings if each.verdict == verdict):
        alike[each.check, each.detail, each.remedy].append(" and ".join(each.nodes))
    if alike:
        yield from ("", heading(title))
    for (check, detail, remedy), nodes in alike.items():
        yield text(f"{check} on {', '.join(nodes)}: {detail}")
        if remedy:
            yield text(f"    {remedy}", "cyan")


def print_selftest(report: SelftestReport) -> None:
    names = sorted({name for finding in report.findings for name in finding.nodes})
    grid = table("", *names)
    for check in dict.fromkeys(finding.check for finding in report.findings):
        own = [finding for finding in report.findings if finding.check == check]
        grid.add_row(text(check), *(_cell([f for f in own if name in f.nodes]) for name in names))
    print_parts(
        [
            grid,
            *_explanations(report, "not tried", "Not tried"),
            *_explanations(report, "quirk", "Quirks, which hoplab allows for"),
            *_explanations(report, "failed", "Failures"),
        ]
    )
