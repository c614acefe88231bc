"""A whole lab in one ZIP file: its database, keys and tokens."""

import asyncio
import contextlib
import re
import zipfile
import zlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO, Literal

import psycopg
from pydantic import BaseModel
from sqlalchemy.exc import DBAPIError

from hoplab.errors import BadInput, HoplabError
from hoplab.lab.folder import Folder
from hoplab.lab.postgres import private_postgres, private_url
from hoplab.server.store import dump
from hoplab.server.store.database import Database
from hoplab.util.files import home, private_folder, write_private

Kind = Literal["server", "lab"]
_MANIFEST = "backup.json"
_SECRETS = re.compile(r"\w+\.(key|token)|reader\.password|nodes/v[0-9]+/node\.key", re.ASCII)
_LARGEST_SECRET = 2**16
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, psycopg.DataError)


class Manifest(BaseModel):
    format: Literal["hoplab-backup"] = "hoplab-backup"
    kind: Kind
    revision: str
    rows: dict[str, int]

    def __str__(self) -> str:
        counts = ", ".join(f"{name}: {self.rows[name]:,}" for name in ("runs", "samples", "nodes"))
        return f"{'the one-machine lab' if self.kind == 'lab' else 'the controller'} ({counts})"


@contextlib.asynccontextmanager
async def _database(folder: Folder, url: str | None, is_ours: bool) -> AsyncIterator[Database]:
    async with contextlib.AsyncExitStack() as stack:
        if not url and is_ours:
            url = await stack.enter_async_context(private_postgres(folder))
        try:
            yield stack.enter_context(contextlib.closing(Database(url or private_url(folder))))
        except (DBAPIError, psycopg.Error) as error:
            raise HoplabError(f"the database failed: {getattr(error, 'orig', error)}") from None


async def write(kind: Kind, url: str | None, out: IO[bytes]) -> Manifest:
    if not ((path := home() / kind) / "authority.key").exists():
        raise BadInput(f"{path} holds no lab. Run this on the controller, with its HOPLAB_HOME.")
    if not url and not (path / "postgres/data").exists():
        raise BadInput(f"{path} has no database of its own. Give --database-url.")
    folder = Folder(path)
    async with _database(folder, url, is_ours=not url and folder.try_lock()) as database:
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            revision, rows = await asyncio.to_thread(
                dump.write,
                database,
                lambda name: archive.open(f"tables/{name}", "w", force_zip64=True),
            )
            for file in (*path.iterdir(), *path.glob("nodes/*/node.key")):
                if _SECRETS.fullmatch(name := file.relative_to(path).as_posix()):
                    archive.writestr(f"secrets/{name}", file.read_bytes())
            manifest = Manifest(kind=kind, revision=revision, rows=rows)
            archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


async def restore(file: IO[bytes], filename: str, url: str | None) -> Manifest:
    try:
        with zipfile.ZipFile(file) as archive:
            return await _restore(archive, url)
    except _DAMAGE as error:
        why = f"it is not a backup, or it is damaged ({str(error)[:80]})"
        raise BadInput(f"{filename} cannot be read: {why}") from None


async def _restore(archive: zipfile.ZipFile, url: str | None) -> Manifest:
    def small(name: str) -> bytes:
        if archive.getinfo(name).file_size > _LARGEST_SECRET:
            raise ValueError(f"{name} is too large")
        return archive.read(name)

    manifest = Manifest.model_validate_json(small(_MANIFEST))
    names = (name.removeprefix("secrets/") for name in archive.namelist())
    secrets = {name: small(f"secrets/{name}") for name in names if _SECRETS.fullmatch(name)}
    folder = Folder(home() / manifest.kind)
    if not folder.try_lock():
        raise HoplabError(f"a controller is using {folder.path}. Stop it first.")

    def put_secrets() -> None:
        for name, content in secrets.items():
            private_folder((path := folder.path / name).parent)
            if path.exists() and (old := path.read_bytes()) != content:
                write_private(Path(f"{path}.replaced"), old)
            write_private(path, content)

    async with _database(folder, url if manifest.kind == "server" else None, True) as database:
        await asyncio.to_thread(
            dump.read,
            database,
            manifest.revision,
            manifest.rows,
            lambda name: archive.open(f"tables/{name}"),
            put_secrets,
        )
    return manifest
