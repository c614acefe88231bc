"""Makes system calls fail in a command, as they do on another system."""

import ctypes
import os
import struct
import sys

LOAD, IF_EQUAL, RETURN, ALLOW, FAIL = 0x20, 0x15, 0x06, 0x7FFF0000, 0x00050000
_SET_SECCOMP, _FILTER, _NO_NEW_PRIVILEGES = 22, 2, 38
prctl = ctypes.CDLL(None).prctl


def become_command(rules):
    """Runs the command in this program's arguments, under a filter."""
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    program = struct.pack("HP", len(rules), ctypes.addressof(code))
    assert prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0) == 0
    assert prctl(_SET_SECCOMP, _FILTER, program, 0, 0) == 0
    os.execv(sys.argv[1], sys.argv[1:])
