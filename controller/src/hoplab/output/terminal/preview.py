"""What `hoplab plan` prints."""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import RenderableType

from hoplab.engine.schedule.preview import PlannedPoint, Preview
from hoplab.engine.schedule.reasons import listed
from hoplab.model.problems import describe, describe_params
from hoplab.model.wire.abilities import Ability
from hoplab.output.terminal.console import print_parts, section, text

_MOST_ROWS, _MOST_NETWORKS = 30, 3


def _length(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _steps(point: PlannedPoint) -> str:
    words = ""
    for step in point.measure[:8]:
        ends = ">".join(describe(step[key]) for key in ("role", "from", "to") if step.get(key))
        words += f"{' + ' if step.get('alongside') else ', '}{step['type']} {ends}".rstrip()
    return words[2:] + f" and {len(point.measure) - 8} more" * (len(point.measure) > 8)


def _needs(needs: list[str]) -> str:
    """Those that one ability can stand in for are named together."""
    alone, replaced = [], defaultdict[str, list[str]](list)
    for need in needs:
        first, *others = Ability(need).alternatives
        if others:
            replaced[first] += [" or ".join(others)]
        else:
            alone.append(first)
    either = (f"{first} (or else {' and '.join(rest)})" for first, rest in replaced.items())
    return ", ".join([*alone, *either])


def _render(plan: Preview) -> Iterator[RenderableType]:
    most, each = "at most " * plan.is_upper_bound, plan.trials // len(plan.points)
    trials = f"{plan.trials} trial{'s' * (plan.trials != 1)}"
    yield text(f"{plan.name}: {trials}, {most or 'about '}{_length(plan.expected_seconds)}", "bold")
    yield ""
    points = [
        (
            f"{number * each}" + f"-{number * each + each - 1}" * (each > 1),
            describe_params(point.params) or "-",
            point.protocol["type"],
            str(point.network + 1),
            _steps(point),
        )
        for number, point in enumerate(plan.points[:_MOST_ROWS])
    ]
    titles = ["trials", "sweep", "protocol", "network", "measures"]
    yield from section("Trials, which run shuffled within each repetition", titles, 5, points)
    roles = list(plan.roles.items())[:_MOST_ROWS]
    nodes = [(role, r.node or "none", r.address, _needs(r.needs) or "-") for role, r in roles]
    yield from section("Nodes", ["role", "node", "address", "needs"], 4, nodes)
    for number, network in enumerate(plan.networks[:_MOST_NETWORKS], 1):
        if all(point.moves for point in plan.points if point.network + 1 == number):
            yield from (text(f"The links of network {number} follow the nodes' movement."), "")
            continue
        rows = [
            (
                role,
                listed(rules.hears) or "-",
                listed(other for other in network if other not in (role, *rules.hears)) or "-",
                listed((f"{listed(to)} via {via}" for via, to in rules.routes.items()), "; ")
                or "-",
            )
            for role, rules in list(network.items())[:_MOST_ROWS]
        ]
        titles = ["role", "hears", "drops the frames of", "static routes"]
        yield from section(f"Rules of network {number}", titles, 4, rows)
    if max(len(plan.points), len(plan.roles)) > _MOST_ROWS or plan.networks[_MOST_NETWORKS:]:
        yield text("The rest is in --json.", "dim")
    if plan.obstacle:
        yield text(plan.obstacle, "red")


def print_preview(plan: Preview) -> None:
    print_parts(_render(plan))
