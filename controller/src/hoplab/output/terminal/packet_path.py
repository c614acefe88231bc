"""What happened on the packet path, with a row for each trial: times, cheats and ledgers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType

from hoplab.model.results.packet_path import Breakdown, Ledger
from hoplab.model.results.trial import TrialResult
from hoplab.model.tables import number
from hoplab.output.terminal.console import heading
from hoplab.output.terminal.figures import Row, labelled

_MOST_ROLES = 8


def breakdown_of(trial: TrialResult) -> Breakdown | None:
    return next((m.breakdown for m in trial.measurements if m.breakdown), None)


def path_tables(trials: Sequence[TrialResult]) -> Iterator[RenderableType]:
    sections = {
        "Mean RTT hop by hop, both directions together": [_hops(breakdown_of(t)) for t in trials],
        "Cheating": [_cheats(trial) for trial in trials],
        "Ledger: credits earned less credits paid": [_balances(trial.ledger) for trial in trials],
    }
    return _tables(trials, sections)


def cheat_table(trials: Sequence[TrialResult]) -> Iterator[RenderableType]:
    return _tables(trials, {"Cheating": [_cheats(trial) for trial in trials]})


def _tables(
    trials: Sequence[TrialResult], sections: Mapping[str, list[Row]]
) -> Iterator[RenderableType]:
    for title, rows in sections.items():
        shown = [
            row if row and t.is_believable else None for t, row in zip(trials, rows, strict=True)
        ]
        if any(shown):
            yield heading(title)
            yield labelled(trials, shown)
            yield ""


def _hops(breakdown: Breakdown | None) -> Row:
    if not breakdown:
        return {}
    inside: dict[str, float] = {}
    for stay in breakdown.nodes:
        inside[stay.role] = inside.get(stay.role, 0) + stay.total_ms
    links = {link.between[0]: link for link in breakdown.links}
    parts = {"ends": breakdown.ends_ms}
    if len(inside) > _MOST_ROLES:
        parts["nodes"] = sum(inside.values())
        parts["links"] = sum(link.round_trip_ms for link in breakdown.links)
    else:
        for role, total in inside.items():
            parts[f"in {role}"] = total
            if link := links.get(role):
                parts["–".join(link.between)] = link.round_trip_ms
    parts = {"RTT": breakdown.rtt_ms} | parts
    return {(0, title, "ms"): number(value) for title, value in parts.items()}


def _cheats(trial: TrialResult) -> Row:
    row: Row = {}
    for cheat in trial.cheats:
        row[0, cheat.cheat, "injected"] = f"{sum(cheat.injected.values()):,}"
        if cheat.cheat != "drop":
            caught = {role: Counter(reasons).total() for role, reasons in cheat.rejected.items()}
            places = ", ".join(f"{count:,} at {role}" for role, count in caught.items())
            row[0, cheat.cheat, "rejected"] = places or "0"
            row[0, cheat.cheat, "got through"] = f"{sum(cheat.delivered.values()):,}"
    return row


def _balances(ledger: Ledger | None) -> Row:
    if not ledger:
        return {}
    accounts = ledger.accounts if len(ledger.accounts) <= _MOST_ROLES else {}
    row: Row = {(0, role, ""): f"{a.earned - a.paid:+,}" for role, a in accounts.items()}
    row[1, "provider", ""] = f"{ledger.provider:+,}"
    return row | {(1, "balanced", ""): "yes" if ledger.balanced else "NO"}
