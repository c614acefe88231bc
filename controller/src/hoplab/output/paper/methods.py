"""A methods paragraph, written only from what the run recorded."""

from collections import Counter
from collections.abc import Iterable, Iterator

from hoplab.engine.analysis.circumstances import of_result
from hoplab.experiment.experiment import Point
from hoplab.model.mobility.section import Mobility
from hoplab.model.problems import describe
from hoplab.model.programs import Program
from hoplab.model.results.packet_path import Emulation
from hoplab.model.units import DURATION
from hoplab.output import recovery
from hoplab.output.paper.cases import RunCases
from hoplab.output.remarks import describe_radio, energy_models
from hoplab.util.words import counted

_MOST_LISTED = 6
_CONVERGING = {
    "links_up": "the moment when the running daemons could first hear each other",
    "daemon_start": "the daemons' start",
}
_FORWARDING = {"plain": "the kernel (unsigned)", "pass": "the agents (unsigned)"}


def _listed(items: Iterable[object], word: str = "and") -> str:
    words = list(dict.fromkeys(map(str, items)))
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = [f"{len(words) - _MOST_LISTED + 1} others"]
    return f"{', '.join(words[:-1])} {word} {words[-1]}" if words[1:] else "".join(words)


def _nodes(sweep: RunCases) -> Iterator[str]:
    run = sweep.run
    kinds = Counter(
        (
            node.virtual,
            node.hardware.get("cpu" if node.virtual else "model") or node.hardware.get("cpu"),
        )
        for node in run.nodes.values()
    )
    nodes = _listed(
        counted(count, "virtual node" if virtual else "real node") + f" ({what})" * bool(what)
        for (virtual, what), count in kinds.items()
    )
    kernels = _listed(v for _, node in run.every_node if (v := node.versions.get("kernel")))
    day, under = (
        (run.started_at or run.created_at).date(),
        f", under Linux {kernels}" * bool(kernels),
    )
    yield f"The experiment ran on {day} with hoplab {run.controller_version} on {nodes}{under}."
    emulations = [trial.emulation for trial in run.trials if trial.emulation]
    if media := [
        describe({k: v for k, v in e.medium.items() if v}) for e in emulations if e.medium
    ]:
        how = _listed(filter(None, map(_access, emulations)), "or")
        yield f"The radio channel was emulated ({_listed(media, 'or')}), {how}."
    elif any(node.virtual for node in run.nodes.values()):
        yield "The virtual nodes had no radio, so the figures are those of their machine."
    if devices := [name for each in emulations for name in each.devices.values()]:
        yield f"Processing times were emulated from device profiles ({_listed(devices)})."
    for radio in dict.fromkeys(describe_radio(trial.radio) for trial in run.trials if trial.radio):
        yield f"{radio}."


def _access(emulation: Emulation) -> str | None:
    if not emulation.medium:
        return None
    parameters = emulation.model.parameters if emulation.model else {}
    among = " among neighbours" * (parameters.get("reach") == "neighbours")
    if "dcf" not in parameters.get("access", {}):
        return f"without collisions{among}"
    return f"with 802.11 contention{among} (version {emulation.air_version} of the model)"


def _movement(point: Point, mobility: Mobility, points: list[Point]) -> str:
    how = f"the trace {mobility.file}" if mobility.file else "given waypoints"
    if mobility.model and mobility.area:
        speeds = (
            " to ".join(dict.fromkeys(f"{speed:g}" for speed in other.speed or []))
            for other in (each.mobility for each in points)
            if other and (other.model, other.area) == (mobility.model, mobility.area)
        )
        area = " m by ".join(f"{side:g}" for side in mobility.area)
        rest = mobility.model_dump(mode="json", exclude={"model", "area", "speed"})
        how = f"the model {mobility.model}" + f" ({describe(rest)})" * bool(rest)
        how += f" in {area} m at {_listed(speeds, 'or')} m/s"
    return f"that of nodes with a range of {point.topology.range:g} m that moved by {how},"


def _shape(point: Point, points: list[Point]) -> str:
    if point.mobility:
        return _movement(point, point.mobility, points)
    if positions := point.topology.positions:
        reach = f"a range of {point.topology.range:g} m"
        return f"that of {len(positions)} nodes at given places and {reach},"
    *_, shape = point.topology.model_dump(
        exclude_none=True, exclude={"one_way", "use", "keep", "places", "left_out", "wired"}
    )
    roles = [role for role in point.topology.roles if not point.is_wired(role)]
    drawn = point.topology.random
    name = {"full": "full mesh", "links": "graph", "file": "graph"}.get(shape, shape)
    if drawn:
        name = f"connected random geometric graph (radius {drawn.radius:g}, seed {drawn.seed})"
    left_out = point.topology.left_out
    return f"a {name} of {len(roles)} nodes" + f" (the map less {left_out})" * bool(left_out)


def _routes(point: Point) -> str:
    if not point.daemon:
        return "static routes" + " (replaced at each change)" * bool(
            point.phases or point.has_many_changes
        )
    hello = f" (hellos every {DURATION.format(point.daemon.hello)})" * (not point.daemon.program)
    return f"routes from {point.daemon.title}{hello}"


def _topology(sweep: RunCases, points: list[Point]) -> Iterator[str]:
    trials = sweep.run.trials
    filters = {"mac-filter": "by MAC address", "neighbour-filter": "by IP address in user space"}
    judged = [t.topology for t in trials if t.topology.verified or t.topology.faults]
    how = _listed((filters.get(each.enforcement, each.enforcement) for each in judged), "or")
    routes = _listed(map(_routes, points), "or")
    first, words, rest = routes.partition("routes from ")
    routes = first + words + rest.replace(words, "") if words else routes
    shapes = _listed((_shape(point, points) for point in points), "or")
    forced = f", forced by filtering {how}" * bool(how)
    yield f"The topology was {shapes} with {routes}{forced}."
    if any("quality" in point.topology.use for point in points):
        yield "Each direction of a link lost frames as the map's quality for it implies."
    for backbone in dict.fromkeys(point.backbone for point in points if point.backbone):
        yield f"Node {backbone.gateway} was the gateway to the wired host {backbone.host}."
    timed = (own for trial in trials if (own := trial.routing) and any(own.by_role.values()))
    for since, under_medium in dict.fromkeys((own.since, own.under_medium) for own in timed):
        medium = "under the emulated medium" if under_medium else "with no emulated medium"
        until = f"until every node had found a route to every other, {medium}"
        yield f"The time to converge ran from {_CONVERGING[since]} {until}."
    if any(trial.routing and trial.routing.mostly_converged_ms for trial in trials):
        yield "The time to 95% ended once that share of all routes had been found."
    if any(trial.routing and trial.routing.control_bytes is not None for trial in trials):
        yield (
            "Overhead is the IP bytes that all daemons sent during the measurements, and stretch "
            "is the hops of the measured paths over the fewest possible, averaged over time."
        )
    proven = (
        f"{sum(trial.topology.verified for trial in trials)} of {counted(len(trials), 'trial')}"
    )
    meanwhile = ", and sampled while they changed" * any(t.topology.sampled for t in trials)
    yield f"The links were probed before and after each trial{meanwhile}, and held in {proven}."
    models = [t.emulation.model if t.emulation else None for t in trials]
    if not all(model and model.parameters.get("reach") == "neighbours" for model in models):
        yield "Filtered frames still take airtime."


def _forwarding(point: Point) -> str:
    if isinstance(protocol := point.protocol, Program):
        return f"the agents, under the program {protocol.title}"
    settings = protocol.model_dump(
        mode="json", include={"signature", "hash", "sign_every", "ack_every", "verify_at"}
    )
    if getattr(protocol.scheme, "hash", None) is None:
        settings.pop("hash", None)
    return _FORWARDING.get(protocol.type) or f"{protocol.type} ({describe(settings)})"


def _together(types: list[str]) -> str:
    counts = Counter(types).items()
    return " with ".join(f"{n} measurements of {kind}" if n > 1 else kind for kind, n in counts)


def _measurements(sweep: RunCases) -> Iterator[str]:
    for cases in sweep.by_type.values():
        steps = [case.step.described | of_result(each) for case in cases for each in case.results]
        values = {key: _listed((describe(s.get(key)) for s in steps), "or") for key in steps[0]}
        yield cases[0].step.method.format_map(values)
    groups = [[p.measure[n].type for n in g] for p in sweep.experiment.points for g in p.groups]
    if together := [_together(types) for types in groups if types[1:]]:
        yield f"These ran at the same time: {_listed(together)}."


def _statistics(sweep: RunCases) -> Iterator[str]:
    run, counts = sweep.run, sorted({len(trials) for trials in sweep.succeeded.values()})
    if left_out := sum(trial.status != "succeeded" for trial in run.trials):
        yield f"Of the trials, {left_out} did not succeed, and no figure includes them."
    if len(run.trials) < run.trials_planned:
        yield f"The run ended after {len(run.trials)} of {run.trials_planned} planned trials."
    if (points := len(sweep.experiment.points)) > 1:
        yield f"Each repetition took all {points} points in shuffled order (seed {run.seed})."
    if counts == [1]:
        yield "Each point was measured once, so there are no intervals."
    elif counts:
        repeats = f"{counts[0]} to {counts[-1]}" if counts[1:] else counts[0]
        yield f"Figures are means over {repeats} repetitions, with 95% intervals from Student's t."
    if until := sweep.experiment.until:
        aim = f"to bring the intervals within {until.within * 100:g}%"
        yield f"Repetitions were added, up to {until.at_most}, {aim}."
    energies = [
        node.energy for each in sweep.succeeded.values() for t in each for node in t.nodes.values()
    ]
    if meters := [energy.source for energy in energies if energy.meter]:
        yield f"Energy was measured ({_listed(meters)}), less the idle draw before each trial."
    modelled = "Energy of nodes without a meter was" if meters else "Energy was"
    for sentence in energy_models([energy for energy in energies if energy.source == "model"]):
        yield sentence.replace("Energy is", modelled)


def methods(sweep: RunCases) -> str:
    if not sweep.run.trials:
        return "No trial was started."
    numbers = dict.fromkeys(sweep.experiment.place_of(t.index)[0] for t in sweep.run.trials)
    points = [sweep.experiment.points[number] for number in numbers]
    cheats = [
        f"{role} ({describe(ways.model_dump(mode='json', exclude_defaults=True))})"
        for point in points
        for role, ways in point.misbehave.items()
    ]
    packets = "Packets"
    if any(point.ip == 6 for point in points):
        packets = f"{_listed((f'IPv{point.ip}' for point in points), 'or')} packets"
    return " ".join(
        [
            *_nodes(sweep),
            *_topology(sweep, points),
            f"{packets} were forwarded by {_listed(map(_forwarding, points), 'or')}.",
            *[f"Relays were made to cheat: {_listed(cheats)}."] * bool(cheats),
            *_measurements(sweep),
            *_statistics(sweep),
            *recovery.sentences(sweep.run),
        ]
    )
