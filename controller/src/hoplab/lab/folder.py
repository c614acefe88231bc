"""A server's state folder: its lock, its remembered ports and its Unix sockets."""

import contextlib
import fcntl
import os
import socket
from pathlib import Path

from hoplab.util.files import private_folder


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = private_folder(path)
        self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self.lock = os.open(path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        """Servers inherit it, so the folder stays locked until the last of them has ended."""

    def try_lock(self, shared: bool = False) -> bool:
        try:
            fcntl.flock(self.lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def log(self, name: str) -> Path:
        return private_folder(self.path / "logs") / f"{name}.log"

    def listen_on_loopback(self, name: str) -> socket.socket:
        """On last time's port if it is free, so that bookmarks keep working."""
        memory = self.path / f"{name}.port"
        with contextlib.suppress(OSError, ValueError, OverflowError):
            return socket.create_server(("127.0.0.1", int(memory.read_text())))
        listener = socket.create_server(("127.0.0.1", 0))
        memory.write_text(str(listener.getsockname()[1]))
        return listener

    def free_port(self, name: str) -> int:
        with self.listen_on_loopback(name) as listener:
            return int(listener.getsockname()[1])

    def listen(self, name: str) -> socket.socket:
        (self.path / name).unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(self._short_path(name))
        listener.listen(1024)
        return listener

    def connect(self, name: str) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        if connection.connect_ex(self._short_path(name)):
            connection.close()
            return None
        return connection

    def _short_path(self, name: str) -> str:
        """A socket's path may have only 107 bytes, and the folder's can be longer."""
        return f"/proc/self/fd/{self._descriptor}/{name}"
