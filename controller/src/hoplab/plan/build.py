"""One trial, as a plan for each role."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address

from hoplab.errors import HoplabError
from hoplab.measurements.base import Site
from hoplab.plan import layout
from hoplab.spec.experiment import Experiment, Point, Trial
from hoplab.spec.topology import Topology
from hoplab.wire.base import Scheme, Signed, Task
from hoplab.wire.messages import Ready
from hoplab.wire.plan import (
    Certificate,
    Member,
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
_LONGEST_CERTIFICATE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Setting:
    """What a run's trials have in common."""

    run: str
    nodes: Mapping[str, Ready]
    """By role, in the experiment's order."""
    certify: Callable[[Certificate], Signed]


def schemes_for(experiment: Experiment) -> dict[str, list[Scheme]]:
    """The packet keys that each role needs during the run."""
    needed: dict[str, dict[Scheme, None]] = {role: {} for role in experiment.nodes}
    for point in experiment.points:
        if scheme := point.protocol.scheme:
            for role in point.endpoints:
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
    paths = _packet_paths(setting, trial.point, now)
    steps = _steps(trial, roles)
    tag = int.from_bytes(hashlib.sha256(f"{setting.run}:{trial.index}".encode()).digest()[:4])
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


def _packet_paths(setting: Setting, point: Point, now: int) -> dict[str, PacketPath]:
    if not (protocol := point.protocol.path_settings()):
        return {}
    addresses, on_link = layout.path_addresses(setting.nodes), layout.link_addresses(setting.nodes)
    members = [Member(address=addresses[role], link_address=on_link[role]) for role in addresses]
    scheme = point.protocol.scheme
    lifetime = math.ceil(longest_seconds(point)) + _CERTIFICATE_MARGIN_SECONDS
    certificates = [
        setting.certify(
            Certificate(
                run=setting.run,
                role=role,
                address=addresses[role],
                scheme=key.scheme,
                public_key=key.public_key,
                not_before=now,
                not_after=now + min(lifetime, _LONGEST_CERTIFICATE_SECONDS),
            )
        )
        for role in point.endpoints
        for key in setting.nodes[role].keys
        if key.scheme == scheme
    ]
    return {
        role: PacketPath(
            address=address,
            port=layout.PATH_PORT,
            members=members,
            protocol=protocol,
            scheme=scheme,
            certificates=certificates,
        )
        for role, address in addresses.items()
    }


def _steps(trial: Trial, roles: list[str]) -> dict[str, list[Step]]:
    point = trial.point
    script = layout.Script(len(point.measure))
    addresses = traffic_addresses(point, roles)
    steps: dict[str, list[Step]] = {role: [] for role in roles}

    def add(tasks: Mapping[str, Task], needs: int, timeout_ms: int) -> None:
        for role in roles:
            steps[role].append(Step(task=tasks.get(role), needs=needs, timeout_ms=timeout_ms))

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
        add(measurement.tasks(site), step, math.ceil(measurement.timeout_seconds * 1000))
    prove("after")
    return steps
