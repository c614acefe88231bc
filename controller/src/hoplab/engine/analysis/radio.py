"""What the radios did in a trial."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean

from hoplab.engine.analysis.reports import NodeReport
from hoplab.experiment.experiment import Point
from hoplab.kinds.radios.bluetooth import Bluetooth
from hoplab.kinds.radios.section import Radio
from hoplab.kinds.radios.trust import Trust
from hoplab.model.results.environment import CellResult, LinkUse, RadioResult
from hoplab.model.results.proof import Fault
from hoplab.model.wire.proof import LinkFacts
from hoplab.model.wire.sensed import Cell, StationUse, WifiUse

Reports = Mapping[str, NodeReport]


def _cells(reports: Reports, step: int) -> dict[str, Cell]:
    cells = {role: report.facts(step, LinkFacts).cell for role, report in reports.items()}
    return {role: cell for role, cell in cells.items() if cell}


def _groups(cells: Mapping[str, Cell]) -> str | None:
    """Who is where, if not all are in one cell."""
    groups = defaultdict(list)
    for role, cell in cells.items():
        groups[cell.id or "none"].append(role)
    listed = (f"{', '.join(roles)} in {name}" for name, roles in groups.items())
    return " but ".join(listed) if len(groups) > 1 else None


def _is_split(reports: Reports, step: int) -> bool:
    """Of nodes that report different cells. One that merged may go on naming its first cell."""
    facts = [(report, report.facts(step, LinkFacts)) for report in reports.values()]
    # Earlier agents' trials keep their verdict, so that their bundles still verify.
    return all(not each.cell or each.cell.quirks is None for _, each in facts) or any(
        str(neighbour.address) not in (each.heard or {})
        for report, each in facts
        for neighbour in report.plan.network.neighbours
    )


def cell_faults(point: Point, reports: Reports, step: int, moment: str) -> Iterator[Fault]:
    radio, cells = point.radio or Radio(), _cells(reports, step)
    if radio.has_own_cell and (groups := _groups(cells)) and _is_split(reports, step):
        message = f"the nodes are not in one cell: {groups}"
        yield Fault(moment=moment, kind="split_cell", roles=list(cells), message=message)
    for role, cell in cells.items():
        if radio.megahertz and cell.megahertz not in (None, radio.megahertz):
            message = f"{role} is on {cell.megahertz} MHz, not {radio.megahertz}"
            yield Fault(moment=moment, kind="wrong_channel", roles=[role], message=message)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _sum(values: Iterable[int | None]) -> int | None:
    counts = list(values)
    return None if None in counts or not counts else sum(filter(None, counts))


def _links(
    point: Point, reports: Reports, role: str, uses: list[WifiUse], trust: Trust
) -> Iterator[LinkUse]:
    roles = {report.plan.network.mac: name for name, report in reports.items()}
    radio, readings = point.radio or Radio(), defaultdict[str, list[StationUse]](list)
    neighbours = (to for to in point.topology.neighbours(role) if not point.is_wired(to))
    linked = [to for to in neighbours if radio.kind_between(role, to).driver.own_interface]
    if trust.no_links:
        readings |= {reports[to].plan.network.mac: [] for to in linked}
    else:
        for station in (station for use in uses for station in use.stations):
            readings[station.mac].append(station)
    for mac, each in readings.items():
        if (to := roles.get(mac)) in linked or (to is None and not radio.has_own_cell):
            yield LinkUse(
                at=role,
                to=to,
                signal_dbm=_mean(station.signal_dbm for station in each),
                bitrate_bps=_mean(station.bitrate_bps for station in each),
                packets=_sum(station.packets for station in each),
                retries=_sum(station.retries for station in each),
                failed=_sum(station.failed for station in each),
                reason=trust.no_links,
            )


def _cell_result(cell: Cell, radio: Radio, trust: Trust) -> CellResult:
    power = {"tx_power_dbm": None, "reason": trust.no_power} if trust.no_power else {}
    return CellResult.model_validate(
        dict(cell) | power | {"requested_tx_power_dbm": radio.tx_power}
    )


def _cell_warnings(cell: CellResult, radio: Radio) -> Iterator[str]:
    if radio.width and cell.width not in (None, radio.width):
        yield f"uses the width {cell.width}, not {radio.width}"
    if cell.power_save:
        yield "would not turn Wi-Fi power save off, which delays packets"
    if (asked := cell.requested_tx_power_dbm) is not None:
        if cell.reason:
            yield f"may not send at {asked} dBm: {cell.reason}. `hoplab selftest` tries it"
        elif cell.tx_power_dbm not in (None, asked):
            yield f"sends at {cell.tx_power_dbm:g} dBm, not {asked}"


def _busy_share(uses: list[WifiUse]) -> float | None:
    busy, active = _sum(use.busy_ms for use in uses), _sum(use.active_ms for use in uses)
    return busy / active if active and busy is not None else None


def radio_result(
    point: Point, reports: Reports, hardware: Mapping[str, Mapping[str, str]]
) -> tuple[RadioResult | None, list[str]]:
    """With warnings."""
    plan, radio = next(iter(reports.values())).plan, point.radio or Radio()
    if not plan.radios:
        return None, ["virtual nodes have no radios, so `radio` had no effect"] * bool(point.radio)
    cells = _cells(reports, 0)
    uses = {role: [s.wifi for s in reports[role].steps.values() if s.wifi] for role in cells}
    trust = {role: Trust.of(cell, hardware[role]) for role, cell in cells.items()}
    result = RadioResult(
        type=radio.type,
        through_access_point=any(cell.mode == "managed" for cell in cells.values()),
        bluetooth=[
            pair
            for pair in point.topology.radio_pairs
            if isinstance(radio.kind_between(*pair), Bluetooth)
        ],
        without_controller=plan.peers is not None,
        cells={role: _cell_result(cell, radio, trust[role]) for role, cell in cells.items()},
        links=[
            link for role in cells for link in _links(point, reports, role, uses[role], trust[role])
        ],
        channel_busy={role: _busy_share(uses[role]) for role in cells},
    )
    warnings = []
    if not radio.has_own_cell and (groups := _groups(cells)):
        warnings.append(f"the nodes use different access points: {groups}")
    elif (groups := _groups(cells)) and not _is_split(reports, 0):
        warnings.append(f"every link works, though the drivers name different cells: {groups}")
    for role, cell in result.cells.items():
        warnings += [f"{role} {what}" for what in _cell_warnings(cell, radio)]
    if plan.peers and point.protocol.relays_sign:
        warnings.append(
            "a node that is away from the controller cannot renew credit or certificates"
        )
    return result, warnings
