"""The PostgreSQL driver: each priority has threads and connections of its own, so none waits for another's.

Writers run side by side at READ COMMITTED, kept apart by `lock` and `FOR UPDATE`. All that a transaction sets
or holds ends with it, so a pooler may hand the connection on.
"""

import asyncio
import random
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import Any, ClassVar, TypeVar

import psycopg
from msgspec import Struct
from psycopg import errors

from tidings.config import ConfigError
from tidings.model.ids import STEP, first_id_at
from tidings.model.problems import Unavailable
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import Clock, Instant
from tidings.store import schema
from tidings.store.database import Database, Transaction, rows_decoder
from tidings.store.postgres import dialect, locks, topics
from tidings.store.postgres.link import Link, Server
from tidings.store.postgres.topics import tag
from tidings.store.postgres.verbs import PostgresVerbs

T = TypeVar("T")
S = TypeVar("S", bound=Struct)

WRITERS, READERS = 3, 2  # For each priority.
STATEMENT_SECONDS = 10
SILENT_SECONDS = STATEMENT_SECONDS + 2
FROZEN_SECONDS = 3  # A writer that says nothing for so long loses its connection, and with it its locks.
CONFLICT_SECONDS = 15
# The server looks for a deadlock only after a second. Giving way sooner, and trying again, ends one quickly,
# and at the cost of the less urgent side.
LOCK_WAIT: dict[Priority, int] = {"transactional": 250, "default": 100, "bulk": 100}

_CONFLICTS = (errors.LockNotAvailable, errors.DeadlockDetected, errors.SerializationFailure)
_AWAY = (psycopg.OperationalError, errors.ReadOnlySqlTransaction, errors.IdleInTransactionSessionTimeout)

_NOW = "floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
# Every statement is written for an index, whatever the statistics say just now.
_SETTINGS = f"""SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL statement_timeout = '{STATEMENT_SECONDS}s'"""
_BEGIN_READ = f"""BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS};
    SET LOCAL idle_in_transaction_session_timeout = '60s'; SELECT {_NOW}, 0"""
# The shard is the first that no other writer holds, so nobody ever waits for a counter.
_BEGIN_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SET LOCAL lock_timeout = {{wait}};
    SET LOCAL idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
    SELECT {_NOW}, shard FROM generate_series(0, 999) AS shard WHERE pg_try_advisory_xact_lock(8420, shard) LIMIT 1"""
# The server's own timeout misses a writer that froze halfway through sending a statement or reading its result.
_END_FROZEN = f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
    AND query_start < now() - interval '{FROZEN_SECONDS}s' AND datname = current_database() AND usename = current_user
    AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = 8420)"""


class PostgresTransaction(Transaction):
    def __init__(self, link: Link, now: Instant, shard: int, *, writing: bool) -> None:
        super().__init__(now)
        self.link, self.shard, self._writing = link, shard, writing
        self._verbs = PostgresVerbs(link, now)

    @property
    def verbs(self) -> PostgresVerbs:
        return self._verbs

    def run(self, sql: str, /, **params: object) -> int:
        return max(0, self._execute(sql, params).rowcount)

    def rows(self, sql: str, /, **params: object) -> list[tuple[Any, ...]]:
        return self._execute(sql, params).fetchall()

    def all(self, shape: type[S], sql: str, /, **params: object) -> list[S]:
        found: list[S] = rows_decoder(shape).decode(self._execute(sql, params, shape).fetchall()[0][0])
        return found

    def lock(self, scope: str, keys: Iterable[object]) -> None:
        if self._writing:
            self.link.execute_all(locks.taking(scope, keys))

    def reserve_ids(self, count: int) -> range:
        end = self.value("SELECT reserve_ids(:floor, :span)", floor=first_id_at(self.now), span=count * STEP)
        return range(end - count * STEP, end, STEP)

    def run_script(self, script: str) -> None:
        self.link.execute(dialect.script(script))

    def take_over(self) -> None:
        """For work on the whole store: wait for any other such work, and then take as long as it takes."""
        self.link.patience = float("inf")
        self.link.execute(
            """SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SET LOCAL enable_seqscan = on;
               SET LOCAL idle_in_transaction_session_timeout = '60s'"""
        )
        self.link.execute("SELECT pg_advisory_xact_lock(8421, 0)")

    def _execute(self, sql: str, params: dict[str, object], shape: type[Struct] | None = None) -> psycopg.Cursor[Any]:
        statement = dialect.statement(sql, shape, writing=self._writing)
        return self.link.execute(statement.text, statement.arguments(params))


class Postgres(Database):
    _in_this_process: ClassVar[set["Postgres"]] = set()

    def __init__(self, url: str, clock: Clock) -> None:
        super().__init__()
        self._server, self._clock = Server(url), clock
        self._loop = asyncio.get_running_loop()
        self._links: dict[int, Link] = {}
        self._writers = {priority: ThreadPoolExecutor(WRITERS, f"tidings-write-{priority}") for priority in PRIORITIES}
        self._readers = {priority: ThreadPoolExecutor(READERS, f"tidings-read-{priority}") for priority in PRIORITIES}
        self._refused_at, self._refusal = float("-inf"), ""
        self._tasks: list[asyncio.Task[None]] = []

    async def open(self) -> None:
        self._tasks.append(asyncio.create_task(self._watch()))
        try:
            await self.write(migrate)
        except (Unavailable, psycopg.Error) as error:
            await self.close()
            cause = self._refusal or self._server.explain(error)
            raise ConfigError(f"Cannot open the store at {self._server.name}: {cause}. Check `store.url`.") from None
        except ConfigError:
            await self.close()
            raise
        self._tasks.append(asyncio.create_task(topics.hear(self._server, super()._wake)))
        self._in_this_process.add(self)

    async def read(self, work: Callable[[Transaction], T], priority: Priority = "default") -> T:
        return await self._loop.run_in_executor(self._readers[priority], self._run, work, None, time.monotonic())

    async def write(self, work: Callable[[Transaction], T], priority: Priority = "default") -> T:
        wait = LOCK_WAIT[priority]
        return await self._loop.run_in_executor(self._writers[priority], self._run, work, wait, time.monotonic())

    async def close(self) -> None:
        self._in_this_process.discard(self)
        for pool in (*self._readers.values(), *self._writers.values()):
            await asyncio.to_thread(pool.shutdown)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        while self._links:
            self._links.popitem()[1].close()

    def listen(self, topic: str, event: asyncio.Event) -> None:
        super().listen(tag(topic), event)

    def stop_listening(self, topic: str, event: asyncio.Event) -> None:
        super().stop_listening(tag(topic), event)

    def _wake(self, topic: str) -> None:
        for peer in list(self._in_this_process):
            if peer._loop is self._loop and peer._server.name == self._server.name:
                Database._wake(peer, tag(topic))
            elif peer._server.name == self._server.name:
                with suppress(RuntimeError):  # Its loop has closed.
                    peer._loop.call_soon_threadsafe(Database._wake, peer, tag(topic))

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            for link in list(self._links.values()):
                link.cut_if_silent()

    def _run(self, work: Callable[[Transaction], T], lock_wait: int | None, asked_at: float) -> T:
        """Only a writer has a `lock_wait`."""
        try:
            for attempt in count(1):
                # The jitter keeps both sides of a deadlock from giving way together.
                wait = lock_wait and round(lock_wait * min(attempt, 3) * random.uniform(1, 1.3))
                with suppress(*_CONFLICTS):
                    return self._attempt(work, self._begin(wait, asked_at))
                if time.monotonic() > asked_at + CONFLICT_SECONDS:
                    break
                if attempt > 2:
                    self._links[threading.get_ident()].execute(_END_FROZEN)
            cause = "another transaction keeps holding what this one needs"
        except _AWAY as error:
            cause = self._server.explain(error)
        raise Unavailable(f"The store cannot be used just now ({cause}). Try again shortly.")

    def _attempt(self, work: Callable[[Transaction], T], tx: PostgresTransaction) -> T:
        try:
            result = work(tx)
            if tx.link.execute("COMMIT").statusmessage != "COMMIT":
                raise RuntimeError("A statement failed and its error was swallowed, so nothing was written.")
        except errors.ReadOnlySqlTransaction:
            tx.link.close()  # It has become a standby. A new connection may find the primary.
            raise
        except BaseException:
            tx.link.roll_back()
            raise
        if tx.topics or tx.followers:
            self._loop.call_soon_threadsafe(self._committed, tx)
            topics.tell(tx.link, tx.topics)
        return result

    def _begin(self, lock_wait: int | None, asked_at: float) -> PostgresTransaction:
        thread = threading.get_ident()
        if link := self._links.get(thread):
            with suppress(psycopg.Error):  # The server may have restarted since this one was last used.
                return self._begin_on(link, lock_wait)
            link.close()
        self._links[thread] = link = self._connect(asked_at)
        return self._begin_on(link, lock_wait)

    def _begin_on(self, link: Link, lock_wait: int | None) -> PostgresTransaction:
        link.patience, asked_at = SILENT_SECONDS / 2, time.monotonic()
        cursor = link.execute(_BEGIN_READ if lock_wait is None else _BEGIN_WRITE.format(wait=lock_wait))
        while cursor.nextset():
            pass
        [(now, shard)] = cursor.fetchall()
        link.patience = SILENT_SECONDS
        self._clock.follow(now, asked_at)
        return PostgresTransaction(link, self._clock.now(), shard, writing=lock_wait is not None)

    def _connect(self, asked_at: float) -> Link:
        # All who were waiting when an attempt failed share its answer, rather than each timing out in turn.
        if self._refused_at < asked_at:
            try:
                return Link(self._server)
            except psycopg.Error as error:
                self._refusal, self._refused_at = self._server.explain(error), time.monotonic()
        raise psycopg.OperationalError(self._refusal)


def migrate(tx: Transaction) -> None:
    assert isinstance(tx, PostgresTransaction)
    if (encoding := tx.value("SHOW server_encoding")) != "UTF8":
        raise ConfigError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")
    tx.take_over()
    schema.migrate(tx, tx.run_script, "postgres")
