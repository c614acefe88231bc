"""A private PostgreSQL server, on loopback and behind a password."""

import asyncio
import contextlib
import logging
import os
import pwd
import re
import secrets
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO

import psycopg

from hoplab.errors import HoplabError
from hoplab.lab import programs
from hoplab.lab.folder import Folder
from hoplab.server.store import reader
from hoplab.server.store.disk import REMEDY, Disk
from hoplab.util import environment
from hoplab.util.files import sync_folder, write_private

_START_SECONDS = 120
_RESERVE_SECONDS = 10
# Nothing replicates this server. Without the log for that, a table is rewritten in less space.
_SETTINGS = ("-cwal_level=minimal", "-cmax_wal_senders=0")

log = logging.getLogger(__name__)


def binaries(data: Path) -> Path:
    """The major version that wrote the data, or else the newest."""
    by_version = {
        int(path.parts[-3]): path.parent
        for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")
        if path.parts[-3].isdigit()
    }
    on_path = [Path(path).resolve().parent] if (path := shutil.which("initdb")) else []
    if (marker := data / "PG_VERSION").exists():
        if not (written := marker.read_bytes().strip()).isdigit():
            remedy = "Write PostgreSQL's major version in it, as in 15."
            raise HoplabError(f"{marker} is damaged. {remedy}")
        version = int(written)
        if version in by_version or on_path:
            return by_version.get(version) or on_path[0]
        raise programs.missing(
            f"PostgreSQL {version}, which wrote {data},", f"postgresql-{version}"
        )
    if by_version or on_path:
        return by_version[max(by_version)] if by_version else on_path[0]
    raise programs.missing("PostgreSQL", "postgresql")


def _owner(cluster: Path) -> tuple[int, int] | None:
    """PostgreSQL refuses to run as root. None: it runs as this user."""
    if os.geteuid():
        return None
    if (status := cluster.stat()).st_uid:
        return status.st_uid, status.st_gid
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        account = pwd.getpwnam("nobody")
    # Also what is inside: a copy that root made of the folder belongs to root.
    for path in (cluster, *cluster.rglob("*")):
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)
    return account.pw_uid, account.pw_gid


class _Cluster:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._path = folder, folder.path / "postgres"
        self._path.mkdir(mode=0o700, exist_ok=True)
        self._binaries, self._owner = binaries(self._path / "data"), _owner(self._path)
        self.log = folder.log("postgres")

    async def create_if_missing(self) -> None:
        if (self._path / "data").exists():
            return
        self._keep_password(secrets.token_hex(24))
        shutil.rmtree(self._path / "data.new", ignore_errors=True)
        options = ["--username=hoplab", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        initdb = await self._start(
            "initdb", "--pgdata={}/data.new", "--pwfile={}/password", *options
        )
        if await initdb.wait():
            raise HoplabError(f"cannot create the database: {programs.last_words(self.log)}")
        (self._path / "data.new").rename(self._path / "data")
        sync_folder(self._path)

    async def mend_password(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if re.fullmatch(rb"[0-9a-f]{48}", (self._path / "password").read_bytes()):
                return
        log.warning("%s is damaged or missing; setting a new one", self._path / "password")
        password = secrets.token_hex(24)
        with tempfile.TemporaryFile() as order:
            order.write(f"ALTER ROLE hoplab PASSWORD '{password}'\n".encode())
            order.seek(0)
            alone = ("--single", "-D{}/data", "-cexit_on_error=on", *_SETTINGS, "postgres")
            if await (await self._start("postgres", *alone, stdin=order)).wait():
                raise self.failure()
        self._keep_password(password)

    def failure(self) -> HoplabError:
        remedy = "If its files are damaged, restore a backup into a new HOPLAB_HOME."
        remedy = REMEDY if Disk(self._folder.path).problem() else remedy
        return HoplabError(f"PostgreSQL did not start: {programs.last_words(self.log)}. {remedy}")

    def _keep_password(self, password: str) -> None:
        write_private(self._path / "password", password.encode())
        if self._owner:
            os.chown(self._path / "password", *self._owner)

    def forget_last_server(self) -> None:
        """The folder's lock shows that no server runs, whatever now has the old process id."""
        (self._path / "data" / "postmaster.pid").unlink(missing_ok=True)

    async def start(self, port: int) -> programs.Process:
        place = ("-D{}/data", "-h127.0.0.1", f"-p{port}", "-k", "")
        return await self._start("postgres", *place, *_SETTINGS)

    async def _start(
        self, program: str, *arguments: str, stdin: IO[bytes] | int = asyncio.subprocess.DEVNULL
    ) -> programs.Process:
        """`{}` stands for the cluster's folder, which its owner may not reach by its path."""
        descriptor = os.open(self._path, os.O_RDONLY | os.O_DIRECTORY)
        command = [a.format(f"/proc/self/fd/{descriptor}") for a in arguments]
        ids = self._owner and (f"--reuid={self._owner[0]}", f"--regid={self._owner[1]}")
        switch = (*ids, "--clear-groups") if ids else ()
        try:
            return await programs.start(
                programs.tethered([str(self._binaries / program), *command], "INT", *switch),
                self.log,
                stdin=stdin,
                cwd="/",
                env={"PATH": programs.search_path()},
                pass_fds=(descriptor, self._folder.lock),
            )
        finally:
            os.close(descriptor)


def private_url(folder: Folder) -> str:
    environment.ignore_libpq_settings()
    password, port = ((folder.path / n).read_text() for n in ("postgres/password", "postgres.port"))
    return f"postgresql://hoplab:{password}@127.0.0.1:{port}/postgres"


@contextlib.asynccontextmanager
async def private_postgres(folder: Folder) -> AsyncIterator[str]:
    """Yields the database's URL, and starts the server again if it dies. The caller holds the
    folder's lock."""
    (disk := Disk(folder.path)).use_reserve_if_full()
    cluster = _Cluster(folder)
    await cluster.create_if_missing()
    cluster.forget_last_server()
    await cluster.mend_password()
    readers = folder.path / reader.PASSWORD_FILE
    if not (readers.exists() and reader.password_in(readers.read_bytes())):
        write_private(readers, secrets.token_hex(24).encode())
    port = folder.free_port("postgres")
    url, server = private_url(folder), await cluster.start(port)

    async def revive() -> None:
        nonlocal server
        while True:
            await server.wait()
            log.warning("PostgreSQL ended: %s", programs.last_words(cluster.log))
            await asyncio.sleep(1)
            disk.use_reserve_if_full()
            # With its lock file, it refuses to start while processes of the last one remain.
            server = await cluster.start(port)

    async def keep_reserve() -> None:
        while True:
            disk.keep_reserve()
            await asyncio.sleep(_RESERVE_SECONDS)

    duties = [asyncio.create_task(revive())]
    try:
        deadline = asyncio.get_running_loop().time() + _START_SECONDS
        while psycopg.pq.PGconn.ping(f"{url}?connect_timeout=2".encode()) != psycopg.pq.Ping.OK:
            if server.returncode is not None or asyncio.get_running_loop().time() > deadline:
                raise cluster.failure()
            await asyncio.sleep(0.02)
        duties.append(asyncio.create_task(keep_reserve()))
        yield url
    finally:
        for duty in duties:
            duty.cancel()
        await programs.stop(server, signal.SIGINT, seconds=20)
