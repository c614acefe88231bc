"""One trial in detail, node by node."""

from collections.abc import Iterator

from rich.console import RenderableType

from hoplab.kinds.measurements import figures_of
from hoplab.model.results.packet_path import Breakdown, Ledger, StationTally, Times
from hoplab.model.results.trial import TrialResult
from hoplab.output.routing import routes_table
from hoplab.output.terminal.console import Cells, heading, section
from hoplab.output.terminal.environment import site_tables
from hoplab.output.terminal.summary import table_parts

_MOST_STATIONS = 12


def trial_tables(trial: TrialResult) -> Iterator[RenderableType]:
    for index, measurement in enumerate(trial.measurements):
        if parts := measurement.breakdown:
            title = f"RTT hop by hop: measure[{index}], means of {parts.probes:,} probes, in ms"
            titles = ["", "queueing", "verifying", "signing", "total"]
            yield from section(title, titles, 1, _round_trip(parts))
        for text_table in figures_of(measurement).tables("", f"measure[{index}]"):
            yield from (heading(text_table.title), *table_parts(text_table))
    for text_table in routes_table(trial, "", "Routes taken"):
        yield from (heading(text_table.title), *table_parts(text_table))
    titles = ["node", "packet type", "packets", "queueing", "verifying", "signing", "sending"]
    title = "Time per packet: median (p99), in µs"
    yield from section(title, [*titles, "signature B"], 2, _timing(trial))
    yield from section("Cheating", ["cheat", "node", "what", "packets"], 3, _cheats(trial))
    yield from section("Lost in nodes", ["node", "why", "packets"], 2, _losses(trial))
    titles = ["node", "attempts", "collisions", "retries", "given up", "sending s", "receiving s"]
    yield from section("On the air", titles, 1, _stations(trial))
    yield from site_tables(trial)
    if ledger := trial.ledger:
        titles = ["node", "sent", "forwarded", "delivered", "paid for", "rewarded for"]
        titles += ["credits paid", "earned"]
        if any(account.wallet for account in ledger.accounts.values()):
            titles += ["bought", "exchanged", "traffic left", "helper left"]
        verdict = "balances" if ledger.balanced else "DOES NOT balance"
        title = f"Ledger: {verdict} against the packets counted"
        yield from section(title, titles, 1, _accounts(ledger))


def _round_trip(parts: Breakdown) -> Iterator[Cells]:
    for stay in parts.nodes:
        phases = (stay.queueing_ms, stay.verifying_ms or None, stay.signing_ms or None)
        yield f"in {stay.role}, {stay.direction}", *phases, stay.total_ms
    for link in parts.links:
        yield f"{'–'.join(link.between)}, both ways", "", "", "", link.round_trip_ms
    yield "applications to agents", "", "", "", parts.ends_ms
    yield "round trip", "", "", "", parts.rtt_ms


def _timing(trial: TrialResult) -> Iterator[Cells]:
    def spread(times: Times | None) -> str:
        return f"{times.median_ms * 1000:,.0f} ({times.p99_ms * 1000:,.0f})" if times else "-"

    for role, node in trial.nodes.items():
        for kind, each in node.timing.items():
            phases = map(spread, (each.queueing, each.verifying, each.signing, each.sending))
            added = each.signature_bytes / each.packets
            yield role, kind.replace("_", " "), each.packets, *phases, added


def _stations(trial: TrialResult) -> Iterator[Cells]:
    """Over all measurements. Of many nodes, the busiest."""
    air = (trial.emulation.air or []) if trial.emulation and trial.emulation.medium else []
    tallies = [(each.stations, each.sending) for each in air if each.stations and each.sending]

    def row(place: int, role: str) -> tuple[str, int, int, int, int, float, float]:
        own = [stations[place] for stations, _ in tallies]
        attempts, collisions, retries, lost, receiving = (
            sum(getattr(each, name) for each in own) for name in StationTally.model_fields
        )
        sending = sum(times[place] for _, times in tallies)
        return role, attempts, collisions, retries, lost, sending / 1e9, receiving / 1e9

    rows = (
        [row(*each) for each in enumerate(trial.nodes)] if any(any(s) for _, s in tallies) else []
    )
    busiest = sorted(rows, key=lambda cells: -cells[1])[:_MOST_STATIONS]
    yield from (cells for cells in rows if cells in busiest)
    if len(rows) > _MOST_STATIONS:
        yield f"{len(rows) - _MOST_STATIONS} more", *[""] * 6


def _cheats(trial: TrialResult) -> Iterator[Cells]:
    for cheat in trial.cheats:
        yield from ((cheat.cheat, role, "injected", n) for role, n in cheat.injected.items())
        for role, reasons in cheat.rejected.items():
            yield from (("", role, f"rejected: {why}", n) for why, n in reasons.items())
        yield from (("", role, "GOT THROUGH", n) for role, n in cheat.delivered.items())


def _losses(trial: TrialResult) -> Iterator[Cells]:
    for role, node in trial.nodes.items():
        if packets := node.packets:
            for what, reasons in (
                ("rejected", packets.rejected_by_reason),
                ("message rejected", packets.rejected_messages),
                ("dropped", packets.dropped_by_reason),
            ):
                yield from ((role, f"{what}: {why}", count) for why, count in reasons.items())


def _accounts(ledger: Ledger) -> Iterator[Cells]:
    for role, a in ledger.accounts.items():
        row = [a.sent, a.forwarded, a.delivered, a.packets_paid, a.packets_rewarded]
        row += [a.paid, a.earned]
        if wallet := a.wallet:
            row += [wallet.bought, wallet.exchanged, wallet.traffic_credits, wallet.helper_credits]
        yield role, *row
