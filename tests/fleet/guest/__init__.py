"""Debian's kernel under QEMU, joined by a tap device to a controller's own network namespace."""

import shlex
import shutil
import subprocess
from pathlib import Path

from tests.fleet import DIST, SYSTEMS
from tests.support.harness import entering, eventually, inside
from tests.support.room import Site

NODES = ("laptop", "pi1", "pi2", "pi3", "solo-nm", "solo-wpa")
_END = "-- ended with "


class Guest(Site):
    def __init__(self, folder, init="init", *options):
        """`init` is the guest's first process, and `options` are QEMU's."""
        super().__init__(folder, lease=20)
        for command in (
            "tuntap add tap0 mode tap",
            "link set tap0 up master lan",
            "route add 10.78.0.0/24 via 10.77.0.100",
        ):
            inside(self.host, "ip", *command.split())
        machine = "qemu-system-x86_64 -nodefaults -display none -no-reboot -smp 2 -m 1536"
        network = "-nic tap,ifname=tap0,script=no,downscript=no,model=virtio-net-pci"
        boot = ["-kernel", SYSTEMS / "vmlinuz", "-initrd", self._initramfs(init)]
        boot += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"]
        serial = ["-serial", f"file:{folder / 'console.log'}", "-serial", "stdio"]
        self._command = [*machine.split(), *network.split(), *boot, *serial, *options]
        self.power_on()

    def power_on(self):
        command = [*entering(self.host), *self._command]
        self._qemu = self.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def cut_power(self):
        """What the guest's kernel has not yet written to its disk is lost."""
        self._qemu.kill()
        self._qemu.wait()

    def close(self):
        super().close()
        (self.folder / "initramfs").unlink(missing_ok=True)

    def _initramfs(self, init):
        """The kernel unpacks one archive after the other."""
        extra, whole = self.folder / "extra", self.folder / "initramfs"
        files = {
            "init": Path(__file__).with_name(init),
            "brcmfmac/iw": Path(__file__).with_name("brcmfmac-iw"),
            "enrol.token": self.token_file,
            "usr/local/bin/hoplab-agent": DIST / "hoplab-agent-x86_64",
        }
        for name, source in files.items():
            (extra / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, extra / name)
        with shutil.copy(SYSTEMS / "guest.cpio", whole).open("ab") as archive:
            pack, names = (
                ["cpio", "--quiet", "--create", "--format=newc"],
                "\n".join(["brcmfmac", *files]),
            )
            subprocess.run(pack, input=names.encode(), stdout=archive, cwd=extra, check=True)
        return whole

    def await_boot(self, nodes=NODES):
        self._answer()
        self.await_nodes(*nodes, seconds=120)

    def _answer(self):
        lines = []
        while not (line := self._qemu.stdout.readline()).startswith(_END):
            assert line, (self.folder / "console.log").read_text()
            lines.append(line)
        return int(line.removeprefix(_END)), "".join(lines).strip()

    def __call__(self, *command, check=True):
        print(shlex.join(command), file=self._qemu.stdin, flush=True)
        status, output = self._answer()
        assert not (check and status), output
        return output

    def restart_agent(self, node, radio=""):
        """`radio` is as for `agent` in the guest's init."""
        self("stop_agent", node)
        self("truncate", "--size=0", f"/state/{node}.log")
        self("agent", node, radio)
        eventually(
            lambda: self("tail", "-n1", f"/state/{node}.log"), lambda now: "connected" in now
        )

    def on(self, node, command, check=True):
        return self("on", node, *command.split(), check=check)
