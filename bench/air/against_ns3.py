"""The air against ns-3: the model alone, and real traffic through the whole lab. Draws the plot."""

import statistics
import subprocess
from collections.abc import Mapping
from itertools import product

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bench.air import ns3
from bench.air.ns3 import Case
from bench.scale.common import new_home
from tests.support.harness import ROOT, Hoplab, Lab

PLOT = ROOT / "docs/air-against-ns3.svg"
_PANELS = {
    ("star", "udp"): ("UDP to one receiver", "Senders"),
    ("room", "udp"): ("UDP, chain in a room", "Hops"),
    ("hidden", "udp"): ("UDP, hidden chain", "Hops"),
    ("room", "tcp"): ("TCP, chain in a room", "Hops"),
    ("hidden", "tcp"): ("TCP, hidden chain", "Hops"),
}
_TOO_MUCH_MBPS = {"802.11b": 7, "802.11g": 34}
_COLOURS = ("#0072b2", "#d55e00")
_FULL_SIZE = 1400

Goodputs = Mapping[Case, float]


def model_alone() -> Goodputs:
    command = f"{ROOT}/scripts/cargo", "run", "-q", "-p", "hoplab-air", "--example", "against_ns3"
    rows = [line.split(",") for line in subprocess.check_output(command, text=True).splitlines()]
    return {Case.of(row): float(row[-1]) for row in rows}


def is_run(case: Case) -> bool:
    """A lab takes real time, so it gets a part of the table."""
    sizes = (1, 5, 10, 20) if case.layout == "star" else (1, 3, 6)
    is_usual = not case.rts or case.layout == "hidden"
    return case.payload > _FULL_SIZE and case.size in sizes and is_usual


def whole_path(hoplab: Hoplab, lab: Lab, case: Case) -> float:
    """UDP counts after the warm-up, as in ns-3. TCP counts as a whole, since data that waits for a
    lost segment shows in later samples."""
    roles, is_star = [f"n{number}" for number in range(case.size + 1)], case.layout == "star"
    senders, warm_up = roles[:-1] if is_star else roles[:1], case.seconds // 4
    flow = {"type": case.traffic, "to": roles[-1], "duration": f"{warm_up + case.seconds}s"}
    if case.traffic == "udp":
        # Above any sender's share, so that each always has a frame.
        rate = _TOO_MUCH_MBPS[case.standard] * min(1, 2 / len(senders))
        flow |= {"size": str(case.payload), "rate": f"{rate * 1000:.0f}kbit/s"}
    reach = "neighbours" if case.layout == "hidden" else "room"
    run = hoplab.run(
        nodes=roles,
        topology={"star": roles[::-1]} if is_star else {"chain": roles},
        medium={"type": case.standard, "rts": bool(case.rts), "reach": reach},
        measure=[flow | {"from": r, "alongside": r != "n0"} for r in senders],
        repeat=1 if is_star or case.seconds > 16 else 3,
    )
    if case.traffic == "tcp":
        goodputs = [trial["measurements"][0]["throughput_bps"] for trial in run["trials"]]
        return float(statistics.mean(goodputs)) / 1e6
    counted = [
        sample["value"]
        for sample in lab.get(f"runs/{run['id']}/samples", limit=10_000)
        if sample["metric"] == "received_bps" and 0 <= sample["sequence"] - warm_up < case.seconds
    ]
    return float(statistics.mean(counted)) * len(senders) / 1e6


def draw(theirs: Goodputs, alone: Goodputs, whole: Goodputs) -> None:
    figure = Figure((12, 5.2), layout="constrained")
    panels = figure.subplots(2, len(_PANELS), sharey="row")
    for (row, standard), (column, key) in product(enumerate(_TOO_MUCH_MBPS), enumerate(_PANELS)):
        axes, (title, label) = panels[row][column], _PANELS[key]
        for rts, (found, style) in product((0, 1), ((theirs, "-"), (alone, "x"), (whole, "o"))):
            wanted = (standard, *key, rts)
            cases = [c for c in found if (c.standard, c.layout, c.traffic, c.rts) == wanted]
            points = [(case.size, found[case]) for case in cases if case.payload > _FULL_SIZE]
            if points:
                axes.plot(*zip(*points, strict=True), style, color=_COLOURS[rts], mfc="none", ms=7)
        axes.set(title=f"{standard}\n{title}", xlabel=label * row, ylabel="Mbit/s" * (not column))
        axes.set_ylim(0, _TOO_MUCH_MBPS[standard])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(alpha=0.3)
    marks = {
        "ns-3": Line2D([], [], color="0.2"),
        "The model alone": Line2D([], [], color="0.2", marker="x", ls=""),
        "The whole lab": Line2D([], [], color="0.2", marker="o", mfc="none", ls=""),
        "Without RTS/CTS": Line2D([], [], color=_COLOURS[0], lw=6),
        "With RTS/CTS": Line2D([], [], color=_COLOURS[1], lw=6),
    }
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=5, frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "air"}):
        figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


def _off(found: Goodputs, theirs: Goodputs, key: tuple[str, str]) -> str:
    shares = [found[c] / theirs[c] - 1 for c in found if (c.layout, c.traffic) == key]
    return f"{min(shares):+.1%} to {max(shares):+.1%} in {len(shares)} cases" if shares else "-"


def main() -> None:
    theirs, alone, whole = ns3.read(), model_alone(), {}
    with new_home() as hoplab:
        lab = Lab(hoplab)
        for case in filter(is_run, theirs):
            whole[case] = whole_path(hoplab, lab, case)
            print(
                f"{case}: {whole[case]:.4g}, {whole[case] / theirs[case]:.3f} of ns-3", flush=True
            )
    for key, (title, _) in _PANELS.items():
        print(f"{title}: alone {_off(alone, theirs, key)}; whole {_off(whole, theirs, key)}")
    draw(theirs, alone, whole)


if __name__ == "__main__":
    main()
