"""Finding system programs, and running them so that they end with this process."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from hoplab.errors import BadInput, HoplabError

_PACKAGES = {
    "bird": "bird2",
    "ip": "iproute2",
    "iperf3": "iperf3",
    "nice": "coreutils",
    "nft": "nftables",
    "nsenter": "util-linux",
    "prometheus": "prometheus",
    "setpriv": "util-linux",
    "unshare": "util-linux",
}
GET_AGENT = (
    "Install Rust 1.85 or later (`rustup default stable`) and then hoplab again, or set "
    "HOPLAB_AGENT to a built one. In a checkout, run `make setup`."
)
_LARGEST_LOG = 10_000_000
_START_SECONDS = 120

_AT_ONCE = 8

Item = TypeVar("Item")
Value = TypeVar("Value")
Process = asyncio.subprocess.Process


def search_path() -> str:
    """An ordinary user's PATH lacks the sbin folders on Debian."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])


def missing(program: str, package: str) -> HoplabError:
    hint = f"On Debian or Ubuntu: sudo apt-get install {package}"
    return HoplabError(f"{program} is not installed. {hint}")


def find(program: str) -> str:
    if not (path := shutil.which(program, path=search_path())):
        raise missing(program, _PACKAGES.get(program, program))
    return path


def find_agent() -> str:
    if chosen := os.environ.get("HOPLAB_AGENT"):
        if not (path := shutil.which(chosen)):
            raise HoplabError(f"HOPLAB_AGENT is {chosen}, which is not a program")
        return str(Path(path).absolute())
    beside_python = os.pathsep.join([str(Path(sys.executable).parent), search_path()])
    if not (path := shutil.which("hoplab-agent", path=beside_python)):
        raise HoplabError(f"hoplab-agent is not installed, and virtual nodes need it. {GET_AGENT}")
    return path


def tethered(command: Sequence[str], death: str = "KILL", *options: str) -> list[str]:
    """The kernel sends the signal `death` when the thread that started the command ends."""
    return [find("setpriv"), *options, "--pdeathsig", death, "--", *command]


def watch_children() -> None:
    """Python 3.11 would start a thread for each child, and a large lab has thousands."""
    if sys.version_info < (3, 12):
        with contextlib.suppress(OSError):
            os.close(os.pidfd_open(os.getpid()))
            (watcher := asyncio.PidfdChildWatcher()).attach_loop(asyncio.get_running_loop())
            asyncio.set_child_watcher(watcher)


def fresh_log(path: Path) -> Path:
    if path.exists() and path.stat().st_size > _LARGEST_LOG:
        path.replace(path.with_suffix(".old"))
    return path


def last_words(log: Path) -> str:
    if not shutil.disk_usage(log).free:
        return f"the disk of {log.parent} is full"
    lines = log.read_text(errors="replace").strip().splitlines()
    return " / ".join(lines[-3:]) + f" (from {log})"


async def start(command: Sequence[str], log: Path, **options: Any) -> Process:
    """In a session of its own: Ctrl-C must reach only hoplab, which stops things in order."""
    options.setdefault("stdin", asyncio.subprocess.DEVNULL)
    with fresh_log(log).open("ab") as output:
        return await asyncio.create_subprocess_exec(
            *command,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        )


def _fetch(url: str) -> Any:
    # httpx takes a tenth of a second to load, and every start of the lab would wait for it.
    from urllib.request import ProxyHandler, build_opener

    with build_opener(ProxyHandler({})).open(url, timeout=5) as answer:
        return json.load(answer)


async def wait_for_answer(
    name: str, server: Process, log: Path, url: str, ready: Callable[[Any], bool] = bool
) -> None:
    """Until `url` gives JSON that `ready` accepts."""
    deadline = asyncio.get_running_loop().time() + _START_SECONDS
    while server.returncode is None and asyncio.get_running_loop().time() < deadline:
        with contextlib.suppress(OSError, ValueError):
            if ready(await asyncio.to_thread(_fetch, url)):
                return
        await asyncio.sleep(0.02)
    raise HoplabError(f"{name} did not start: {last_words(log)}")


async def run(command: Sequence[str], stdin: str = "") -> None:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
    _, complaints = await process.communicate(stdin.encode())
    if process.returncode:
        raise HoplabError(complaints.decode(errors="replace").strip())


async def for_each(items: Iterable[Item], work: Callable[[Item], Awaitable[Value]]) -> list[Value]:
    """A few at a time: these programs mostly wait for the kernel."""
    room = asyncio.Semaphore(_AT_ONCE)

    async def one(item: Item) -> Value:
        async with room:
            return await work(item)

    return await asyncio.gather(*map(one, items))


async def stop(process: Process, how: signal.Signals = signal.SIGTERM, seconds: float = 10) -> None:
    with contextlib.suppress(ProcessLookupError):
        # A frozen process would not act on the first. `send_signal` could reap it behind
        # asyncio's back.
        for number in (how, signal.SIGCONT) if process.returncode is None else ():
            os.kill(process.pid, number)
        try:
            await asyncio.wait_for(process.wait(), seconds)
        except TimeoutError:
            process.kill()
    await process.wait()


def version_of(path: str) -> str:
    try:
        said = subprocess.run([path, "--version"], capture_output=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return said.decode(errors="replace")


def check_iperf3_for_udp() -> str:
    from hoplab.model.wire.messages import iperf3_udp_flaw

    if flaw := iperf3_udp_flaw(version_of(find("iperf3"))):
        raise BadInput(f"{flaw}. Leave `tool` out, or install iperf3 3.18 or later.")
    return "`tool: iperf3` can measure UDP"
