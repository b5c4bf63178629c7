"""The SQLite driver: one writer thread whose waiting jobs share a commit, and a few readers."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeVar

import apsw
import msgspec
from msgspec import Struct

from tidings import descriptors
from tidings.config import ConfigError
from tidings.model.ids import STEP, first_id_at
from tidings.model.problems import Unavailable
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import Clock, Instant
from tidings.store import schema
from tidings.store.database import Database, Transaction, bind, rows_decoder
from tidings.store.handoff import Handoff
from tidings.store.recall import ROOM, Recall, changes_facts
from tidings.store.sqlite_log import Log
from tidings.store.sqlite_sql import as_json, factor, translate
from tidings.store.unfiled import Unfiled

T = TypeVar("T")
S = TypeVar("S", bound=Struct)

GROUP_SECONDS = 0.005  # Jobs of one priority join a commit only this long, so that the first is answered soon.
BUSY_SECONDS = 5

_PRAGMAS = """
    PRAGMA journal_mode = wal;
    PRAGMA synchronous = full;
    PRAGMA secure_delete = on;
    PRAGMA temp_store = memory;
"""
_AWAY = (apsw.FullError, apsw.IOError, apsw.BusyError, apsw.CantOpenError, apsw.ReadOnlyError)


class SqliteTransaction(Transaction):
    def __init__(self, connection: apsw.Connection, now: Instant) -> None:
        super().__init__(now)
        self._connection = connection

    def run(self, sql: str, /, **params: object) -> int:
        rows = params.get("rows")
        if isinstance(rows, list) and self.is_flood(len(rows)) and isinstance(rows[0], Struct):
            sql, shared, varying = factor(sql, rows)
            self.moved += len(msgspec.json.encode(shared)) * len(rows)
            self._execute(sql, params | shared | {"rows": varying})
        else:
            self._execute(translate(sql), params)
        return self._connection.changes()

    def rows(self, sql: str, /, **params: object) -> list[tuple[Any, ...]]:
        return self._execute(translate(sql), params).fetchall()

    def all(self, shape: type[S], sql: str, /, **params: object) -> list[S]:
        # One JSON value for all the rows: each row fetched alone would queue for the GIL again.
        text = self._execute(as_json(shape, sql), params).get
        self.moved += len(text)
        found: list[S] = rows_decoder(shape).decode(text)
        return found

    def lock(self, scope: str, keys: Iterable[object]) -> None:
        """The one writer holds every lock already."""

    def reserve_ids(self, count: int) -> range:
        # Only floods use shelves up, so a store that has seen none has only one to search.
        sql = """UPDATE sequence SET last_id = greatest(last_id, :floor) + :span, flooded = flooded + :flooded
                 RETURNING last_id"""
        end = self.value(sql, floor=first_id_at(self.now), span=count * STEP, flooded=count * self.is_flood(count))
        return range(end - count * STEP, end, STEP)

    def run_script(self, script: str) -> None:
        # Only a column declared "integer" becomes the row id.
        self._connection.execute(script.replace("bigint PRIMARY KEY", "integer PRIMARY KEY"))

    def _execute(self, sql: str, params: dict[str, object]) -> apsw.Cursor:
        if self.handoff:
            self.handoff.save_untaken()
        if changes_facts(sql):
            self.recall.clear()
        bound = bind(params)
        self.moved += len(bound.get("rows", ""))
        # Or cached statements would hold the connection's pool of small buffers, and each value would cost a malloc.
        return self._connection.execute(sql, bound, prepare_flags=apsw.SQLITE_PREPARE_PERSISTENT)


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

    def __init__(self, path: Path, clock: Clock) -> None:
        super().__init__()
        self.path = path
        self._clock = clock
        self._jobs: dict[Priority, deque[_Job]] = {priority: deque() for priority in PRIORITIES}
        self._connections: dict[int, apsw.Connection] = {}
        self._recall, self._unfiled = Recall(ROOM), Unfiled()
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
                handoff = Handoff()
                for job in group:
                    job.tx = tx = SqliteTransaction(connection, self._clock.now())
                    tx.is_sole_writer, tx.recall, tx.unfiled, tx.handoff = True, self._recall, self._unfiled, handoff
                    job.result, job.error = job.work(tx), None
                    group += islice(joining, 1)
                handoff.save_untaken()
        except BaseException as error:  # A panic in a compiled library too, or these jobs would never be answered.
            self._recall.clear()
            self._unfiled.roll_back()
            for job in group:
                job.error = error
            return False
        self._unfiled.commit()
        return True

    def _notice_other_processes(self, connection: apsw.Connection) -> None:
        if (version := connection.execute("PRAGMA data_version").get) != self._data_version:
            self._data_version, self._unfiled.is_current = version, False
            self._recall.clear()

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
