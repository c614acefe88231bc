"""The one broadcast medium of all virtual nodes: a bridge in a namespace with no way out.

No namespace has a name or a mount. Each is held by an `ip` that reads a pipe from this process,
so all of it vanishes when this process ends, however that happens.
"""

import asyncio
import contextlib
import os
import signal
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hoplab.errors import HoplabError
from hoplab.lab import programs

INTERFACE = "radio0"
_IP_HOOKS = [f"/proc/sys/net/bridge/bridge-nf-call-{kind}tables" for kind in ("ip", "ip6", "arp")]

_NO_NAMESPACES = (
    "virtual nodes need network namespaces, and this user cannot make them ({}). Run as root, or "
    "allow user namespaces: `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` on "
    "Ubuntu, `sudo sysctl kernel.unprivileged_userns_clone=1 user.max_user_namespaces=1000` on "
    "Debian. A container needs the capabilities SYS_ADMIN and NET_ADMIN."
)


class Namespace:
    def __init__(self, holder: programs.Process) -> None:
        self._holder = holder
        self.pid = holder.pid

    @classmethod
    async def create(cls, within: "Namespace | None" = None) -> Self:
        own_user = ["--user", "--map-root-user"] if os.geteuid() and not within else []
        holding = [programs.find("ip"), "-oneline", "-batch", "-"]
        command = [programs.find("unshare"), *own_user, "--net", *holding]
        # Only an ordinary user needs the hub's user namespace.
        command = within.command(*command) if within and os.geteuid() else command
        pipe = asyncio.subprocess.PIPE
        holder = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe
        )
        try:
            await (namespace := cls(holder)).set_up("link set lo up")
        except HoplabError as error:
            raise HoplabError(_NO_NAMESPACES.format(error)) from None
        return namespace

    async def set_up(self, *commands: str) -> None:
        """As `ip`, without a new process. A command that fails ends the namespace."""
        assert self._holder.stdin and self._holder.stdout and self._holder.stderr
        # The last one's answer shows that all are done.
        self._holder.stdin.write("\n".join([*commands, "link show lo\n"]).encode())
        if not await self._holder.stdout.readline():
            raise HoplabError((await self._holder.stderr.read()).decode(errors="replace").strip())

    @property
    def has_ended(self) -> bool:
        """Nothing can enter it any more."""
        return self._holder.returncode is not None

    def command(self, *command: str) -> list[str]:
        own_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        return [programs.find("nsenter"), f"--target={self.pid}", *own_user, "--net", *command]

    async def ip(self, *commands: str) -> None:
        await programs.run(self.command(programs.find("ip"), "-batch", "-"), "\n".join(commands))

    async def close(self) -> None:
        # It has nothing to save, and may be frozen.
        await programs.stop(self._holder, signal.SIGKILL)


@dataclass(frozen=True)
class BridgePort:
    namespace: Namespace
    mac: str
    port: str
    """Its interface's other end, in the hub."""


class Bridge:
    def __init__(self, hub: Namespace) -> None:
        self.hub = hub

    @classmethod
    async def create(cls) -> Self:
        hub = await Namespace.create()
        try:
            # A bridge that forgot a node would flood its frames, and charge all others for them.
            await hub.ip(
                "link add air type bridge ageing_time 100000000 mcast_snooping 0",
                "link set air addrgenmode none",
                "link set air up",
            )
        except HoplabError as error:
            await hub.close()
            raise HoplabError(_NO_NAMESPACES.format(error)) from None
        # Docker loads br_netfilter, and each frame on any bridge then passes the IP hooks. Without
        # that module the settings are not there, and a container may not change them.
        with contextlib.suppress(HoplabError):
            await programs.run(hub.command(programs.find("tee"), *_IP_HOOKS), "0")
        return cls(hub)

    async def join(self, numbers: range) -> list[BridgePort]:
        """New namespaces, whose interfaces hear every other."""
        made = await programs.for_each(numbers, lambda _: Namespace.create(within=self.hub))
        # A port is named after the process: an earlier one of this node may not be gone yet.
        stations = [
            BridgePort(node, (b"\x02\x68\x6c" + number.to_bytes(3)).hex(":"), f"port{node.pid}")
            for number, node in zip(numbers, made, strict=True)
        ]

        def plug_in(station: BridgePort) -> Iterator[str]:
            port, peer = station.port, f"{INTERFACE} address {station.mac}"
            yield f"link add {port} type veth peer name {peer} netns {station.namespace.pid}"
            yield f"link set {port} addrgenmode none"
            yield f"link set {port} master air up"

        await self.hub.ip(*(command for station in stations for command in plug_in(station)))
        up = f"link set {INTERFACE} addrgenmode none", f"link set {INTERFACE} up"
        await programs.for_each(made, lambda node: node.set_up(*up))
        return stations

    async def unplug(self, station: BridgePort) -> None:
        """Its namespace may linger, and must not answer for the node that replaces it."""
        with contextlib.suppress(HoplabError):
            await self.hub.ip(f"link delete {station.port}")

    @contextlib.asynccontextmanager
    async def unbridged(self, stations: list[BridgePort]) -> AsyncIterator[None]:
        """Takes stations off the bridge, and makes their kernels send frames one by one."""

        async def set_up(some: list[BridgePort], master: str, segments: int) -> None:
            await self.hub.ip(*(f"link set {station.port} {master}" for station in some))
            change = f"link set {INTERFACE} gso_max_segs {segments}"
            await programs.for_each(some, lambda station: station.namespace.ip(change))

        try:
            await set_up(stations, "nomaster", 1)
            yield
        finally:
            # What has been lost meanwhile is made anew, and the trial is done again.
            if not self.hub.has_ended:
                await set_up(
                    [s for s in stations if not s.namespace.has_ended], "master air", 65535
                )

    async def close(self) -> None:
        await self.hub.close()


def check_tun() -> None:
    if not os.access(device := Path("/dev/net/tun"), os.R_OK | os.W_OK):
        fix = f"sudo chmod 666 {device}" if device.exists() else "sudo modprobe tun"
        raise HoplabError(
            f"AODV and the packet path need {device}, and this user cannot open it. Run `{fix}`."
        )
