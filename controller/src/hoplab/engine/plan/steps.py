"""A trial's steps for each role: proof, measurements, proof."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hoplab.engine.plan import layout
from hoplab.engine.plan.context import RunContext
from hoplab.engine.plan.network import networks
from hoplab.engine.plan.paths import air_round_trip, paths_of
from hoplab.engine.plan.radios import adapters
from hoplab.experiment.experiment import Point, Trial
from hoplab.experiment.plan import Step
from hoplab.kinds.measurements.data import TaskContext
from hoplab.kinds.measurements.path import LONGEST_SECONDS, SEGMENT, PathModel, milliseconds
from hoplab.model.units import SECOND
from hoplab.model.wire.base import Scheme, Signed, Task
from hoplab.model.wire.proof import Observation, ProveLinks, ProvePaths, Target
from hoplab.util.seeded_random import draw

_PROOF_PATIENCE_MS = 2_000
_REAL_PROOF_PATIENCE_MS = 10_000
_PATIENCE_PER_LINK_MS = 2
_PATIENCE_PER_HOP_MS = 20
_REAL_PATIENCE_PER_HOP_MS = 5_000
_MOST_PROOF_TRIES = 50
_PROOF_SLACK_MS = 18_000
# Pairing, scanning, and waiting for a daemon to let go of an interface.
_RADIO_SECONDS = 150
_METER_SETTLING_SECONDS = 10
_ENDING_SECONDS = 3
# For a first route that is a detour. A full update has come by then.
_SETTLING_HELLOS = 5
# After a measurement, a protocol's accounts get this long to settle.
_SETTLING_ROUND_TRIPS = 4
# Shorter than the kernel's, so that what one measurement leaves is gone early in the next.
_REASSEMBLY_SECONDS, _USUAL_REASSEMBLY_SECONDS = 2, 30
# Whatever a protocol takes of the MTU.
_NEVER_FRAGMENTED = 512


def paths_in(context: RunContext, point: Point) -> list[PathModel]:
    return paths_of(point, context.devices, emulated=context.virtual)


def _patience_ms(context: RunContext, point: Point, paths: Sequence[PathModel]) -> tuple[int, int]:
    """For links, and for paths."""
    links = _PROOF_PATIENCE_MS if context.virtual else _REAL_PROOF_PATIENCE_MS
    links = max(links, _PATIENCE_PER_LINK_MS * len(point.topology.pairs))
    hops = max(len(path.hops) for path in paths)
    by_path = hops * (_PATIENCE_PER_HOP_MS if context.virtual else _REAL_PATIENCE_PER_HOP_MS)
    if not context.virtual:
        # An emulated air lets proofs pass. On real nodes, a medium describes what they cross.
        tries = max(path.tries(path.delivery(SEGMENT) ** 2, _MOST_PROOF_TRIES) for path in paths)
        links += milliseconds(2 * tries * air_round_trip(paths))
    daemon, after_loss = point.daemon, bool(point.phases or point.medium)
    routing = daemon.kind.patience_ms(daemon, after_loss=after_loss) if daemon else 0
    return links, links + by_path + routing


def _observation(point: Point, paths: Sequence[PathModel], moment: str) -> Observation | None:
    if not point.observes_routes:
        return None
    if not (daemon := point.daemon):
        return Observation(quiet_ms=0, settling_ms=0, may_fail=False)
    quiet_ms = daemon.kind.quiet_ms(daemon)
    settles = moment == "before" and daemon.counts_hops
    return Observation(
        quiet_ms=quiet_ms,
        settling_ms=settles * min(quiet_ms, _SETTLING_HELLOS * daemon.hello // 10**6),
        may_fail=any(path.is_emulated and path.is_lossy for path in paths),
    )


def longest_seconds(context: RunContext, point: Point) -> int:
    """By when every node has given up on every step."""
    paths = paths_in(context, point)
    proofs = 2 * sum(patience + _PROOF_SLACK_MS for patience in _patience_ms(context, point, paths))
    rest = context.idle_ms / 1000 + _METER_SETTLING_SECONDS if context.idle_ms else 0
    measuring = sum(
        step.delay_seconds + step.longest_seconds(path)
        for step, path in zip(point.measure, paths, strict=True)
    )
    measuring += len(paths) * _SETTLING_ROUND_TRIPS * air_round_trip(paths)
    measuring += sum(
        each.deadline / SECOND + _ENDING_SECONDS for each in (*point.setup, *point.services)
    )
    seconds = measuring + proofs / 1000 + rest + (0 if context.virtual else _RADIO_SECONDS)
    return min(math.ceil(seconds), 2**31)


def reassembly_seconds(
    point: Point, paths: Sequence[PathModel], roles: Sequence[str]
) -> int | None:
    """None unless the trial may fragment datagrams."""
    if any(point.programs_on(role) for role in roles):
        return _USUAL_REASSEMBLY_SECONDS + math.ceil(air_round_trip(paths))
    sizes = (
        (step.datagram_size or 0, path) for step, path in zip(point.measure, paths, strict=True)
    )
    # Others' frames may come between the fragments.
    turns = 2 * max(map(len, point.groups))
    spreads = [turns * path.one_way(size) for size, path in sizes if size > _NEVER_FRAGMENTED]
    return min(_REASSEMBLY_SECONDS + math.ceil(max(spreads)), LONGEST_SECONDS) if spreads else None


def steps(
    context: RunContext, trial: Trial, certify: Callable[[str, Scheme], Signed]
) -> dict[str, list[Step]]:
    point, roles, on_link = trial.point, list(context.nodes), context.link_addresses
    step_layout, modelled = layout.StepLayout(len(point.measure)), paths_in(context, point)
    links_ms, paths_ms = _patience_ms(context, point, modelled)
    addresses = context.traffic_addresses(point)
    by_role: dict[str, list[Step]] = {role: [] for role in roles}

    def add(tasks: Mapping[str, Task], needs: int, timeout_ms: int, **more: Any) -> None:
        shared = {"needs": needs, "timeout_ms": timeout_ms, "flow": None} | more
        for role in roles:
            by_role[role].append(Step(task=tasks.get(role), **shared))

    def targets(role: str, moment: str) -> list[Target]:
        measured = point.proven_paths(moment)
        if not context.virtual:
            # The far end needs the round trip too, to know how long to wait.
            measured = list(dict.fromkeys([*measured, *(path[::-1] for path in measured)]))
        routes = [point.topology.route(*path) for path in measured if path[0] == role]
        return [Target(address=addresses[r[-1]], hops=len(r) - 1) for r in routes if r]

    def prove(moment: str) -> None:
        links, paths = step_layout.proofs[moment]
        # A failed measurement does not call off the second proof, which may tell why it failed.
        needs = min(links, step_layout.measurements.start)
        task = ProveLinks(port=layout.PROBE_PORTS[moment], patience_ms=links_ms)
        add(dict.fromkeys(roles, task), needs, links_ms + _PROOF_SLACK_MS)
        port = step_layout.port(trial.index, paths)
        tasks = {
            role: ProvePaths(
                port=port,
                targets=targets(role, moment),
                patience_ms=paths_ms,
                observation=_observation(point, modelled, moment),
            )
            for role in (roles if point.daemon else point.endpoints)
        }
        add(tasks, max(needs, 1), paths_ms + _PROOF_SLACK_MS)

    prove("before")
    phases, needs = [(phase, networks(context, trial, phase)) for phase in point.phases], 0
    for step, measurement, path in zip(
        step_layout.measurements, point.measure, modelled, strict=True
    ):
        task_context = TaskContext(
            addresses=addresses,
            port=step_layout.port(trial.index, step),
            link_addresses=on_link,
            adapters=adapters(context, point),
            devices=context.devices,
            certify=certify,
            seed=draw(f"{context.seed}:{trial.index}:{step}", 4),
            phases=phases,
            proof_port=layout.TIMELINE_PORT,
            path=path,
            abilities=context.abilities,
            on_path=point.protocol.settings is not None,
            signs=point.protocol.scheme is not None,
            virtual=context.virtual,
            ip=point.ip,
        )
        if not measurement.joins:
            needs = step if measurement.traits.needs_topology else 0
        add(
            measurement.tasks(task_context),
            needs,
            milliseconds(measurement.delay_seconds + measurement.longest_seconds(path)),
            flow=measurement.traffic(task_context.port),
            alongside=measurement.joins,
            delay_ms=round(measurement.delay_seconds * 1000),
        )
    prove("after")
    return by_role
