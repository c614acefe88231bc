"""What a run would do, without starting it."""

from collections.abc import Mapping
from typing import Any

from hoplab.engine.plan import layout
from hoplab.engine.schedule.needs import expected_seconds, needs_of
from hoplab.experiment.experiment import Experiment, Point
from hoplab.model.addresses import in_version
from hoplab.model.results.base import Result

_VIRTUAL_SECONDS_PER_TRIAL = 0.25


class PlannedRole(Result):
    node: str | None
    """As things stand now. Null if none fits."""
    address: str
    """On the radio, unless a node without privileges makes all keep their own."""
    needs: list[str]


class Rules(Result):
    hears: list[str]
    """The filter drops the frames of all other roles."""
    routes: dict[str, list[str]]
    """By next hop: the roles beyond it. Empty if a daemon finds them."""


class PlannedPoint(Result):
    params: dict[str, Any]
    protocol: dict[str, Any]
    measure: list[dict[str, Any]]
    network: int
    """Its place in `networks`."""
    moves: bool = False
    """Its links follow the nodes' movement, so its network lists none."""


class Preview(Result):
    name: str
    trials: int
    expected_seconds: float
    is_upper_bound: bool
    """`until` may stop sooner, and a command counts with its deadline."""
    obstacle: str | None
    """Why it could never start."""
    roles: dict[str, PlannedRole]
    points: list[PlannedPoint]
    networks: list[dict[str, Rules]]
    """By role."""
    order: list[int] | None
    """Of the trials. Null without a seed."""


def _rules(point: Point, roles: list[str]) -> dict[str, Rules]:
    rules = {role: Rules(hears=point.topology.heard_by(role), routes={}) for role in roles}
    for destination in [] if point.daemon else roles:
        for role, via in point.topology.next_hops(destination).items():
            if via != destination:
                rules[role].routes.setdefault(via, []).append(destination)
    return rules


def preview(
    experiment: Experiment, nodes_by_role: Mapping[str, str] | None, obstacle: str | None = None
) -> Preview:
    """`nodes_by_role` names the node of each role. None stands for the one-machine lab."""
    roles, needs = list(experiment.nodes), needs_of(experiment)
    seconds = expected_seconds(experiment)
    if nodes_by_role is None:
        nodes_by_role = {role: f"v{number}" for number, role in enumerate(roles, 1)}
        seconds = expected_seconds(experiment, _VIRTUAL_SECONDS_PER_TRIAL)
    keys = [
        (tuple(p.topology.pairs), repr(p.topology.one_way), bool(p.daemon))
        for p in experiment.points
    ]
    networks = dict(zip(keys, experiment.points, strict=True))
    places = {key: place for place, key in enumerate(networks)}
    steps = (step for point in experiment.points for step in point.measure)
    seed = experiment.seed
    addresses = in_version(layout.link_addresses(roles), experiment.points[0].ip)
    return Preview(
        name=experiment.name,
        trials=experiment.trial_count,
        expected_seconds=seconds,
        is_upper_bound=bool(experiment.until) or any(s.may_end_early for s in steps),
        obstacle=obstacle,
        roles={
            role: PlannedRole(
                node=nodes_by_role.get(role), address=str(address), needs=sorted(needs[role])
            )
            for role, address in addresses.items()
        },
        points=[
            PlannedPoint(
                **point.model_dump(mode="json", include={"params", "protocol", "measure"}),
                network=places[key],
                moves=bool(point.mobility),
            )
            for point, key in zip(experiment.points, keys, strict=True)
        ],
        networks=[_rules(point, roles) for point in networks.values()],
        order=None if seed is None else [trial.index for trial in experiment.trials(seed)],
    )
