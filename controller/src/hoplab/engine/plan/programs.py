"""What each role runs of the user's own, and what those programs are told."""

import json
from collections.abc import Mapping

from hoplab.engine.plan.context import RunContext
from hoplab.experiment.experiment import Trial
from hoplab.model.addresses import in_version
from hoplab.model.backbone import WIRE_INTERFACE
from hoplab.model.programs import Program, Service, Setup
from hoplab.model.wire.programs import Programs, ProgramSpec
from hoplab.util.seeded_random import draw

# The agent deletes an interface of this name after the trial.
_MESH_INTERFACE = "hoplab-mesh"


def _addressing(role: str, addresses: Mapping[str, object]) -> dict[str, str]:
    everyone = json.dumps({other: str(address) for other, address in addresses.items()})
    return {"HOPLAB_ADDRESS": str(addresses[role]), "HOPLAB_ADDRESSES": everyone}


def programs_of(context: RunContext, trial: Trial, role: str) -> Programs | None:
    point = trial.point
    if not (point.programs_on(role) or context.hold):
        return None
    addresses = in_version(context.traffic_addresses(point), point.ip)
    on_link = in_version(context.link_addresses, point.ip)

    def spec(asked: Setup) -> ProgramSpec:
        port = asked.port if isinstance(asked, Service) else None
        return ProgramSpec(
            program=asked.for_node(addresses), timeout_ms=asked.deadline // 10**6, port=port
        )

    routing, protocol = None, point.protocol
    interface, is_wired = context.nodes[role].link.interface, point.is_wired(role)
    if point.daemon and (daemon := point.daemon.program) and not is_wired:
        told = _addressing(role, on_link) | {"HOPLAB_MESH_INTERFACE": _MESH_INTERFACE}
        told |= {"HOPLAB_PORT": str(port)} if (port := point.daemon.port) else {}
        if point.backbone and role == point.backbone.gateway:
            told["HOPLAB_HOST"] = str(on_link[point.backbone.host])
        routing = daemon.for_node(on_link, **told)
    return Programs(
        environment={
            "HOPLAB_ROLE": role,
            "HOPLAB_INTERFACE": WIRE_INTERFACE if is_wired and not context.virtual else interface,
            "HOPLAB_NEIGHBOURS": json.dumps(
                [n for n in point.topology.neighbours(role) if not point.is_wired(n)]
            ),
            "HOPLAB_PARAMS": json.dumps(point.params),
            "HOPLAB_REPEAT": str(trial.repeat),
            "HOPLAB_SEED": str(draw(f"{context.seed}:{trial.index}:programs", 4)),
            **_addressing(role, addresses),
        },
        setup=[spec(each) for each in point.setup if each.runs_on(role)],
        services=[spec(each) for each in point.services if each.runs_on(role)],
        protocol=protocol.for_node(addresses) if isinstance(protocol, Program) else None,
        members=list(context.nodes) if isinstance(protocol, Program) else [],
        routing=routing,
        overhear=bool(context.virtual and point.medium and point.medium.overhear),
        only_by_hand=not point.programs_on(role),
    )
