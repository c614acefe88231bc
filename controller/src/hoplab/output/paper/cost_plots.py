"""Where the time and the energy go, and a replay beside what it replays."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from hoplab.engine.analysis.intervals import estimate_level
from hoplab.kinds.measurements.multiparty.key_energy import NodeEnergy
from hoplab.kinds.measurements.multiparty.key_establishment import KeyFigures
from hoplab.model.results.figures import readable
from hoplab.model.results.packet_path import Breakdown
from hoplab.model.results.summary import Comparison, Estimate
from hoplab.output.cases import Case, RunCases, source_of
from hoplab.output.paper.plot import MOST_ROWS, MOST_SERIES, Panel, Plot, Series, chunks, some_of
from hoplab.output.paper.sweep_plots import means

_PARTS = ("signing", "verifying", "queueing", "link", "to and from the applications")


def _hops(found: Breakdown) -> Iterator[tuple[str, str, float]]:
    """A place on the way, one of the parts, and its milliseconds."""
    leaving = {link.between[0]: link for link in found.links}
    for stay in found.nodes:
        for part in _PARTS[:3]:
            yield stay.role, part, getattr(stay, f"{part}_ms")
        if link := leaving.pop(stay.role, None):
            yield "–".join(link.between), _PARTS[3], link.round_trip_ms
    yield "(ends)", _PARTS[4], found.ends_ms


def _stack(case: Case) -> Panel:
    breakdowns = [result.breakdown for result in case.results if result.breakdown]
    spent: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(_PARTS, 0.0))
    for place, part, milliseconds in (hop for each in breakdowns for hop in _hops(each)):
        spent[place][part] += milliseconds / len(breakdowns)
    series = [Series(part, y=[parts[part] for parts in spent.values()]) for part in _PARTS]
    title = f"{case.label()}: {fmean(each.rtt_ms for each in breakdowns):.3g} ms"
    return Panel(title, "Time of a round trip (ms)", "", series, list(spent))


def hop_plots(sweep: RunCases) -> Iterator[Plot]:
    for kind, cases in sweep.by_type.items():
        if traced := [case for case in cases if any(result.breakdown for result in case.results)]:
            shown, omitted = some_of(traced)
            caption = "Means of both directions together; a panel's bars add up to its RTT. "
            caption += f"Under plain the kernel forwards, and nothing is traced.{omitted}"
            panels = [_stack(case) for case in shown]
            yield Plot(
                f"{kind}-hops", "Time at each hop", "stack", panels, caption, source_of(traced)
            )


def energy_plot(sweep: RunCases) -> Iterator[Plot]:
    trials = [trial for each in sweep.succeeded.values() for trial in each]
    sources = {role: node.energy.source for trial in trials for role, node in trial.nodes.items()}
    points, roles = list(sweep.succeeded)[:MOST_SERIES], list(sources)[:MOST_ROWS]

    def panel(field: str, label: str, scale: float) -> Panel:
        series = [Series(sweep.label(sweep.experiment.points[n].params)) for n in points]
        for number, each in zip(points, series, strict=True):
            for role in roles:
                spent = (getattr(t.nodes[role].energy, field) for t in sweep.succeeded[number])
                each.add(estimate_level([value for value in spent if value is not None]), scale)
        return Panel("", label, "", series, [f"{role} ({sources[role]})" for role in roles])

    panels = [
        panel("joules", "Energy in a trial (J)", 1),
        panel("joules_per_byte", "Energy per MB delivered (J)", 1e6),
    ]
    if not (panels := [p for p in panels if any(v is not None for s in p.series for v in s.y)]):
        return
    caption = means([case for cases in sweep.by_type.values() for case in cases])
    caption += " Idle draw is left out. A faster flow moves more data in a trial."
    if len(points) < len(sweep.succeeded) or len(roles) < len(sources):
        caption += f" Only the first {len(points)} points and {len(roles)} roles are shown."
    kinds = sorted(
        {"modelled" if each == "model" else f"measured ({each})" for each in sources.values()}
    )
    source = " and ".join(kinds).capitalize() + "; these cannot be compared" * (len(kinds) > 1)
    yield Plot("energy", "Energy of each node", "bars", panels, caption, source)


def key_energy_plot(sweep: RunCases) -> Iterator[Plot]:
    def panel(case: Case, by_role: Mapping[str, NodeEnergy]) -> Panel:
        computing = Series("computing", y=[each.computing_mj or 0 for each in by_role.values()])
        radio = Series("radio", y=[each.radio_mj for each in by_role.values()])
        return Panel(case.label(), "Energy (mJ)", "", [computing, radio], list(by_role))

    shown, omitted = some_of(
        [
            panel(case, own.energy_by_role)
            for cases in sweep.by_type.values()
            for case in cases
            if isinstance(own := case.first_figures, KeyFigures) and own.computing_mj
        ]
    )
    caption = f"From the operations and bits that each node counted.{omitted}"
    yield Plot("key-energy", "Energy of a key, by node", "stack", shown, caption, "Modelled")


def comparison_plot(rows: Sequence[Comparison], names: tuple[str, str], source: str) -> Plot:
    by_unit: dict[str, list[Comparison]] = defaultdict(list)
    for row in rows:
        if row.value is not None or row.reference is not None:
            by_unit[row.unit].append(row)
    panels = []
    for stored, group in by_unit.items():
        unit, scale = readable(stored)
        for part in chunks(group, MOST_ROWS):
            before, after = Series(names[0]), Series(names[1])
            for row in part:
                before.add(Estimate(n=1, mean=row.reference), scale)
                after.add(Estimate(n=1, mean=row.value, low=row.low, high=row.high), scale)
            titles = [row.figure + " *" * row.calibrated for row in part]
            panels.append(Panel("", unit, "", [before, after], titles))
    shown, omitted = some_of(panels)
    caption = f"The {names[1]} has 95% intervals where it has two repetitions or more."
    caption += " * Used to set the emulation, so no test." * any(row.calibrated for row in rows)
    title = f"The {names[0]} beside the {names[1]}"
    return Plot(f"beside-{names[0]}", title, "bars", shown, caption + omitted, source)
