"""Runs a command with what Android leaves a process. It must start in a mount namespace of its own.

There are no capabilities, no netlink, packet or Bluetooth sockets, and no /proc/stat or /proc/net.
"""

import ctypes
import errno
import os
import platform
import socket
import struct
import subprocess
import sys

_SOCKET_CALL = {"x86_64": 41, "aarch64": 198}[platform.machine()]
_LOAD, _IF_EQUAL, _RETURN, _ALLOW, _FAIL = 0x20, 0x15, 0x06, 0x7FFF0000, 0x00050000
_SET_SECCOMP, _FILTER, _DROP_CAPABILITY, _NO_NEW_PRIVILEGES = 22, 2, 24, 38
_BLUETOOTH = 31

subprocess.run(["mount", "--bind", "/dev/null", "/proc/stat"], check=True)
subprocess.run(["mount", "-t", "tmpfs", "none", f"/proc/{os.getpid()}/net"], check=True)

rules = [
    (_LOAD, 0, 0, 0),
    (_IF_EQUAL, 0, 4, _SOCKET_CALL),
    (_LOAD, 0, 0, 16),
    (_IF_EQUAL, 3, 0, socket.AF_NETLINK),
    (_IF_EQUAL, 2, 0, socket.AF_PACKET),
    (_IF_EQUAL, 1, 0, _BLUETOOTH),
    (_RETURN, 0, 0, _ALLOW),
    (_RETURN, 0, 0, _FAIL | errno.EACCES),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
for capability in range(64):
    prctl(_DROP_CAPABILITY, capability, 0, 0, 0)
assert prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0) == 0
assert (
    prctl(_SET_SECCOMP, _FILTER, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0
)
os.execv(sys.argv[1], sys.argv[1:])
