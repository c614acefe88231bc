"""Runs a command as nobody, on a machine set up as a desktop is. Root starts it under `unshare -m`.

    ordinary_user.py FOLDER COMMAND...

Only that mount namespace changes: it gets its own /dev/net/tun, and ways to the checkout, to
Python and to FOLDER, which may lie in folders that only root can enter.
"""

import os
import stat
import subprocess
import sys
from pathlib import Path

NOBODY = 65534
folder, *command = sys.argv[1:]


def mount(*arguments, **options):
    subprocess.run(["mount", "--no-canonicalize", *arguments], check=True, **options)


mount("-t", "tmpfs", "-o", "mode=755", "none", "/dev/net")
os.mknod("/dev/net/tun", stat.S_IFCHR, os.makedev(10, 200))
Path("/dev/net/tun").chmod(0o666)

needed = [Path(path).resolve() for path in (sys.base_prefix, Path(__file__).parents[2], folder)]
handles = {path: os.open(path, os.O_PATH) for path in needed}
for path, handle in handles.items():
    for parent in reversed(path.parents):
        if parent.exists() and not parent.stat().st_mode & stat.S_IXOTH:
            mount("-t", "tmpfs", "-o", "mode=755", "none", parent)
    path.mkdir(parents=True, exist_ok=True)
    mount("--bind", f"/proc/self/fd/{handle}", path, pass_fds=[handle])

os.chown(folder, NOBODY, NOBODY)
os.chdir(folder)
os.setgroups([])
os.setgid(NOBODY)
os.setuid(NOBODY)
os.execve(command[0], command, os.environ | {"PATH": "/usr/bin:/bin", "HOME": folder})
