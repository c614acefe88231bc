"""Other people's tools, run inside the lab's own nodes."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence

from tests.support.harness import PATH, ROOT, entering, eventually, inside

PROBES, INTERVAL_MS = 1000, 2
WIREGUARDS = {
    "wireguard": ["wireguard-go", "--foreground"],
    "boringtun": [
        str(ROOT / "build/peers/bin/boringtun-cli"),
        *("--foreground", "--disable-drop-privileges", f"--threads={len(os.sched_getaffinity(0))}"),
    ],
}
WIREGUARD_FAR_END = "198.18.200.4"


@contextlib.contextmanager
def background(pid: int, *command: str) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        [*entering(pid), *command], stdout=quiet, stderr=quiet, env={"PATH": PATH}
    )
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def ping_ms(pid: int, address: str) -> float:
    printed = inside(pid, "ping", f"-c{PROBES}", f"-i{INTERVAL_MS / 1000}", "-s64", address).stdout
    return statistics.median(map(float, re.findall(r"time=([\d.]+)", printed)))


def irtt_ms(client: int, server: int, address: str) -> float:
    with background(server, "irtt", "server", "-i", "0", "-b", f"{address}:2112"):
        eventually(lambda: inside(server, "ss", "-uln").stdout, lambda now: ":2112" in now)
        timing = ["-i", f"{INTERVAL_MS}ms", "-d", f"{PROBES * INTERVAL_MS}ms"]
        done = inside(client, "irtt", "client", *timing, "-l", "64", "-Q", "-o", "-", address)
    return float(json.loads(done.stdout)["stats"]["rtt"]["median"]) / 1e6


def tcp_bps(client: int, server: int, address: str) -> float:
    """CUBIC is the default of Debian and Ubuntu, but not of every kernel."""
    options = ["--time=4", "--congestion=cubic", "--json"]
    with background(server, "iperf3", "--server", "--one-off", f"--bind={address}"):
        eventually(lambda: inside(server, "ss", "-tln").stdout, lambda now: ":5201" in now)
        done = inside(client, "iperf3", f"--client={address}", *options)
    return float(json.loads(done.stdout)["end"]["sum_received"]["bits_per_second"])


@contextlib.contextmanager
def wireguard(chain: Sequence[int], daemon: Sequence[str]) -> Iterator[None]:
    """One daemon a node, with its neighbours as peers, so that each hop decrypts and encrypts."""
    private = [subprocess.check_output(["wg", "genkey"], text=True) for _ in chain]
    public = [subprocess.check_output(["wg", "pubkey"], input=k, text=True) for k in private]
    with contextlib.ExitStack() as stack:
        for index, pid in enumerate(chain):
            device = f"wg{os.getpid()}n{index}"
            stack.enter_context(background(pid, *daemon, device))
            while inside(pid, "wg", "show", device, check=False).returncode:
                time.sleep(0.05)
            settings = f"[Interface]\nPrivateKey={private[index]}ListenPort=51820\n"
            for peer, behind in ((index - 1, range(index)), (index + 1, range(index + 1, 4))):
                if behind:
                    allowed = ",".join(f"198.18.200.{node + 1}/32" for node in behind)
                    settings += f"[Peer]\nPublicKey={public[peer]}AllowedIPs={allowed}\n"
                    settings += f"Endpoint=198.18.0.{peer + 1}:51820\n"
            inside(pid, "wg", "setconf", device, "/dev/stdin", stdin=settings)
            inside(pid, "ip", "address", "add", f"198.18.200.{index + 1}/24", "dev", device)
            inside(pid, "ip", "link", "set", device, "up")
            for name, value in (("forwarding", "1"), ("send_redirects", "0")):
                inside(pid, "tee", f"/proc/sys/net/ipv4/conf/{device}/{name}", stdin=value)
        yield


def openssl_seconds(algorithm: str) -> tuple[float, float]:
    """To sign and to verify."""
    command = ["openssl", "speed", "-elapsed", "-seconds", "1", algorithm]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    signs, verifies = map(float, printed.split()[-2:])
    return 1 / signs, 1 / verifies
