"""The kernel's limits that decide how many virtual nodes this machine can have."""

import os
import resource
from collections.abc import Iterator
from pathlib import Path

from hoplab.errors import HoplabError
from hoplab.model import limits

# The least, so that no run is refused which would have fitted.
_TASKS_PER_NODE, _FILES_PER_NODE = 8, 6
_SPARE_TASKS, _SPARE_FILES = 50, 50


def _limits() -> Iterator[tuple[str, int, str, int, int]]:
    """Each with its value, the command that sets it, what a node takes, and what the rest does."""
    sysctls = {
        "user.max_net_namespaces": (1, 1),
        "kernel.pid_max": (_TASKS_PER_NODE, _SPARE_TASKS),
        "kernel.threads-max": (_TASKS_PER_NODE, _SPARE_TASKS),
        # A broadcast is copied for every node before any of them takes it from the queue.
        "net.core.netdev_max_backlog": (1, 0),
    }
    for name, need in sysctls.items():
        # A container has only some of them.
        if (path := Path("/proc/sys", *name.split("."))).exists():
            yield name, int(path.read_text()), f"sudo sysctl {name}=", *need
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    yield (
        "the limit of open files",
        files,
        "sudo prlimit -p $$ --nofile=",
        _FILES_PER_NODE,
        _SPARE_FILES,
    )
    if os.geteuid():
        tasks = resource.getrlimit(resource.RLIMIT_NPROC)[0]
        yield (
            "the limit of processes",
            tasks,
            "sudo prlimit -p $$ --nproc=",
            _TASKS_PER_NODE,
            _SPARE_TASKS,
        )


def check(nodes: int = limits.ROLES) -> str:
    for name, value, command, per_node, spare in _limits():
        if 0 <= value < (needed := spare + per_node * nodes):
            most = max(value - spare, 0) // per_node
            allows = f"{name} is {value:,}, which allows about {most:,} virtual nodes"
            raise HoplabError(f"{allows}. For {nodes:,}, run `{command}{needed}`")
    return f"the kernel's limits allow {nodes:,} virtual nodes"
