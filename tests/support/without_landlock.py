"""Runs a command as on a kernel that was built without Landlock."""

import errno

from seccomp import ALLOW, FAIL, IF_EQUAL, LOAD, RETURN, become_command

_CREATE_RULESET = 444

become_command(
    [
        (LOAD, 0, 0, 0),
        (IF_EQUAL, 1, 0, _CREATE_RULESET),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, FAIL | errno.ENOSYS),
    ]
)
