"""A throwaway PostgreSQL server on loopback, with its default settings."""

import os
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bench.harness.processes import program, started, until
from tidings.drill.site import LOOPBACK, SetupError, free_port, output_of


class Postgres(NamedTuple):
    url: str
    pid: int


@asynccontextmanager
async def throwaway_postgres() -> AsyncIterator[Postgres]:
    programs = Path(program("initdb", "postgresql")).resolve().parent
    with tempfile.TemporaryDirectory(prefix="tidings-bench-postgres-") as name:
        data, port = f"{name}/data", free_port()
        as_owner: tuple[str, ...] = ()
        if os.geteuid() == 0:  # It refuses to run as root.
            shutil.chown(name, "nobody")
            as_owner = (program("setpriv", "util-linux"), "--reuid=nobody", "--regid=nogroup", "--clear-groups")
        initdb = (f"{programs}/initdb", "-D", data, "-U", "bench", "-A", "trust", "-E", "UTF8", "-N")
        await output_of(*as_owner, *initdb, cwd=name)

        async def ready() -> bool:
            with suppress(SetupError):
                return bool(await output_of(f"{programs}/pg_isready", "-h", LOOPBACK, "-p", str(port), "-U", "bench"))
            return False

        command = (*as_owner, f"{programs}/postgres", "-D", data, "-h", LOOPBACK, "-p", str(port), "-k", name)
        async with started(*command, log=Path(name, "log"), port=port, stop=signal.SIGINT, cwd=name) as server:
            await until(ready, "PostgreSQL to start", seconds=60)
            yield Postgres(f"postgresql://bench@{LOOPBACK}:{port}/postgres", server.pid)
