"""Lists of runs, of nodes and of other records."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from hoplab.experiment.differences import in_words
from hoplab.model.results.run import ListedRun, NodeStatus
from hoplab.output.terminal.console import console, print_whole, status, table, text

_LONGEST_NOTE = 50


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def print_runs(runs: Sequence[ListedRun]) -> None:
    if not runs:
        print("No runs yet. Start one with `hoplab run FILE`.")
        return
    columns = {
        "Owner": [run.owner or "" for run in runs],
        "Name": [
            f"{run.name} (waits for {run.waiting_for})" if run.waiting_for else run.name
            for run in runs
        ],
        "Tags": [" ".join(run.tags) for run in runs],
        "Differs in": [in_words(run.differs) for run in runs],
        "Note": [textwrap.shorten(run.note, _LONGEST_NOTE, placeholder="…") for run in runs],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    grid = table("Run", "Submitted", "Status", "Trials", *columns)
    for run, *cells in zip(runs, *columns.values(), strict=True):
        trials = f"{run.trials_finished}/{run.trials_planned}"
        grid.add_row(
            str(run.id)[:8],
            local_time(run.created_at),
            status(run.status),
            trials,
            *map(text, cells),
        )
    print_whole(console(), grid)


def print_nodes(nodes: Sequence[NodeStatus]) -> None:
    if not nodes:
        print("No node has enrolled yet. Add one with `hoplab node join`, or start `hoplab lab`.")
        return
    grid = table("Node", "State", "Run", "Kind", "Hardware", "Agent", "Labels", "Can")
    for node in nodes:
        grid.add_row(
            text(node.name),
            status(", ".join(filter(None, (node.state, node.condition)))),
            str(node.run or "")[:8],
            "virtual" if node.virtual else "real",
            text(node.hardware.get("model") or node.hardware.get("architecture", "")),
            text(node.versions.get("agent", "") + ", outdated" * node.outdated),
            text(" ".join(f"{key}={value}" for key, value in node.labels.items())),
            text(" ".join(node.abilities)),
        )
    print_whole(console(), grid)
    for remark in (remark for node in nodes for remark in node_remarks(node)):
        console().print(text(remark), soft_wrap=True)


def node_remarks(node: NodeStatus) -> Iterator[str]:
    if node.reason:
        yield f"{node.name} is {node.condition}: {node.reason}"
    if node.outdated:
        yield f"{node.name} has an outdated agent. Upgrade it with Ansible or `hoplab node join`."
    if node.unrestored:
        yield f"{node.name} is not restored: {node.unrestored}"


def print_table(records: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> None:
    def cell(key: str, value: Any) -> str:
        if value is None:
            return ""
        if key in ("at", "start", "end") or key.endswith("_at"):
            return local_time(datetime.fromisoformat(value))
        if isinstance(value, float):
            return f"{value:.2f}".rstrip("0").rstrip(".")
        return (
            " ".join(value) if isinstance(value, list) else str(value)[: 8 if key == "id" else None]
        )

    if not records:
        print("There are none.")
        return
    grid = table(*columns.values())
    for record in records:
        grid.add_row(*(text(cell(key, record[key])) for key in columns))
    print_whole(console(), grid)
