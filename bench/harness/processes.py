"""Starting helper programs, and reading from /proc what a tree of processes costs."""

import asyncio
import os
import shutil
import signal
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from tidings.drill.site import LOOPBACK

MB = 10**6


class Failure(Exception):
    """The run was not sound, so its figures mean nothing."""


def program(name: str, package: str) -> str:
    elsewhere = ["/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    if path := shutil.which(name) or shutil.which(name, path=os.pathsep.join(elsewhere)):
        return path
    raise Failure(f"This scenario needs {name}. On Debian: apt-get install {package}")


@asynccontextmanager
async def started(
    *command: str | Path, log: Path, port: int | None = None, stop: int = signal.SIGTERM, **options: Any
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run a program for the length of the block, which begins once it listens on `port`."""
    with log.open("ab") as output:
        process = await asyncio.create_subprocess_exec(
            *command, stdout=output, stderr=output, start_new_session=True, **options
        )

    async def listening() -> bool:
        if process.returncode is not None:
            raise Failure(f"{command[0]} exited:\n{log.read_text()[-2000:]}")
        with socket.socket() as probe:
            return port is None or probe.connect_ex((LOOPBACK, port)) == 0

    try:
        await until(listening, f"{command[0]} to listen", seconds=60, every=0.02)
        yield process
    finally:
        with suppress(ProcessLookupError, TimeoutError):
            process.send_signal(stop)
            await asyncio.wait_for(process.wait(), 30)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


async def until(holds: Callable[[], Awaitable[object]], what: str, *, seconds: float, every: float = 0.25) -> None:
    deadline = time.monotonic() + seconds
    while not await holds():
        if time.monotonic() > deadline:
            raise Failure(f"Waited {seconds:.0f} s for {what}.")
        await asyncio.sleep(every)


def cpu_seconds(*roots: int) -> float:
    """User and system time of these processes and their descendants, ended ones included."""
    ticks = sum(int(field) for stat in _tree(roots).values() for field in stat[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_mb(*roots: int, peak: bool) -> float:
    """Resident memory. Pages that processes share count once for each, so this errs on the high side."""
    label, kilobytes = "VmHWM:" if peak else "VmRSS:", 0
    for pid in _tree(roots):
        with suppress(OSError):
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            kilobytes += sum(int(line.split()[1]) for line in lines if line.startswith(label))
    return kilobytes * 1024 / MB


def _tree(roots: tuple[int, ...]) -> dict[int, list[str]]:
    """Each process's fields of /proc/PID/stat, from its state onwards."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            stats[int(path.name)] = (path / "stat").read_text().rpartition(")")[2].split()
    found = [pid for pid in roots if pid in stats]
    for parent in found:
        found += [pid for pid, stat in stats.items() if int(stat[1]) == parent]
    return {pid: stats[pid] for pid in found}
