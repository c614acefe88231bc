"""What the host adds to the emulated time as networks grow."""

import json
import sys
from typing import Any

from bench.scale.common import new_home
from tests.support.harness import Lab

_SECONDS = 20


def saturated(senders: int) -> dict[str, Any]:
    roles = [f"n{number}" for number in range(senders + 1)]
    flow = {"type": "udp", "to": "n0", "size": 1472, "duration": f"{_SECONDS}s"}
    flow["rate"] = f"{60_000 // senders}kbit/s"
    measure = [flow | {"from": role, "alongside": role != "n1"} for role in roles[1:]]
    return {"nodes": roles, "topology": {"star": roles}, "medium": "802.11g", "measure": measure}


def moving(nodes: int, routing: str) -> dict[str, Any]:
    """Each node has about ten neighbours. Ten pairs send four datagrams a second each."""
    side = 70 * nodes**0.5
    flow = {"type": "udp", "size": 512, "rate": "16384bit/s", "duration": f"{_SECONDS}s"}
    return {
        "nodes": nodes,
        "topology": {"range": 110},
        "mobility": {"model": "random-waypoint", "area": [side, side], "speed": [1, 10]},
        "medium": "802.11g",
        "routing": routing,
        "measure": [flow | {"pairs": {"count": 10}, "alongside": True}],
    }


CASES = {
    "30 senders on saturated 802.11g": saturated(30),
    "100 senders on saturated 802.11g": saturated(100),
    "100 moving nodes, static routes": moving(100, "static"),
    "250 moving nodes, static routes": moving(250, "static"),
    "30 moving nodes, babeld": moving(30, "babeld"),
    "100 moving nodes, babeld": moving(100, "babeld"),
}


def main() -> None:
    with new_home() as hoplab:
        Lab(hoplab)
        for name in (name for name in CASES if " ".join(sys.argv[1:]) in name):
            running = hoplab.start_run(**CASES[name], seed=1, repeat=3)
            for trial in json.loads(running.communicate()[0])["trials"]:
                sampled, emulation = trial["topology"]["sampled"], trial["emulation"]
                line = f"{name}: {trial['status']}, the host added {emulation['host_added']:.1%}"
                if sampled:
                    line += f"; {sampled['changes']:,} changes, in force within"
                    line += (
                        f" {sampled['in_force_after_ms']:.0f} ms, {sampled['apart_ms']} ms apart"
                    )
                print(line, trial["error"] or "", flush=True)


if __name__ == "__main__":
    main()
