"""What each real node does with its radios."""

from collections import ChainMap
from typing import Any

from hoplab.engine.plan.context import RunContext
from hoplab.experiment.experiment import Point
from hoplab.experiment.plan import Radios
from hoplab.kinds.radios.base import RadioUse


def radio_uses(context: RunContext, point: Point) -> list[RadioUse]:
    return [] if context.virtual else point.radio_uses(context.nodes)


def adapters(context: RunContext, point: Point) -> dict[tuple[str, str], str]:
    """By role and neighbour: the role's hardware address, where it differs from link to link."""
    uses = radio_uses(context, point)
    return dict(ChainMap(*(use.kind.addresses(use, context.nodes) for use in uses)))


def leaves_controller(context: RunContext, point: Point) -> bool:
    """Whether a node's way to the controller is the radio that joins the experiment's cell."""
    return any(
        context.nodes[role].link.manages
        for use in radio_uses(context, point)
        if use.kind.own_network and use.kind.driver.own_interface
        for role in use.roles
    )


def _set_up(use: RadioUse) -> object:
    """What must be the same in the next trial, for the radios to stay as they are."""
    return use.kind, use.roles, None if use.kind.driver.own_interface else use.pairs


def radios(context: RunContext, point: Point, following: Point | None) -> dict[str, Radios]:
    if context.virtual:
        return {}
    uses = radio_uses(context, point)
    keep = bool(
        following
        and following.radio == point.radio
        and [*map(_set_up, radio_uses(context, following))] == [*map(_set_up, uses)]
        and not leaves_controller(context, point)
    )
    settings: dict[str, dict[str, Any]] = {role: {"keep": keep} for role in context.nodes}
    for use in uses:
        for role, own in use.kind.settings(use, context.nodes, context.run).items():
            settings[role][use.kind.driver.name] = own
    return {role: Radios.model_validate(own) for role, own in settings.items()}
