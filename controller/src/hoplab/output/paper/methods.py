"""A methods paragraph, written only from what the run recorded."""

import re
from collections import Counter
from collections.abc import Iterator

from hoplab.engine.analysis.circumstances import of_result
from hoplab.experiment.experiment import Point
from hoplab.kinds.protocols.program import OwnProtocol
from hoplab.model.mobility.section import Mobility
from hoplab.model.results.packet_path import Emulation
from hoplab.model.units import DURATION
from hoplab.model.wire.base import Scheme
from hoplab.output import recovery
from hoplab.output.cases import RunCases
from hoplab.output.paper.wording import ends_in_words, listed, settings_in_words, spelt
from hoplab.output.remarks import describe_radio, energy_models
from hoplab.util.words import counted

_CONVERGING = {
    "links_up": "the moment when the running daemons could first hear each other",
    "daemon_start": "the daemons' start",
}
_FORWARDING = {"plain": "unsigned by the kernel", "pass": "unsigned by hoplab's agents"}
_CHEATS = {
    "tamper": "altered",
    "drop": "dropped",
    "replay": "replayed",
    "forge": "forged",
    "strip": "took the signature off",
}
_ENDS = re.compile(r"from \{(from|sender)\} to \{(to|receiver)\}")


def _nodes(sweep: RunCases) -> Iterator[str]:
    run = sweep.run
    kinds = Counter(
        (
            node.virtual,
            node.hardware.get("cpu" if node.virtual else "model") or node.hardware.get("cpu"),
        )
        for node in run.nodes.values()
    )
    nodes = listed(
        counted(count, "virtual node" if virtual else "real node") + f" ({what})" * bool(what)
        for (virtual, what), count in kinds.items()
    )
    kernels = listed(v for _, node in run.every_node if (v := node.versions.get("kernel")))
    day = run.started_at or run.created_at
    yield (
        f"We ran the experiment with hoplab {run.controller_version} on {day.day} {day:%B %Y}, "
        f"on {nodes}{f' under Linux {kernels}' * bool(kernels)}."
    )
    emulations = [trial.emulation for trial in run.trials if trial.emulation]
    if any(each.medium for each in emulations):
        yield from _channel([each for each in emulations if each.medium])
    elif any(node.virtual for node in run.nodes.values()):
        yield "The virtual nodes had no radio, so the figures are those of their machine."
    if devices := [name for each in emulations for name in each.devices.values()]:
        yield f"Processing times were emulated from a profile of {listed(devices, 'or')}."
    for radio in dict.fromkeys(describe_radio(trial.radio) for trial in run.trials if trial.radio):
        yield f"The nodes used {radio.removeprefix('Radio: ')}."


def _channel(emulations: list[Emulation]) -> Iterator[str]:
    media = [each.medium or {} for each in emulations]
    kinds = listed((spelt(medium["type"]) for medium in media), "or")
    rest = ("type", "links", "reach")
    settings = settings_in_words([{k: v for k, v in m.items() if k not in rest} for m in media])
    article = "an" if kinds[0] in "8aeiou" else "a"
    yield f"We emulated {article} {kinds} channel{f' with {listed(settings)}' * bool(settings)}."
    if any(medium.get("links") for medium in media):
        yield "Some links had settings of their own."
    yield f"Frames {listed(map(_access, emulations), 'or')}."


def _access(emulation: Emulation) -> str:
    parameters = emulation.model.parameters if emulation.model else {}
    among = "among neighbours" if parameters.get("reach") == "neighbours" else "on one channel"
    if "dcf" not in parameters.get("access", {}):
        return f"took turns {among} and never collided"
    return f"contended {among} as in 802.11 (version {emulation.air_version} of hoplab's model)"


def _movement(point: Point, mobility: Mobility, points: list[Point]) -> str:
    how = f"as in the trace {mobility.file}" if mobility.file else "between given waypoints"
    if mobility.model and mobility.area:
        alike = [
            other
            for other in (each.mobility for each in points)
            if other and (other.model, other.area) == (mobility.model, mobility.area)
        ]
        speeds = (" to ".join(dict.fromkeys(f"{v:g}" for v in each.speed or [])) for each in alike)
        area = " m by ".join(f"{side:g}" for side in mobility.area)
        rest = [each.model_dump(mode="json", exclude={"model", "area", "speed"}) for each in alike]
        how = f"by the {spelt(mobility.model)} model at {listed(speeds, 'or')} m/s in an area of "
        how += f"{area} m" + f", with {listed(settings_in_words(rest))}" * any(rest)
    return f"had a range of {point.topology.range:g} m and moved {how}"


def _shape(point: Point, points: list[Point]) -> str:
    if point.mobility:
        return _movement(point, point.mobility, points)
    if point.topology.positions:
        return f"stood at given places and had a range of {point.topology.range:g} m"
    *_, shape = point.topology.model_dump(
        exclude_none=True, exclude={"one_way", "use", "keep", "places", "left_out", "wired"}
    )
    roles = [role for role in point.topology.roles if not point.is_wired(role)]
    drawn = point.topology.random
    name = {"full": "full mesh", "links": "graph", "file": "graph"}.get(shape, shape)
    if drawn:
        name = f"connected random geometric graph (radius {drawn.radius:g}, seed {drawn.seed})"
    left_out = point.topology.left_out
    return f"formed a {name} of {len(roles)}" + f" (the map less {left_out})" * bool(left_out)


def _routes(points: list[Point]) -> str:
    ways = []
    if static := [point for point in points if not point.daemon]:
        changing = any(point.phases or point.has_many_changes for point in static)
        ways.append("were static shortest paths" + ", replaced at each change" * changing)
    if daemons := [point.daemon for point in points if point.daemon]:
        hellos = [spelt(DURATION.format(each.hello)) for each in daemons if not each.program]
        each_hello = f", with a hello every {listed(hellos, 'or')}" * bool(hellos)
        ways.append(f"came from {listed((each.title for each in daemons), 'or')}{each_hello}")
    return f"Routes {' or '.join(ways)}."


def _topology(sweep: RunCases, points: list[Point]) -> Iterator[str]:
    trials = sweep.run.trials
    filters = {"mac-filter": "by MAC address", "neighbour-filter": "by IP address in user space"}
    judged = [t.topology for t in trials if t.topology.verified or t.topology.faults]
    yield f"The nodes {listed((_shape(point, points) for point in points), 'or')}."
    if how := listed((filters.get(each.enforcement, each.enforcement) for each in judged), "or"):
        yield f"Each node filtered frames {how}, so that it heard only its neighbours."
    models = [t.emulation.model if t.emulation else None for t in trials if t.nodes]
    is_real = not all(node.virtual for node in sweep.run.nodes.values())
    if is_real or any(model and model.parameters.get("reach") == "room" for model in models):
        yield "Filtered frames still took airtime."
    yield _routes(points)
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
    proven = sum(trial.topology.verified for trial in trials)
    held = (
        "every trial" if proven == len(trials) else f"{proven} of {counted(len(trials), 'trial')}"
    )
    meanwhile = " and sampled them while they changed" * any(t.topology.sampled for t in trials)
    yield f"We probed the links before and after each trial{meanwhile}, and they held in {held}."


def _forwarding(points: list[Point]) -> Iterator[str]:
    for kind in dict.fromkeys(point.protocol.type for point in points):
        protocols = [point.protocol for point in points if point.protocol.type == kind]
        if programs := [each.title for each in protocols if isinstance(each, OwnProtocol)]:
            yield f"by hoplab's agents under the program {listed(programs, 'or')}"
        elif schemes := [each.scheme for each in protocols if each.scheme]:
            keys = {"sign_every", "ack_every", "verify_at"}
            dumps = [each.model_dump(mode="json", include=keys) for each in protocols]
            varied = {k for own in dumps for k, v in own.items() if v not in (1, "all")}
            options = settings_in_words([{k: own[k] for k in sorted(varied)} for own in dumps])
            signatures = listed((_scheme(each) for each in schemes), "or")
            yield f"by {spelt(kind)} with {listed([f'{signatures} signatures', *options])}"
        else:
            yield _FORWARDING.get(kind, f"by {kind}")


def _scheme(scheme: Scheme) -> str:
    is_hashed = scheme.signature.startswith(("rsa", "dsa", "ecdsa"))
    return spelt(scheme.signature) + f"/{spelt(scheme.hash)}" * is_hashed


def _cheats(points: list[Point]) -> Iterator[str]:
    for point in points:
        for role, ways in point.misbehave.items():
            shares = ways.model_dump(mode="json", exclude_defaults=True).items()
            deeds = listed(f"{_CHEATS[way]} {share * 100:g}%" for way, share in shares)
            yield from [f"{role} {deeds} of the packets"] * bool(deeds)


def _together(types: list[str]) -> str:
    counts = Counter(types).items()
    return " and ".join(f"{n} measurements of {kind}" if n > 1 else kind for kind, n in counts)


def _measurements(sweep: RunCases) -> Iterator[str]:
    for cases in sweep.by_type.values():
        steps = [case.step.described | of_result(each) for case in cases for each in case.results]
        values = {key: listed((spelt(s.get(key)) for s in steps), "or") for key in steps[0]}
        method = (first := cases[0].step).method
        if found := _ENDS.search(method):
            values["ends"] = ends_in_words((step[found[1]], step[found[2]]) for step in steps)
        yield _ENDS.sub("{ends}", method).format_map(values)
        for key, (usual, sentence) in first.method_extras.items():
            if any(step.get(key, usual) != usual for step in steps):
                yield sentence.format_map(values)
    groups = [[p.measure[n].type for n in g] for p in sweep.experiment.points for g in p.groups]
    if together := [_together(types) for types in groups if types[1:]]:
        yield f"We ran {listed(together)} at the same time."


def _statistics(sweep: RunCases) -> Iterator[str]:
    run, counts = sweep.run, sorted({len(trials) for trials in sweep.succeeded.values()})
    if left_out := sum(trial.status != "succeeded" for trial in run.trials):
        yield f"Of the trials, {left_out} did not succeed, and no figure includes them."
    if touched := sum(bool(trial.by_hand) for trial in run.trials):
        yield f"We worked on the nodes by hand in {counted(touched, 'trial')}."
    if len(run.trials) < run.trials_planned:
        yield f"The run ended after {len(run.trials)} of {run.trials_planned} planned trials."
    if (points := len(sweep.experiment.points)) > 1:
        yield f"Each repetition took all {points} combinations, shuffled with the seed {run.seed}."
    if counts == [1]:
        yield "Each figure was measured once, so there are no intervals."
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
        yield f"Energy was measured ({listed(meters)}), less the idle draw before each trial."
    modelled = "Energy of nodes without a meter was" if meters else "Energy was"
    for sentence in energy_models([energy for energy in energies if energy.source == "model"]):
        yield sentence.replace("Energy is", modelled)


def methods(sweep: RunCases) -> str:
    if not sweep.run.trials:
        return "No trial was started."
    numbers = dict.fromkeys(sweep.experiment.place_of(t.index)[0] for t in sweep.run.trials)
    points = [sweep.experiment.points[number] for number in numbers]
    cheats = list(_cheats(points))
    packets = "Packets"
    if any(point.ip == 6 for point in points):
        packets = f"{listed((f'IPv{point.ip}' for point in points), 'or')} packets"
    return " ".join(
        [
            *_nodes(sweep),
            *_topology(sweep, points),
            f"{packets} were forwarded {listed(_forwarding(points), 'or')}.",
            *[f"As a cheating relay, {listed(cheats, 'or')}."] * bool(cheats),
            *_measurements(sweep),
            *_statistics(sweep),
            *recovery.sentences(sweep.run),
        ]
    )
