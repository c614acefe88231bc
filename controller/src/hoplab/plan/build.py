"""One trial, as a plan for each role."""

import hashlib
import math
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address

from hoplab.errors import HoplabError
from hoplab.measurements.base import Site
from hoplab.plan import layout
from hoplab.protocols.base import PathProtocol, SigningProtocol
from hoplab.spec.device import Device
from hoplab.spec.experiment import Experiment, Point, Trial
from hoplab.spec.topology import Topology
from hoplab.wire.base import Scheme, Signed, Task, Traffic
from hoplab.wire.messages import Ready
from hoplab.wire.plan import (
    Certificate,
    DeviceCosts,
    Member,
    Misbehaviour,
    Neighbour,
    Network,
    PacketPath,
    Plan,
    ProveLinks,
    ProvePaths,
    Route,
    Step,
    Target,
)

PROOF_PATIENCE_MS = 2_000
_PROOF_TIMEOUT_MS = 20_000
_CERTIFICATE_MARGIN_SECONDS = 300
# A node's reckoning of the controller's time lags by however long its plan was under way.
_BACKDATING_SECONDS = 60
_LONGEST_CERTIFICATE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Setting:
    """What a run's trials have in common."""

    run: str
    seed: int
    nodes: Mapping[str, Ready]
    """By role, in the experiment's order."""
    certify: Callable[[Certificate], Signed]
    devices: Mapping[str, Device]


def schemes_for(experiment: Experiment) -> dict[str, list[Scheme]]:
    """The packet keys that each role needs during the run."""
    needed: dict[str, dict[Scheme, None]] = {role: {} for role in experiment.nodes}
    for point in experiment.points:
        if scheme := point.protocol.scheme:
            for role in experiment.nodes if point.protocol.relays_sign else point.endpoints:
                needed[role][scheme] = None
    return {role: list(schemes) for role, schemes in needed.items()}


def longest_seconds(point: Point) -> float:
    """By when every node has given up on every step."""
    return sum(step.timeout_seconds for step in point.measure) + 4 * _PROOF_TIMEOUT_MS / 1000


def traffic_addresses(point: Point, roles: list[str]) -> dict[str, IPv4Address]:
    on_path = point.protocol.settings is not None
    return layout.path_addresses(roles) if on_path else layout.link_addresses(roles)


def build_plans(setting: Setting, trial: Trial, now: int) -> dict[str, Plan]:
    roles = list(setting.nodes)
    networks = _networks(setting, trial.point.topology)
    paths = _packet_paths(setting, trial, now)
    steps = _steps(trial, roles)
    tag = draw(f"{setting.run}:{trial.index}", 4)
    return {
        role: Plan(
            run=setting.run,
            trial=trial.index,
            tag=tag,
            role=role,
            issued_at=now,
            network=networks[role],
            path=paths.get(role),
            steps=steps[role],
        )
        for role in roles
    }


def _networks(setting: Setting, topology: Topology) -> dict[str, Network]:
    addresses = layout.link_addresses(setting.nodes)
    macs = {role: ready.link.mac for role, ready in setting.nodes.items()}
    owners: dict[str, str] = {}
    for role, mac in macs.items():
        if (owner := owners.setdefault(mac, role)) != role:
            raise HoplabError(f"roles {owner} and {role} have the same MAC address, {mac}")
    mtu = min(ready.link.mtu for ready in setting.nodes.values())
    next_hops = {destination: topology.next_hops(destination) for destination in addresses}

    def network(role: str) -> Network:
        neighbours = topology.neighbours(role)
        audible = {role, *neighbours}
        return Network(
            address=addresses[role],
            mac=macs[role],
            mtu=mtu,
            neighbours=[Neighbour(address=addresses[n], mac=macs[n]) for n in neighbours],
            routes=[
                Route(to=addresses[destination], via=addresses[via[role]])
                for destination, via in next_hops.items()
                if role in via and destination not in audible
            ],
            blocked=[mac for other, mac in macs.items() if other not in audible],
            probe_ports=list(layout.PROBE_PORTS.values()),
        )

    return {role: network(role) for role in addresses}


def issue_certificate(setting: Setting, point: Point, role: str, now: int) -> Signed:
    key = next(key for key in setting.nodes[role].keys if key.scheme == point.protocol.scheme)
    whole_trial = math.ceil(longest_seconds(point)) + _CERTIFICATE_MARGIN_SECONDS
    lifetime = point.protocol.certificate_seconds or whole_trial
    certificate = Certificate(
        run=setting.run,
        role=role,
        address=layout.path_addresses(setting.nodes)[role],
        scheme=key.scheme,
        public_key=key.public_key,
        not_before=now - _BACKDATING_SECONDS,
        not_after=now + min(lifetime, _LONGEST_CERTIFICATE_SECONDS - _BACKDATING_SECONDS),
    )
    return setting.certify(certificate)


def _packet_paths(setting: Setting, trial: Trial, now: int) -> dict[str, PacketPath]:
    point, protocol = trial.point, trial.point.protocol
    settings = protocol.path_settings(list(setting.nodes))
    if not settings or not isinstance(protocol, PathProtocol):
        return {}
    addresses, on_link = layout.path_addresses(setting.nodes), layout.link_addresses(setting.nodes)
    members = [Member(address=addresses[role], link_address=on_link[role]) for role in addresses]
    signers = addresses if protocol.relays_sign else point.endpoints if protocol.scheme else []
    issued = {role: issue_certificate(setting, point, role, now) for role in signers}
    longest = max(len(point.topology.route(*path) or []) for path in point.paths)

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
        )
        for role, address in addresses.items()
    }


def _costs(device: Device | None, scheme: Scheme | None) -> DeviceCosts | None:
    if not device:
        return None
    operations = dict(device.signatures[scheme.signature]) if scheme else {"sign": 0, "verify": 0}
    return DeviceCosts.model_validate(dict(device) | operations)


def draw(ticket: str, size: int) -> int:
    """A number of `size` bytes that follows from the ticket alone."""
    return int.from_bytes(hashlib.sha256(ticket.encode()).digest()[:size])


def _steps(trial: Trial, roles: list[str]) -> dict[str, list[Step]]:
    point = trial.point
    script = layout.Script(len(point.measure))
    addresses = traffic_addresses(point, roles)
    steps: dict[str, list[Step]] = {role: [] for role in roles}

    def add(
        tasks: Mapping[str, Task], needs: int, timeout_ms: int, flow: Traffic | None = None
    ) -> None:
        for role in roles:
            steps[role].append(
                Step(task=tasks.get(role), needs=needs, timeout_ms=timeout_ms, flow=flow)
            )

    def targets(role: str) -> list[Target]:
        routes = [point.topology.route(*path) for path in point.paths if path[0] == role]
        return [Target(address=addresses[r[-1]], hops=len(r) - 1) for r in routes if r]

    def prove(moment: str) -> None:
        links, paths = script.proofs[moment]
        # A failed measurement does not call off the second proof, which may tell why it failed.
        needs = min(links, script.measurements.start)
        task = ProveLinks(port=layout.PROBE_PORTS[moment], patience_ms=PROOF_PATIENCE_MS)
        add(dict.fromkeys(roles, task), needs, _PROOF_TIMEOUT_MS)
        port = script.port(trial.index, paths)
        tasks = {
            role: ProvePaths(port=port, targets=targets(role), patience_ms=PROOF_PATIENCE_MS)
            for role in point.endpoints
        }
        add(tasks, max(needs, 1), _PROOF_TIMEOUT_MS)

    prove("before")
    for step, measurement in zip(script.measurements, point.measure, strict=True):
        site = Site(addresses, script.port(trial.index, step))
        timeout_ms = math.ceil(measurement.timeout_seconds * 1000)
        add(measurement.tasks(site), step, timeout_ms, measurement.traffic(site.port))
    prove("after")
    return steps
