"""Each role's addresses, filter and routes."""

from collections.abc import Mapping

from hoplab.engine.plan import large_networks, layout
from hoplab.engine.plan.context import RunContext
from hoplab.engine.plan.paths import paths_of
from hoplab.engine.plan.radios import radio_uses
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Point, Trial
from hoplab.kinds.measurements.data import Phase
from hoplab.kinds.radios.bluetooth import Bluetooth
from hoplab.model.backbone import WIRE, mac_on_wire
from hoplab.model.wire.network import Cable, DaemonSettings, Neighbour, Network, Route
from hoplab.util.seeded_random import draw


def _check_distinct(what: str, values: Mapping[str, object]) -> None:
    owners: dict[object, str] = {}
    for role, value in values.items():
        if (owner := owners.setdefault(value, role)) != role:
            raise HoplabError(f"roles {owner} and {role} have the same {what}, {value}")


def _daemon_settings(point: Point) -> DaemonSettings | None:
    if not (asked := point.daemon):
        return None
    hops = max(len(path.hops) for path in paths_of(point, {}, emulated=False))
    own = asked.kind.settings(asked, hops)
    return DaemonSettings(name=asked.type, hello_ms=asked.hello // 10**6, **own)


def networks(context: RunContext, trial: Trial, phase: Phase | None = None) -> dict[str, Network]:
    point, ticket = trial.point, f"{context.seed}:{trial.index}:loss:{phase and phase.at}"
    addresses, topology = context.link_addresses, (phase or point).topology
    losses = phase.losses if phase else {}
    probe_ports = list(layout.PROBE_PORTS.values())
    probe_ports += [layout.TIMELINE_PORT] * bool(phase or point.schedule)
    macs = {role: ready.link.mac for role, ready in context.nodes.items()}
    if context.user_space:
        _check_distinct("address", addresses)
    else:
        _check_distinct("MAC address", macs)
    uses = radio_uses(context, point)
    drivers = {
        frozenset(pair): use.kind.driver.name
        for use in uses
        if not use.kind.driver.own_interface
        for pair in use.pairs
    }
    backbone = point.backbone
    cabled = (backbone.gateway, backbone.host) if backbone and not context.virtual else ()
    on_wire = {role: mac_on_wire(macs[role]) for role in cabled}
    drivers |= {frozenset(cabled): WIRE} if cabled else {}
    limits = filter(None, (use.kind.driver.mtu for use in uses))
    mtu = min([*limits, *(ready.link.mtu for ready in context.nodes.values())])
    next_hops = {to: topology.next_hops(to) for to in large_networks.destinations(context, point)}
    lists_few = large_networks.admits_only_neighbours(context, point)
    texts = {role: str(address) for role, address in addresses.items()}
    daemon = _daemon_settings(point)
    if daemon and daemon.ether_type:
        nodes = [(texts[role], mac) for role, mac in macs.items()]
        daemon = daemon.model_copy(update={"nodes": nodes})

    def network(role: str) -> Network:
        neighbours, heard = topology.neighbours(role), topology.heard_by(role)
        near, audible = {role, *neighbours}, {role, *heard}
        if lists_few:
            strangers = large_networks.counted_strangers(topology, role)
        else:
            strangers = [other for other in addresses if other not in audible]
        senders = [
            Neighbour(
                address=addresses[n],
                mac=on_wire[n] if {role, n} == set(cabled) else macs[n],
                radio=drivers.get(frozenset((role, n))),
                bluetooth=drivers.get(frozenset((role, n))) == Bluetooth.driver.name,
                loss=losses.get((n, role), 0),
            )
            for n in heard
        ]
        # The cable's network may reach other nodes, or be bridged to the radios'.
        in_use = {each.mac for each in senders}
        spare = [mac for n in cabled if n != role for mac in (on_wire[n], macs[n])]
        blocked = dict.fromkeys([*(macs[other] for other in strangers), *spare])
        interface = backbone.interface if backbone else None
        return Network(
            address=addresses[role],
            mac=macs[role],
            mtu=mtu,
            neighbours=senders[: len(neighbours)],
            one_way=senders[len(neighbours) :],
            routes=[
                Route(to=texts[destination], via=texts[via[role]])
                for destination, via in next_hops.items()
                if role in via and destination not in near
            ],
            blocked=[mac for mac in blocked if mac not in in_use],
            unlisted=len(addresses) - len(audible) - len(strangers),
            hosts=[texts[backbone.host]] if backbone and role == backbone.gateway else [],
            wire=Cable(mac=on_wire[role], interface=interface) if role in on_wire else None,
            strangers=[addresses[other] for other in strangers if context.user_space],
            probe_ports=probe_ports,
            user_space=context.user_space,
            daemon=None if point.is_wired(role) else daemon,
            ipv6=point.ip == 6,
            loss_seed=draw(f"{ticket}:{role}", 4) if phase or point.schedule else None,
        )

    return {role: network(role) for role in addresses}
