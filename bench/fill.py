"""Fill the SQLite store in --keep DIR with ten million sent notifications, for other scenarios to use."""

import time
from contextlib import closing
from math import ceil
from pathlib import Path

import apsw

from bench.harness import Bench, Failure, measure_batches
from tidings.model.ids import first_id_at
from tidings.store.sqlite import staged_keys
from tidings.store.sqlite.transaction import SEGMENT_SIZE, SqliteTransaction

SEED = 100_000

# What a sent notification leaves behind, and what must differ in each copy of it.
_TABLES = ("notifications", "history", "idempotency_keys")
_IN_A_COPY = {
    "id": "id - :ids",
    "notification_id": "notification_id - :ids",
    "created_at": "created_at - :ms",
    "due_at": "due_at - :ms",
    "timeline": "json_replace(timeline, {})".format(
        ", ".join(f"'$[{event}][0]', (timeline ->> '$[{event}][0]') - :ms" for event in range(3))
    ),
    "shelf": "shelf + :segments",
    "key": "random() & 0x7fffffffffffffff",
}


async def run(bench: Bench) -> None:
    if bench.keep is None:
        raise Failure("Say where the store goes, with --keep DIR.")
    await fill(bench, bench.keep, bench.size(10_000_000))


async def fill(bench: Bench, directory: Path, count: int) -> Path:
    """Send a seed for real, then copy its rows back through time, as if the service had been running flat out."""
    file = directory / "tidings.db"
    if file.exists():
        if (held := stored(file)) < count:
            raise Failure(f"{file} holds only {held:,} notifications. Delete it, or choose another directory.")
        return file
    seed, began = min(SEED, max(1, count // 10)), time.monotonic()
    async with bench.service(store="sqlite", directory=directory) as tidings:
        empty = tidings.stored_bytes()
        rate = (await measure_batches(tidings, seed)).rate
        each = (tidings.stored_bytes() - empty) / seed
    _multiply(file, copies=ceil(count / seed), apart=ceil(seed / rate * 1000))
    if tidings.stored_bytes() - empty < 0.8 * each * count:
        raise Failure("The copies are much smaller than real rows, so a table is missing from bench/fill.py.")
    bench.report(f"filling a store with {stored(file):,}", time.monotonic() - began, "s")
    bench.report("its size", file.stat().st_size / 10**6, "MB")
    return file


def stored(file: Path, before: int | None = None) -> int:
    """How many notifications it holds, or how many from before an instant."""
    return ask(file, f"SELECT count(*) FROM notifications{f' WHERE id < {first_id_at(before)}' if before else ''}")


def ask(file: Path, sql: str) -> int:
    with closing(apsw.Connection(str(file), flags=apsw.SQLITE_OPEN_READWRITE)) as store:
        store.set_busy_timeout(10_000)
        return int(store.execute(sql).get)


def _multiply(file: Path, copies: int, apart: int) -> None:
    # The indexes stay in place, so that their pages end up as full, and as scattered, as real use leaves them.
    with closing(apsw.Connection(str(file))) as store:
        store.execute("PRAGMA journal_mode = off; PRAGMA synchronous = off; PRAGMA cache_size = -1500000").fetchall()
        staged_keys.file_all(SqliteTransaction(store, 0))
        segments = store.execute("SELECT flooded FROM sequence").get // SEGMENT_SIZE + 1
        store.execute("UPDATE sequence SET flooded = ?", (copies * segments * SEGMENT_SIZE,))
        for table in _TABLES:
            columns = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(_IN_A_COPY.get(column, column) for column in columns)
            with store:
                store.execute(f"CREATE TEMP TABLE seed AS SELECT * FROM {table}; DELETE FROM {table}")
                for copy, age in enumerate(reversed(range(copies))):
                    shift = {"ms": age * apart, "ids": first_id_at(age * apart), "segments": copy * segments}
                    store.execute(f"INSERT INTO {table} SELECT {values} FROM seed", shift)
                store.execute("DROP TABLE seed")
        store.pragma("journal_mode", "wal")
