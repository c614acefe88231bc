"""The private PostgreSQL in a process of its own. It prints the URL and ends with its input."""

import asyncio
import sys
from pathlib import Path

from hoplab.lab.folder import Folder
from hoplab.lab.postgres import private_postgres


async def main():
    async with private_postgres(Folder(Path(sys.argv[1]))) as url:
        print(url, flush=True)
        await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
