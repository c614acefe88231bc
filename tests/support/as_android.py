"""Runs a command with what Android leaves a process. It must start in a mount namespace of its own.

There are no capabilities, no netlink, packet or Bluetooth sockets, and no /proc/stat or /proc/net.
"""

import errno
import os
import platform
import socket
import subprocess

from seccomp import ALLOW, FAIL, IF_EQUAL, LOAD, RETURN, become_command, prctl

_SOCKET_CALL = {"x86_64": 41, "aarch64": 198}[platform.machine()]
_DROP_CAPABILITY, _BLUETOOTH = 24, 31

subprocess.run(["mount", "--bind", "/dev/null", "/proc/stat"], check=True)
subprocess.run(["mount", "-t", "tmpfs", "none", f"/proc/{os.getpid()}/net"], check=True)

rules = [
    (LOAD, 0, 0, 0),
    (IF_EQUAL, 0, 4, _SOCKET_CALL),
    (LOAD, 0, 0, 16),
    (IF_EQUAL, 3, 0, socket.AF_NETLINK),
    (IF_EQUAL, 2, 0, socket.AF_PACKET),
    (IF_EQUAL, 1, 0, _BLUETOOTH),
    (RETURN, 0, 0, ALLOW),
    (RETURN, 0, 0, FAIL | errno.EACCES),
]
for capability in range(64):
    prctl(_DROP_CAPABILITY, capability, 0, 0, 0)
become_command(rules)
