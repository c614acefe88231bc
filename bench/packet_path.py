"""The packet path, the schemes, the prober and the idle agent, each against its target."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench import peers
from tests.support.harness import BIN, Hoplab, Lab, inside, rtt

RunFigures = dict[str, float]
ON_LINK, ON_PATH = "198.18.0.4", "198.19.0.4"
CORES = len(os.sched_getaffinity(0))
TCP_HEADERS, SIGNED_HEADER, ICMP_HEADERS = 52, 19, 28
IDLE_SECONDS = 20


@dataclass(frozen=True)
class Target:
    title: str
    ours: str
    theirs: str
    least: float = 0
    most: float = float("inf")


TARGETS = [
    Target("pass: TCP Mbit/s, wireguard-go", "pass_mbps", "wireguard_mbps", least=4),
    Target("pass: TCP Mbit/s, boringtun", "pass_mbps", "boringtun_mbps", least=1),
    Target("pass: TCP Mbit/s, the kernel", "pass_mbps", "kernel_mbps", least=0.4),
    Target("pass: ping ms, boringtun", "pass_ms", "boringtun_ms", most=1),
    Target("pass: ping ms, wireguard-go", "pass_ms", "wireguard_ms", most=0.5),
    Target("Ed25519: TCP Mbit/s, the limit", "signed_mbps", "limit_mbps", least=0.9),
    Target("  less what a hypervisor withheld", "signed_mbps", "given_mbps", least=0.9),
    Target("Ed25519: added ping ms, bare operations", "added_ms", "bare_ms", most=1.25),
    *(
        Target(f"{name} {verb} µs, openssl", f"{name}_{verb}", f"openssl_{name}_{verb}", most=1)
        for name in ("ed25519", "ecdsa-prime256v1")
        for verb in ("sign", "verify")
    ),
    Target("prober ms, irtt", "prober_ms", "irtt_ms", most=1),
    Target("prober ms, ping", "prober_ms", "ping_ms", most=1.1),
]


def bare_seconds(scheme: str, size: int, at_once: int = 1) -> tuple[float, float]:
    """To sign and to verify, with `at_once` cores doing the same."""
    command = [str(BIN / "hoplab-agent"), "scheme", scheme, "--seconds=1", f"--size={size}"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(at_once)]
    times = [json.loads(process.communicate()[0]) for process in running]
    sign, verify = (
        statistics.harmonic_mean([each[key] for each in times])
        for key in ("sign_seconds", "verify_seconds")
    )
    return sign, verify


def signing_limit_mbps(mtu: int) -> float:
    """If the cores did nothing but sign each full segment once and verify it three times."""
    sign, verify = bare_seconds("ed25519", mtu + SIGNED_HEADER, CORES)
    return CORES / (sign + 3 * verify) * (mtu - TCP_HEADERS) * 8 / 1e6


@contextlib.contextmanager
def idle_chain(hoplab: Hoplab, protocol: str) -> Iterator[list[int]]:
    """A trial that sends next to nothing, so that other tools can use its chain."""
    run = hoplab.start_run(protocol=protocol, measure=[rtt(2, "10min")])
    hoplab.measuring_on("v4")
    yield [hoplab.agent(f"v{number}").pid for number in range(1, 5)]
    hoplab("cancel", "latest")
    hoplab.finish(run, status=1)


def path_figures(hoplab: Hoplab) -> RunFigures:
    figures: RunFigures = {}
    with idle_chain(hoplab, "pass") as chain:
        a, d = chain[0], chain[-1]
        for name, daemon in peers.WIREGUARDS.items():
            with peers.wireguard(chain, daemon):
                figures[f"{name}_ms"] = peers.ping_ms(a, peers.WIREGUARD_FAR_END)
                figures[f"{name}_mbps"] = peers.tcp_bps(a, d, peers.WIREGUARD_FAR_END) / 1e6
        figures["pass_mbps"] = peers.tcp_bps(a, d, ON_PATH) / 1e6
        figures["pass_ms"] = peers.ping_ms(a, ON_PATH)
    with idle_chain(hoplab, "plain"):
        figures["kernel_mbps"] = peers.tcp_bps(a, d, ON_LINK) / 1e6
    with idle_chain(hoplab, "scp"):
        figures["added_ms"] = peers.ping_ms(a, ON_PATH) - figures["pass_ms"]
        mtu = json.loads(inside(a, "ip", "-json", "link", "show", "hoplab0").stdout)[0]["mtu"]
        # Before and after, since the speed of a shared machine drifts.
        before = signing_limit_mbps(mtu)
        started, stolen = time.monotonic(), psutil.cpu_times().steal
        figures["signed_mbps"] = peers.tcp_bps(a, d, ON_PATH) / 1e6
        stolen = (psutil.cpu_times().steal - stolen) / CORES / (time.monotonic() - started)
        figures["limit_mbps"] = (before + signing_limit_mbps(mtu)) / 2
        figures["given_mbps"] = figures["limit_mbps"] * (1 - stolen)
    sign, verify = bare_seconds("ed25519", 64 + ICMP_HEADERS + SIGNED_HEADER)
    return figures | {"bare_ms": 2 * (sign + 3 * verify) * 1000}


def prober_figures(hoplab: Hoplab) -> RunFigures:
    with idle_chain(hoplab, "plain") as chain:
        irtt, ping = peers.irtt_ms(chain[0], chain[-1], ON_LINK), peers.ping_ms(chain[0], ON_LINK)
    [trial] = hoplab.run(measure=[rtt(peers.PROBES, f"{peers.INTERVAL_MS}ms")])["trials"]
    ours = trial["measurements"][0]["rtt_ms"]["median"]
    return {"irtt_ms": irtt, "ping_ms": ping, "prober_ms": ours}


def scheme_figures(_: Hoplab) -> RunFigures:
    figures = {}
    for name, in_openssl in (("ed25519", "ed25519"), ("ecdsa-prime256v1", "ecdsap256")):
        ours, theirs = bare_seconds(name, 20), peers.openssl_seconds(in_openssl)
        for verb, our, their in zip(("sign", "verify"), ours, theirs, strict=True):
            figures |= {f"{name}_{verb}": our * 1e6, f"openssl_{name}_{verb}": their * 1e6}
    return figures


def idle_agent(hoplab: Hoplab) -> Iterator[str]:
    """After it has worked, so that memory that it failed to give back counts."""
    agent = hoplab.agent("v1")

    def cpu_seconds() -> float:
        threads = Path(f"/proc/{agent.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    before = cpu_seconds()
    time.sleep(IDLE_SECONDS)
    share, megabytes = (cpu_seconds() - before) / IDLE_SECONDS, agent.memory_info().rss / 1e6
    yield f"idle agent: {megabytes:.1f} MB resident, target 6: {verdict(megabytes <= 6)}"
    yield f"idle agent: {share:.3%} of a core, target 0.5%: {verdict(share < 0.005)}"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare(target: Target, rounds: list[RunFigures]) -> str:
    ours, theirs = ([each[key] for each in rounds] for key in (target.ours, target.theirs))
    ratios = sorted(our / their for our, their in zip(ours, theirs, strict=True))
    ratio, goal = statistics.median(ratios), f">= {target.least}"
    goal = goal if target.least else f"<= {target.most}"
    return (
        f"{target.title:42} {statistics.median(ours):8.4g} {statistics.median(theirs):8.4g} "
        f"{ratio:6.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}), target {goal}: "
        + verdict(target.least <= ratio <= target.most)
    )


PARTS: dict[str, Callable[[Hoplab], RunFigures]] = {
    "path": path_figures,
    "prober": prober_figures,
    "schemes": scheme_figures,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    parts = [PARTS[options.only]] if options.only else list(PARTS.values())
    with tempfile.TemporaryDirectory() as home, contextlib.closing(Hoplab(Path(home))) as hoplab:
        Lab(hoplab)
        rounds = [
            {name: value for part in parts for name, value in part(hoplab).items()}
            for _ in range(options.rounds)
        ]
        print(f"{f'Medians of {len(rounds)} rounds':42} {'hoplab':>8} {'peer':>8}  ratio")
        for target in TARGETS:
            if target.ours in rounds[0]:
                print(compare(target, rounds))
        if not options.only:
            print(*idle_agent(hoplab), sep="\n")


if __name__ == "__main__":
    main()
