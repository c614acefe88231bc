"""Why a run waits, or can never start, in words."""

from collections.abc import Iterable
from datetime import UTC, datetime
from uuid import UUID

from hoplab.engine.schedule.bands import MACHINE, BandClaim, describe_band
from hoplab.engine.schedule.facts import Booking, Candidate, NodeSelector, Request
from hoplab.engine.schedule.matching import Pool, is_asked_for, lacks
from hoplab.engine.schedule.needs import PASSING
from hoplab.model.wire.abilities import BATTERY, IPERF3_UDP, MAINS, RADIOS_OFF, RADIOS_ON, Ability
from hoplab.model.wire.messages import iperf3_udp_flaw

_MOST = 8
_CHANGES = {
    "offline": "come online",
    "drained": "be resumed (it is drained)",
    "quarantined": "be resumed (it is quarantined)",
    MAINS: "be plugged in",
    BATTERY: "be unplugged",
    RADIOS_ON: "have a radio on",
    RADIOS_OFF: "have its radios off",
}


def listed(items: Iterable[str], between: str = ", ") -> str:
    distinct = list(dict.fromkeys(items))
    more = f" and {len(distinct) - _MOST} more" if len(distinct) > _MOST else ""
    return between.join(distinct[:_MOST]) + more


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _runs(runs: Iterable[UUID]) -> str:
    return listed(str(run)[:8] for run in runs)


def busy_nodes(holders: dict[Candidate, UUID]) -> str:
    names = listed(node.name for node in holders)
    return f"{names} to be free (after run {_runs(holders.values())})"


def busy_air(claim: BandClaim, run: UUID) -> str:
    if claim == MACHINE:
        return f"run {_runs([run])} to leave the virtual nodes' machine"
    where = f" in room {claim.room}" if claim.room else ""
    return f"the air{where} to be free (run {_runs([run])} takes {describe_band(claim.band)})"


def change(node: Candidate, state: str) -> str:
    return f"{node.name} to {_CHANGES[state]}"


def reservation(node: Candidate, booking: Booking, now: datetime) -> str:
    early = f", which starts at {moment(booking.start)}, before this run would end"
    until = f"{booking.owner}'s reservation of {node.name} to end at {moment(booking.end)}"
    return until + (early if booking.start > now else "")


def never(request: Request, pool: Pool) -> str | None:
    """None if the enrolled nodes could serve it, were all of them there and free."""
    nodes_by_role = pool.largest(request)
    if not (
        missing := {
            role: selector for role, selector in request.roles.items() if role not in nodes_by_role
        }
    ):
        return None
    roles = listed(_role(role, selector) for role, selector in missing.items())
    causes = [
        _lack(node, ability)
        for selector in dict.fromkeys(missing.values())
        for node in pool.nodes
        if is_asked_for(selector, node)
        for ability in sorted(lacks(selector, node) - PASSING)[:1]
    ]
    enrolled = f"Enrolled: {listed(node.name for node in pool.nodes) or 'none'}"
    return (
        f"this run can never start: no enrolled node is left for role {roles}. "
        f"{listed(causes, '; ') or enrolled}"
    )


def _role(role: str, selector: NodeSelector) -> str:
    wants = ["virtual"] if selector.virtual else [f"name {selector.name}"] if selector.name else []
    wants += [f"{key}={value}" for key, value in sorted(selector.labels)]
    return f"{role} ({', '.join(wants)})" if wants else role


def _lack(node: Candidate, ability: Ability) -> str:
    why = "upgrade its agent"
    if IPERF3_UDP in ability.alternatives and (
        flaw := iperf3_udp_flaw(node.inventory.versions.get("iperf3", ""))
    ):
        why = f"{flaw}; {why}, or iperf3"
    if check := next((c for c in node.inventory.checks if c.ability == ability), None):
        why = check.detail + (f"; fix: {check.fix}" if check.fix else "")
    return f"{node.name} lacks {ability} ({why})"
