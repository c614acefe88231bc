"""Each node as the middle of a chain: does it forward, and do the ends filter each other out?"""

from collections.abc import Iterator
from dataclasses import dataclass

from hoplab.kinds.radios.trust import Quirk
from hoplab.lab.selftest.fleet import Attempt, Fleet, pings
from hoplab.model.results.selftest import Finding, Verdict
from hoplab.model.wire.abilities import FILTER, FORWARDING, TIMELINE

_TO_ONE_SIDE = 40
"""Probes that the middle sends to only one of its two peers."""


@dataclass(frozen=True)
class _Chain:
    radio: str
    middle: str
    ends: list[str]
    """Two, or fewer in a small lab."""


def _chain_around(fleet: Fleet, joined: list[str], name: str) -> _Chain:
    # The next nodes in turn, so that every node is also an end.
    names = list(fleet.nodes)
    turn = names.index(name)
    others = names[turn + 1 :] + names[:turn]
    if name in joined:
        return _Chain("ibss", name, [other for other in others if other in fleet.hears[name]][:2])
    # One node without privileges would make the others give up their MAC filters.
    others.sort(key=lambda other: other not in fleet.able(FILTER))
    usable = [other for other in others if other not in joined or _is_connected(fleet, other)]
    return _Chain("existing", name, usable[:2])


def _is_connected(fleet: Fleet, name: str) -> bool:
    return fleet.before[name].state.get("addresses") != "[]"


def check(fleet: Fleet, joined: list[str]) -> Iterator[Finding]:
    chains = [_chain_around(fleet, joined, name) for name in fleet.nodes]
    filters: dict[str, Finding] = {}
    for chain in chains:
        if len(chain.ends) < 2:
            detail = "it needs two other nodes that hear it"
            yield Finding(
                check=FORWARDING, nodes=[chain.middle], verdict="not tried", detail=detail
            )
            continue
        first, last = chain.ends
        attempt = fleet.attempt(
            f"relaying through {chain.middle}",
            [chain.middle, first, last],
            topology={"chain": [first, chain.middle, last]},
            radio=chain.radio,
            protocol="$protocol",
            sweep={"protocol": ["plain", "scp"]},
            measure=[pings(first, last), pings(chain.middle, first, _TO_ONE_SIDE)],
        )
        yield _forwarding(fleet, chain, attempt)
        yield from _link_figures(fleet, chain, attempt)
        _note_filters(attempt, filters)
    for chain in (each for each in chains if each.middle in fleet.able(FILTER)):
        name, partners = chain.middle, [end for end in chain.ends if end in fleet.able(TIMELINE)]
        if name not in filters and partners:
            pair = [name, partners[0]]
            cut = {"type": "timeline", "from": name, "to": partners[0], "duration": "4s"}
            cut_off = [cut | {"events": [{"at": "1s", "cut": pair}]}]
            attempt = fleet.attempt(
                f"the filter of {name}", pair, radio=chain.radio, measure=cut_off
            )
            _note_filters(attempt, filters)
        detail = "no other node's frames reached its filter"
        untried = Finding(check=FILTER, nodes=[name], verdict="not tried", detail=detail)
        yield filters.get(name, untried)


def _forwarding(fleet: Fleet, chain: _Chain, attempt: Attempt) -> Finding:
    def finding(verdict: Verdict, detail: str, remedy: str | None = None) -> Finding:
        nodes = [chain.middle]
        return Finding(check=FORWARDING, nodes=nodes, verdict=verdict, detail=detail, remedy=remedy)

    if not attempt.error:
        return finding("passed", f"between {' and '.join(chain.ends)}, plain and signed")
    faults = [fault for trial in attempt.trials for fault in trial.topology.faults]
    if attempt.unfit and chain.middle not in attempt.unfit:
        return finding("not tried", attempt.error)
    if any(fault.kind == "dead_link" for fault in faults):
        return finding(
            "failed", attempt.error, "Put them in one network, without client isolation."
        )
    if (firewall := fleet.check_of(chain.middle, FORWARDING)) and firewall.fix:
        return finding("failed", firewall.detail, f"Run on it: {firewall.fix}")
    return finding(
        "failed", attempt.error, "Look for a firewall rule on it, with `nft list ruleset`."
    )


def _note_filters(attempt: Attempt, filters: dict[str, Finding]) -> None:
    """A failure stands, whatever other runs show."""
    for topology in (trial.topology for trial in attempt.trials):
        if topology.enforcement != "mac-filter":
            continue
        for proof in filter(None, (topology.before, *topology.during)):
            for name in (name for name, dropped in proof.dropped.items() if dropped):
                filters.setdefault(name, Finding(check=FILTER, nodes=[name], verdict="passed"))
        for fault in topology.faults:
            if fault.kind in ("leak", "filter_changed"):
                filters[fault.roles[0]] = Finding(
                    check=FILTER,
                    nodes=fault.roles[:1],
                    verdict="failed",
                    detail=fault.message,
                    remedy="Stop whatever reloads its firewall, and check its agent's --interface.",
                )


def _link_figures(fleet: Fleet, chain: _Chain, attempt: Attempt) -> Iterator[Finding]:
    """Whether the driver tells its peers apart, when only one of them is sent to."""
    if chain.radio != "ibss" or attempt.error:
        return
    stations = attempt.stations(0, chain.middle, measurement=1) or []
    sent_to = sum((each.packets or 0) >= _TO_ONE_SIDE for each in stations)
    name, quirk = chain.middle, Quirk.INTERFACE_TOTALS
    if stations and sent_to <= 1:
        yield Finding(check="link figures", nodes=[name], verdict="passed")
        return
    detail = "counts every packet for every peer" if stations else "lists no peer"
    is_known = quirk in fleet.before[name].quirks
    yield Finding(
        check="link figures",
        nodes=[name],
        verdict="quirk" if is_known else "failed",
        detail=f"its driver {detail}" + ", so its links' figures are null" * is_known,
        quirk=None if is_known else quirk,
    )
