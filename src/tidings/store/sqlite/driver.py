"""The SQLite driver: one writer thread whose waiting jobs share a commit, and a few readers.

The event loop adds jobs to a queue for each priority. The writer takes the most urgent, and then those that wait behind
it, and commits them together. If any raises, all are rolled back and each is run again alone. The loop hears of the
results once they are on disk. Only the writer's thread touches the context cache and the index of staged keys.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeVar

import apsw

from tidings import descriptors
from tidings.config import ConfigError
from tidings.model.problems import Unavailable
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import Clock
from tidings.store import schema
from tidings.store.database import Database, Transaction
from tidings.store.sqlite.context_cache import ContextCache
from tidings.store.sqlite.log import Log
from tidings.store.sqlite.staged_key_index import StagedKeyIndex
from tidings.store.sqlite.transaction import SqliteTransaction

T = TypeVar("T")

GROUP_SECONDS = 0.005  # Jobs of one priority join a commit only this long, so that the first is answered soon.
BUSY_SECONDS = 5

_PRAGMAS = """
    PRAGMA journal_mode = wal;
    PRAGMA synchronous = full;
    PRAGMA secure_delete = on;
    PRAGMA temp_store = memory;
"""
_AWAY = (apsw.FullError, apsw.IOError, apsw.BusyError, apsw.CantOpenError, apsw.ReadOnlyError)


@dataclass(slots=True)
class _Job:
    work: Callable[[Transaction], Any]
    priority: Priority
    future: asyncio.Future[Any]
    tx: Transaction | None = None
    result: Any = None
    error: BaseException | None = None


class Sqlite(Database):
    has_one_writer = True

    def __init__(self, path: Path, clock: Clock, *, stages_keys: bool = True) -> None:
        super().__init__()
        self.path, self._stages_keys = path, stages_keys
        self._clock = clock
        self._jobs: dict[Priority, deque[_Job]] = {priority: deque() for priority in PRIORITIES}
        self._connections: dict[int, apsw.Connection] = {}
        self._cache, self._keys = ContextCache(), StagedKeyIndex()
        self._data_version = None
        self._log = Log(path)
        self._writer = ThreadPoolExecutor(1, "tidings-writer")
        self._readers = {priority: ThreadPoolExecutor(2, f"tidings-{priority}") for priority in PRIORITIES}

    async def open(self) -> None:
        try:
            self.path.touch(mode=0o600)  # It holds addresses and secrets; SQLite's own files inherit this.
            await self.write(_migrate)
        except (OSError, apsw.NotADBError, Unavailable) as error:
            await self.close()
            raise ConfigError(f"Cannot open the store at {self.path}: {error}. Check `store.url`.") from None
        except ConfigError:
            await self.close()
            raise

    async def read(self, work: Callable[[Transaction], T], priority: Priority = "default") -> T:
        return await asyncio.get_running_loop().run_in_executor(self._readers[priority], self._read, work)

    async def write(self, work: Callable[[Transaction], T], priority: Priority = "default") -> T:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs[priority].append(_Job(work, priority, future))
        self._writer.submit(self._write_most_urgent)
        return await future

    async def empty_log(self) -> bool:
        """False if a reader or writer was in the way."""
        return await asyncio.wrap_future(self._log.empty())

    @property
    def fault(self) -> str | None:
        if self._log.sync_error is None:
            return None
        return (
            "The disk failed to write the store. What was accepted is still in its log. "
            "Check the disk, stop every process that uses the store, and then start them again."
        )

    async def close(self) -> None:
        for pool in (*self._readers.values(), self._writer):
            await asyncio.to_thread(pool.shutdown)
        await asyncio.to_thread(self._log.close)
        while self._connections:
            self._log.close_connection(self._connections.popitem()[1])

    def _read(self, work: Callable[[Transaction], T]) -> T:
        with self._transaction("BEGIN") as connection:
            return work(SqliteTransaction(connection, self._clock.now()))

    def _write_most_urgent(self) -> None:
        if (priority := self._most_urgent()) is None:
            return  # An earlier commit took this call's job along.
        group = [self._jobs[priority].popleft()]
        if not self._commit(group, self._joining(priority, time.monotonic())) and len(group) > 1:
            # One job's failure must not be the others'.
            for job in _by_urgency(group):
                self._commit([job], iter(()))
        group[0].future.get_loop().call_soon_threadsafe(self._report, _by_urgency(group))

    def _joining(self, priority: Priority, began: float) -> Iterator[_Job]:
        """Waiting jobs that share the commit: more urgent ones, which would wait for it anyway, and then equals."""
        while (waiting := self._most_urgent()) and PRIORITIES.index(waiting) <= PRIORITIES.index(priority):
            if waiting != priority:
                priority, began = waiting, time.monotonic()
            elif time.monotonic() > began + GROUP_SECONDS:
                return
            yield self._jobs[priority].popleft()

    def _most_urgent(self) -> Priority | None:
        return next((priority for priority, jobs in self._jobs.items() if jobs), None)

    def _commit(self, group: list[_Job], joining: Iterator[_Job]) -> bool:
        try:
            with self._transaction("BEGIN IMMEDIATE") as connection:
                self._notice_other_processes(connection)
                keys = self._keys if self._stages_keys else None
                for job in group:
                    job.tx = tx = SqliteTransaction(connection, self._clock.now(), self._cache, keys)
                    job.result, job.error = job.work(tx), None
                    group += islice(joining, 1)
        except BaseException as error:  # A panic in a compiled library too, or these jobs would never be answered.
            self._cache.clear()
            self._keys.roll_back()
            for job in group:
                job.error = error
            return False
        self._keys.commit()
        return True

    def _notice_other_processes(self, connection: apsw.Connection) -> None:
        if (version := connection.execute("PRAGMA data_version").get) != self._data_version:
            self._data_version, self._keys.is_current = version, False
            self._cache.clear()

    def _report(self, group: list[_Job]) -> None:
        for job in group:
            if job.future.cancelled():
                pass
            elif job.error:
                job.future.set_exception(job.error)
            else:
                job.future.set_result(job.result)
        for job in group:
            if job.tx and not job.error:
                self._committed(job.tx)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[apsw.Connection]:
        if fault := self.fault:
            raise Unavailable(fault)
        try:
            connection = self._connection()
            connection.execute(begin)
            try:
                yield connection
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")
        except _AWAY as error:
            cause = descriptors.RUN_OUT if descriptors.have_run_out() else "Try again shortly."
            raise Unavailable(f"The store cannot be used just now ({error}). {cause}") from error
        except StopIteration:  # A future refuses to hold one, and would never be done.
            raise RuntimeError("A transaction raised StopIteration.") from None

    def _connection(self) -> apsw.Connection:
        thread = threading.get_ident()
        if thread not in self._connections:
            self._connections[thread] = connect(self.path)
            self._connections[thread].set_wal_hook(self._log.after_commit)
        return self._connections[thread]


def _by_urgency(jobs: list[_Job]) -> list[_Job]:
    return sorted(jobs, key=lambda job: PRIORITIES.index(job.priority))


def connect(path: Path) -> apsw.Connection:
    connection = apsw.Connection(str(path), statementcachesize=256)
    _set_up(connection)
    connection.set_busy_handler(_wait_for_other_process)
    # Or a statement with a LIMIT or a partial index is planned again for each value of its parameters.
    connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
    is_writer = threading.current_thread().name.startswith("tidings-writer")
    # A larger cache is slower, since a commit that follows a split of a page goes through all of it.
    connection.pragma("cache_size", -16_000 if is_writer else -4_000)
    return connection


def _set_up(connection: apsw.Connection) -> None:
    """Of two processes that switch a new store to WAL at once, SQLite refuses one without asking a busy handler."""
    for waited in count():
        try:
            connection.execute(_PRAGMAS).fetchall()
            return
        except apsw.BusyError:
            if not _wait_for_other_process(waited):
                raise


def _wait_for_other_process(waited: int) -> bool:
    # SQLite's own handler backs off to 100 ms, and would rarely catch a gap between a busy writer's commits.
    time.sleep(0.001)
    return waited < BUSY_SECONDS * 1000


def moved_to(tx: Transaction) -> str | None:
    has_moved = tx.value("SELECT 1 FROM sqlite_schema WHERE name = 'moved'")
    return str(tx.value("SELECT place FROM moved")) if has_moved else None


def _migrate(tx: Transaction) -> None:
    assert isinstance(tx, SqliteTransaction)
    if place := moved_to(tx):
        raise ConfigError(
            f"This store has moved to PostgreSQL at {place}, and would send its messages a second time. "
            "Set `store.url` to that database. If the move was interrupted, run `tidings migrate --to` again."
        )
    schema.migrate(tx, tx.run_script, "sqlite")
