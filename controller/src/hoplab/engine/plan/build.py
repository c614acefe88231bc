"""One trial, as a plan for each role."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from ipaddress import IPv4Address

from hoplab.engine.plan import layout
from hoplab.engine.plan.context import RunContext, as_forwarded
from hoplab.engine.plan.network import networks
from hoplab.engine.plan.paths import air_round_trip
from hoplab.engine.plan.programs import programs_of
from hoplab.engine.plan.radios import leaves_controller, radios
from hoplab.engine.plan.schedule import schedules
from hoplab.engine.plan.steps import longest_seconds, paths_in, reassembly_seconds, steps
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Experiment, Point, Trial
from hoplab.experiment.plan import PacketPath, Plan
from hoplab.kinds.measurements.interfaces import UsesCryptography
from hoplab.kinds.measurements.path import milliseconds
from hoplab.kinds.protocols.base import PathProtocol, SigningProtocol
from hoplab.model import limits
from hoplab.model.device import Device
from hoplab.model.wire.abilities import TUN
from hoplab.model.wire.base import Scheme, Signed
from hoplab.model.wire.plan import (
    Certificate,
    ClockOffset,
    DeviceCosts,
    Member,
    Misbehaviour,
    Peers,
)
from hoplab.model.wire.session import Hold
from hoplab.util.seeded_random import draw

_CERTIFICATE_MARGIN_SECONDS = 300
# A node's reckoning of the controller's time lags by however long its plan was under way.
_BACKDATING_SECONDS = 60
_LONGEST_CERTIFICATE_SECONDS = 24 * 3600


def schemes_for(experiment: Experiment) -> dict[str, list[Scheme]]:
    """The packet keys that each role needs during the run."""
    needed: dict[str, dict[Scheme, None]] = {role: {} for role in experiment.nodes}
    for point in experiment.points:
        if scheme := point.protocol.scheme:
            for role in experiment.nodes if point.protocol.relays_sign else point.endpoints:
                needed[role][scheme] = None
        for step in point.measure:
            for role, own in step.keys.items() if isinstance(step, UsesCryptography) else ():
                needed[role][own] = None
    return {role: list(schemes) for role, schemes in needed.items()}


def build_plans(
    context: RunContext,
    trial: Trial,
    now: int,
    clocks: Mapping[str, ClockOffset],
    following: Point | None,
) -> dict[str, Plan]:
    trial = replace(trial, point=as_forwarded(trial.point, context.user_space))
    point, roles = trial.point, list(context.nodes)
    network, paths = networks(context, trial), _packet_paths(context, trial, now)

    whole_trial = _whole_trial(context, point)

    def certify(role: str, scheme: Scheme) -> Signed:
        address = paths[role].address if paths else context.link_addresses[role]
        return _certificate(context, role, address, scheme, range(now, now + whole_trial))

    radio, step_layout = radios(context, point, following), steps(context, trial, certify)
    peers = None
    if leaves_controller(context, point):
        if context.hold:
            raise HoplabError(
                "a trial cannot be held here: its nodes leave the controller for the experiment's "
                "radio network. Give each a second link to the controller"
            )
        key, seconds = secrets.token_bytes(32), longest_seconds(context, point)
        peers = Peers(port=layout.PEERS_PORT, key=key, roles=roles, seconds=seconds)
    reassembly = reassembly_seconds(point, paths_in(context, point), roles)
    tag, schedule = draw(f"{context.run}:{trial.index}", 4), schedules(context, point)
    observed = [context.link_addresses[role] for role in point.endpoints]
    hold = None
    if context.hold:
        lasts, last = context.hold == "up", len(step_layout[roles[0]])
        hold = Hold(step=layout.FIRST_MEASUREMENT_STEP if lasts else last, lasts=lasts)
    return {
        role: Plan(
            run=context.run,
            trial=trial.index,
            tag=tag,
            role=role,
            issued_at=now,
            network=network[role],
            path=paths.get(role),
            steps=step_layout[role],
            radios=radio.get(role),
            peers=peers,
            idle_ms=context.idle_ms,
            clock=clocks.get(role),
            programs=programs_of(context, trial, role),
            capture=point.capture and point.capture.snap_at(role),
            reassembly_s=reassembly,
            schedule=schedule.get(role),
            observed=observed if point.observes_routes else None,
            hold=hold,
        )
        for role in roles
    }


def issue_certificate(
    context: RunContext, point: Point, role: str, now: int, lifetime: int | None = None
) -> Signed:
    """For the packet path."""
    assert point.protocol.scheme
    lifetime = lifetime or _lifetime(context, point)
    address = layout.path_addresses(context.nodes)[role]
    return _certificate(context, role, address, point.protocol.scheme, range(now, now + lifetime))


def _lifetime(context: RunContext, point: Point) -> int:
    return point.protocol.certificate_seconds or _whole_trial(context, point)


def _whole_trial(context: RunContext, point: Point) -> int:
    held = limits.HOLD_SECONDS if context.hold else 0
    return longest_seconds(context, point) + held + _CERTIFICATE_MARGIN_SECONDS


def _certificate(
    context: RunContext, role: str, address: IPv4Address, scheme: Scheme, valid: range
) -> Signed:
    key = next(key for key in context.nodes[role].keys if key.scheme == scheme)
    certificate = Certificate(
        run=context.run,
        role=role,
        address=address,
        scheme=scheme,
        public_key=key.public_key,
        not_before=valid.start - _BACKDATING_SECONDS,
        not_after=min(valid.stop, valid.start + _LONGEST_CERTIFICATE_SECONDS - _BACKDATING_SECONDS),
    )
    return context.certify(certificate)


def _packet_paths(context: RunContext, trial: Trial, now: int) -> dict[str, PacketPath]:
    point, protocol = trial.point, trial.point.protocol
    settings = protocol.path_settings(list(context.nodes))
    if not settings or not isinstance(protocol, PathProtocol):
        return {}
    addresses = layout.path_addresses(context.nodes)
    members = [
        Member(
            address=addresses[role],
            link_address=context.link_addresses[role],
            gateway=context.link_addresses[point.member_for(role)]
            if point.is_wired(role)
            else None,
            alias=ready.link.address if point.daemon else None,
        )
        for role, ready in context.nodes.items()
    ]
    signers = addresses if protocol.relays_sign else point.endpoints if protocol.scheme else []
    lifetime = _lifetime(context, point)
    issued = {role: issue_certificate(context, point, role, now, lifetime) for role in signers}
    paths = paths_in(context, point)
    topologies = [point.topology, *(phase.topology for phase in point.phases)]
    longest = max([2, *(len(t.route(*path) or []) for t in topologies for path in point.paths)])
    if point.has_many_changes:
        longest = 1 + max(1, *(len(path.hops) for path in paths))
    round_trip_ms = milliseconds(air_round_trip(paths))

    def misbehaviour(role: str) -> Misbehaviour | None:
        if role not in point.misbehave:
            return None
        seed = draw(f"{context.seed}:{trial.index}:{role}", 8)
        return Misbehaviour(**dict(point.misbehave[role]), seed=seed)

    return {
        role: PacketPath(
            address=address,
            port=layout.PATH_PORT,
            members=members,
            protocol=settings,
            scheme=protocol.scheme,
            certificates=[issued[role]] if protocol.relays_sign else list(issued.values()),
            secret=secrets.token_bytes(32),
            relays=longest - 2,
            queue=protocol.queue,
            cores=protocol.cores if isinstance(protocol, SigningProtocol) else 1,
            first_flow_port=layout.STEP_PORTS[0],
            last_flow_port=layout.STEP_PORTS[-1],
            misbehaviour=misbehaviour(role),
            device=_costs(context.devices.get(role), protocol.scheme),
            without_tun=context.user_space and TUN not in context.abilities[role],
            round_trip_ms=round_trip_ms,
        )
        for role, address in addresses.items()
    }


def _costs(device: Device | None, scheme: Scheme | None) -> DeviceCosts | None:
    if not device:
        return None
    operations = dict(device.signatures[scheme.signature]) if scheme else {"sign": 0, "verify": 0}
    return DeviceCosts.model_validate(dict(device) | operations)
