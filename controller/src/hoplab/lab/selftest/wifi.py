"""Joining a cell, hearing each other node, and whether the transmit power does anything."""

from collections.abc import Iterator
from itertools import combinations
from statistics import fmean

from hoplab.kinds.measurements import figures_of
from hoplab.kinds.measurements.survey import SurveyFigures
from hoplab.kinds.radios.trust import Quirk
from hoplab.lab.selftest.fleet import Attempt, Fleet, pings
from hoplab.model.results.selftest import Finding, Verdict

_LEAST_HEARD = 0.5
_LOW_DBM, _HIGH_DBM = 1, 15
# A reading of the signal wanders by a few dB by itself.
_LEAST_CHANGE_DB = 5
_WORKED_ROUND = {
    Quirk.OWN_BSSID: (
        "it founds a cell under a BSSID of its own, which the others then join",
        None,
    ),
    Quirk.P2P_BLOCKS_IBSS: (
        "wpa_supplicant's P2P device kept it from ad hoc mode, so the agent deleted that device",
        "To avoid this, put p2p_disabled=1 in wpa_supplicant.conf.",
    ),
    Quirk.POWER_NEEDS_UP: ("it takes a transmit power only while its interface is up", None),
}


def join_cells(fleet: Fleet, findings: list[Finding]) -> list[str]:
    """Returns the nodes that can join an ad hoc cell."""
    joined = {kind: _join(fleet, kind, findings) for kind in ("ibss", "802.11s")}
    return joined["ibss"]


def _join(fleet: Fleet, kind: str, findings: list[Finding]) -> list[str]:
    names = fleet.able(kind)
    while len(names) >= 2:
        survey = [{"type": "survey", "count": 10}]
        attempt = fleet.attempt(f"joining a cell ({kind})", names, radio=kind, measure=survey)
        if not (unfit := attempt.unfit):
            return _links(fleet, kind, names, attempt, findings)
        remedy = "Run `hoplab-agent doctor` on it, and look for its driver's message in `dmesg`."
        findings += (
            Finding(check=kind, nodes=[name], verdict="failed", detail=why, remedy=remedy)
            for name, why in unfit.items()
        )
        names = [name for name in names if name not in unfit]
    if names:
        detail = "no other node can join such a cell"
        findings.append(Finding(check=kind, nodes=names, verdict="not tried", detail=detail))
    return []


def _links(
    fleet: Fleet, kind: str, names: list[str], attempt: Attempt, findings: list[Finding]
) -> list[str]:
    results = (figures_of(each) for trial in attempt.trials for each in trial.measurements)
    if not (heard := next((r.heard for r in results if isinstance(r, SurveyFigures)), None)):
        detail, remedy = attempt.error or "", f"Run `hoplab survey --radio {kind}` on fewer nodes."
        findings.append(
            Finding(check=kind, nodes=names, verdict="failed", detail=detail, remedy=remedy)
        )
        return []
    findings += (Finding(check=kind, nodes=[name], verdict="passed") for name in names)
    for one, other in combinations(names, 2):
        there, back = heard[other][one], heard[one][other]
        works = min(there, back) >= _LEAST_HEARD
        if works and kind == "ibss":
            fleet.hears[one].append(other)
            fleet.hears[other].append(one)
        remedy = "Move them closer, or do not make them neighbours in an experiment."
        findings.append(
            Finding(
                check=f"{kind} link",
                nodes=[one, other],
                verdict="passed" if works else "failed",
                detail=f"{there:.0%} of the probes arrived, and {back:.0%} on the way back",
                remedy=None if works else remedy,
            )
        )
    return names


def check_power(fleet: Fleet, joined: list[str]) -> list[Finding]:
    """In cells of two, where even a driver's totals are those of one link."""
    found: dict[str, Finding] = {}
    for name in joined:
        partners = sorted(fleet.hears[name], key=lambda other: other in found)
        for partner in partners[:2]:
            if name not in found or found[name].verdict == "not tried":
                attempt = fleet.attempt(
                    f"transmit power of {name} and {partner}",
                    [name, partner],
                    radio={"type": "ibss", "tx_power": "$power"},
                    sweep={"power": [f"{_LOW_DBM}dBm", f"{_HIGH_DBM}dBm"]},
                    measure=[pings(name, partner)],
                )
                for sender, listener in ((name, partner), (partner, name)):
                    if sender not in found or found[sender].verdict == "not tried":
                        found[sender] = _power(fleet, attempt, sender, listener)
    return list(found.values())


def _power(fleet: Fleet, attempt: Attempt, sender: str, listener: str) -> Finding:
    def finding(verdict: Verdict, detail: str, remedy: str | None = None) -> Finding:
        return Finding(check="power", nodes=[sender], verdict=verdict, detail=detail, remedy=remedy)

    def signal(trial: int) -> float | None:
        readings = [each.signal_dbm for each in attempt.stations(trial, listener) or []]
        return fmean(known) if (known := list(filter(None, readings))) else None

    if why := attempt.unfit.get(sender):
        return finding("failed", why, "Leave `tx_power` out of experiments with this node.")
    if (low := signal(0)) is None or (high := signal(1)) is None:
        return finding("not tried", attempt.error or f"the driver of {listener} gives no signal")
    detail = (
        f"{_HIGH_DBM - _LOW_DBM} dB more power gave {high - low:.0f} dB more signal at {listener}"
    )
    if high - low >= _LEAST_CHANGE_DB:
        return finding("passed", detail)
    reported = {trial.radio.cells[sender].tx_power_dbm for trial in attempt.trials if trial.radio}
    remedy = "Do not sweep `tx_power` with this node. If the two are very close, test them apart."
    if len(reported) == 1:
        return finding("quirk", f"{detail}; results warn of it", remedy)
    failure = finding("failed", f"{detail}, though the driver reports the change")
    return failure.model_copy(update={"quirk": Quirk.ECHOED_POWER})


def add_quirk_remedies(fleet: Fleet, findings: list[Finding]) -> None:
    """Each names all the quirks of its node, since the option replaces what it was."""
    for finding in (each for each in findings if each.quirk):
        quirks = {each.quirk for each in findings if each.nodes == finding.nodes}
        quirks |= set(fleet.before[finding.nodes[0]].quirks)
        listed = ",".join(q for q in (Quirk.INTERFACE_TOTALS, Quirk.ECHOED_POWER) if q in quirks)
        finding.remedy = f"Run on it: sudo hoplab-agent install --keep --wifi-quirks {listed}"


def observed_quirks(fleet: Fleet) -> Iterator[Finding]:
    for name, inspection in fleet.latest.items():
        for quirk, (detail, remedy) in _WORKED_ROUND.items():
            if quirk in inspection.quirks:
                yield Finding(
                    check=quirk, nodes=[name], verdict="quirk", detail=detail, remedy=remedy
                )
