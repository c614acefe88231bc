"""One trial, as a plan for each role."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from ipaddress import IPv4Address

from hoplab.engine.plan import layout
from hoplab.engine.plan.network import networks
from hoplab.engine.plan.paths import air_round_trip
from hoplab.engine.plan.programs import programs_of
from hoplab.engine.plan.radios import leaves_controller, radios
from hoplab.engine.plan.setting import Setting, as_forwarded
from hoplab.engine.plan.steps import longest_seconds, paths_in, reassembly_seconds, steps
from hoplab.experiment.experiment import Experiment, Point, Trial
from hoplab.experiment.plan import PacketPath, Plan
from hoplab.kinds.measurements.path import milliseconds
from hoplab.kinds.protocols.base import PathProtocol, SigningProtocol
from hoplab.model.device import Device
from hoplab.model.wire.base import Scheme, Signed
from hoplab.model.wire.plan import (
    Certificate,
    ClockOffset,
    DeviceCosts,
    Member,
    Misbehaviour,
    Peers,
)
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
        for role, own in (key for step in point.measure for key in step.keys.items()):
            needed[role][own] = None
    return {role: list(schemes) for role, schemes in needed.items()}


def build_plans(
    setting: Setting,
    trial: Trial,
    now: int,
    clocks: Mapping[str, ClockOffset],
    following: Point | None,
) -> dict[str, Plan]:
    trial = replace(trial, point=as_forwarded(trial.point, setting.user_space))
    point, roles = trial.point, list(setting.nodes)
    network, paths = networks(setting, point), _packet_paths(setting, trial, now)

    whole_trial = _whole_trial(setting, point)

    def certify(role: str, scheme: Scheme) -> Signed:
        address = paths[role].address if paths else setting.link_addresses[role]
        return _certificate(setting, role, address, scheme, range(now, now + whole_trial))

    radio, script = radios(setting, point, following), steps(setting, trial, certify)
    peers = None
    if leaves_controller(setting, point):
        key, seconds = secrets.token_bytes(32), longest_seconds(setting, point)
        peers = Peers(port=layout.PEERS_PORT, key=key, roles=roles, seconds=seconds)
    reassembly = reassembly_seconds(point, paths_in(setting, point), roles)
    tag = draw(f"{setting.run}:{trial.index}", 4)
    return {
        role: Plan(
            run=setting.run,
            trial=trial.index,
            tag=tag,
            role=role,
            issued_at=now,
            network=network[role],
            path=paths.get(role),
            steps=script[role],
            radios=radio.get(role),
            peers=peers,
            idle_ms=setting.idle_ms,
            clock=clocks.get(role),
            programs=programs_of(setting, trial, role),
            capture=point.capture and point.capture.snap_at(role),
            reassembly_s=reassembly,
        )
        for role in roles
    }


def issue_certificate(
    setting: Setting, point: Point, role: str, now: int, lifetime: int | None = None
) -> Signed:
    """For the packet path."""
    assert point.protocol.scheme
    lifetime = lifetime or _lifetime(setting, point)
    address = layout.path_addresses(setting.nodes)[role]
    return _certificate(setting, role, address, point.protocol.scheme, range(now, now + lifetime))


def _lifetime(setting: Setting, point: Point) -> int:
    return point.protocol.certificate_seconds or _whole_trial(setting, point)


def _whole_trial(setting: Setting, point: Point) -> int:
    return longest_seconds(setting, point) + _CERTIFICATE_MARGIN_SECONDS


def _certificate(
    setting: Setting, role: str, address: IPv4Address, scheme: Scheme, valid: range
) -> Signed:
    key = next(key for key in setting.nodes[role].keys if key.scheme == scheme)
    certificate = Certificate(
        run=setting.run,
        role=role,
        address=address,
        scheme=scheme,
        public_key=key.public_key,
        not_before=valid.start - _BACKDATING_SECONDS,
        not_after=min(valid.stop, valid.start + _LONGEST_CERTIFICATE_SECONDS - _BACKDATING_SECONDS),
    )
    return setting.certify(certificate)


def _packet_paths(setting: Setting, trial: Trial, now: int) -> dict[str, PacketPath]:
    point, protocol = trial.point, trial.point.protocol
    settings = protocol.path_settings(list(setting.nodes))
    if not settings or not isinstance(protocol, PathProtocol):
        return {}
    addresses = layout.path_addresses(setting.nodes)
    members = [
        Member(
            address=addresses[role],
            link_address=setting.link_addresses[role],
            alias=ready.link.address if point.daemon else None,
        )
        for role, ready in setting.nodes.items()
    ]
    signers = addresses if protocol.relays_sign else point.endpoints if protocol.scheme else []
    lifetime = _lifetime(setting, point)
    issued = {role: issue_certificate(setting, point, role, now, lifetime) for role in signers}
    topologies = [point.topology, *(phase.topology for phase in point.phases)]
    longest = max(
        (len(t.route(*path) or []) for t in topologies for path in point.paths), default=2
    )

    round_trip_ms = milliseconds(air_round_trip(paths_in(setting, point)))

    def misbehaviour(role: str) -> Misbehaviour | None:
        if role not in point.misbehave:
            return None
        seed = draw(f"{setting.seed}:{trial.index}:{role}", 8)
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
            device=_costs(setting.devices.get(role), protocol.scheme),
            without_tun=setting.user_space and "tun" not in setting.abilities[role],
            round_trip_ms=round_trip_ms,
        )
        for role, address in addresses.items()
    }


def _costs(device: Device | None, scheme: Scheme | None) -> DeviceCosts | None:
    if not device:
        return None
    operations = dict(device.signatures[scheme.signature]) if scheme else {"sign": 0, "verify": 0}
    return DeviceCosts.model_validate(dict(device) | operations)
