"""Keeps SQLite's write-ahead log short, without holding up the writer while it is copied into the store.

The log starts over only if a transaction finds all of it copied. So a thread copies the bulk while the writer carries
on, and the writer then copies what it has added meanwhile.
"""

import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

import apsw

FULL = 8000  # Pages. At twice as many, the writer waits for the thread.
PASSES = 2  # The second copies what was written during the first, and so leaves the writer far less.

_CORES = os.sched_getaffinity(0) if sys.platform == "linux" else set()  # Before any are given up to a sidecar.


class Log:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "tidings-log", initializer=_leave_the_writers_cores)
        self._copying: Future[None] | None = None

    def after_commit(self, writer: apsw.Connection, schema: str, pages: int) -> int:
        if pages < FULL:
            self._copying = None
        elif self._copying is None:
            self._copying = self._thread.submit(self._copy_the_bulk)
        elif self._copying.done() or pages >= 2 * FULL:
            wait([self._copying])
            with suppress(apsw.Error):  # The commit stands, and the next will try again.
                writer.wal_checkpoint()
        return apsw.SQLITE_OK

    def close(self) -> None:
        self._thread.shutdown()

    def _copy_the_bulk(self) -> None:
        with closing(apsw.Connection(str(self._store), flags=apsw.SQLITE_OPEN_READWRITE)) as file:
            for _ in range(PASSES):
                file.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                os.fsync(self._descriptor)  # SQLite would leave that to whoever copies the last page.

    @cached_property
    def _descriptor(self) -> int:
        """Never closed, since that would drop every lock that SQLite holds on the store in this process."""
        return os.open(self._store, os.O_RDWR)


def _leave_the_writers_cores() -> None:
    if _CORES and (others := _CORES - os.sched_getaffinity(0)):
        with suppress(OSError):
            os.sched_setaffinity(0, others)
