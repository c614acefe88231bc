"""What `hoplab doctor` prints."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from hoplab.model.results.run import NodeStatus
from hoplab.model.wire.messages import Check
from hoplab.output.terminal.console import heading, print_parts, text
from hoplab.output.terminal.lists import node_remarks


def _lines(checks: Sequence[Check]) -> Iterator[Text]:
    for check in checks:
        mark = Text("yes ", "green") if check.found else Text("no  ", "red")
        yield Text.assemble(mark, text(f"{check.ability:<12}{check.detail}"))
        if check.fix:
            yield text(f"{'':16}fix: {check.fix}")


def print_checks(checks: Sequence[Check], nodes: Sequence[NodeStatus]) -> None:
    parts: list[Text | str] = [*_lines(checks)]
    for node in nodes:
        parts += ["", heading(f"{node.name}, {node.state}, can: {' '.join(node.abilities)}")]
        parts += [text(remark, "yellow") for remark in node_remarks(node)]
        parts += _lines([check for check in node.checks if not check.found])
    print_parts(parts)
