"""How close the emulated air comes to the rate and delay that it is given."""

import contextlib
import tempfile
from pathlib import Path

from tests.support.harness import Hoplab, Lab, flow, rtt

PAIR = {"nodes": ["a", "d"], "topology": {"chain": ["a", "d"]}}
PAYLOAD, PACKET = 1472, 1500


def main() -> None:
    with tempfile.TemporaryDirectory() as home, contextlib.closing(Hoplab(Path(home))) as hoplab:
        Lab(hoplab)
        for mbps in (0.1, 1, 10, 100):
            offered = flow("udp", rate=f"{mbps * 1.1:.2f}Mbit/s", size=PAYLOAD, duration="10s")
            process = hoplab.start_run(**PAIR, medium={"rate": f"{mbps}Mbit/s"}, measure=[offered])
            [trial] = hoplab.result_of(process)["trials"]
            found = trial["measurements"][0]["throughput_bps"] * PACKET / PAYLOAD / 1e6
            print(f"rate {mbps:5} Mbit/s: {found / mbps:.3f} of it")
        for ms in (0.5, 2, 20, 200):
            run = hoplab.run(**PAIR, medium={"delay": f"{ms}ms"}, measure=[rtt(200, "10ms")])
            found = run["trials"][0]["measurements"][0]["rtt_ms"]["median"] / 2
            print(f"delay {ms:4} ms: {found / ms:.3f} of it")


if __name__ == "__main__":
    main()
