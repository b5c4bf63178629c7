"""SQLite's write-ahead log stays short while a thread copies it."""

import os
import threading

import pytest

from tidings.store import sqlite_log

pytestmark = pytest.mark.store("sqlite")

FULL, PAGE, COMMITS = 40, 4096, 100


@pytest.fixture(autouse=True)
def short_log(monkeypatch):
    monkeypatch.setattr(sqlite_log, "FULL", FULL)


async def write_many_logs_full(db):
    """Returns the most pages that the log has held."""
    for n in range(COMMITS):
        await db.write(lambda tx, n=n: tx.run("INSERT INTO attachments VALUES (:n, :big)", n=n, big="x" * 5 * PAGE))
    assert await db.read(lambda tx: tx.value("SELECT sum(length(files)) FROM attachments")) == COMMITS * 5 * PAGE
    return db.path.with_name(f"{db.path.name}-wal").stat().st_size // PAGE


async def test_the_log_is_copied_beside_the_writer_and_starts_over(connect, monkeypatch):
    copy, threads = sqlite_log.Log._copy_the_bulk, set()

    def noted(log):
        threads.add(threading.current_thread().name)
        copy(log)

    monkeypatch.setattr(sqlite_log.Log, "_copy_the_bulk", noted)

    assert await write_many_logs_full(await connect()) < 3 * FULL
    assert threads == {"tidings-log_0"}


async def test_the_writer_copies_the_log_itself_if_the_thread_cannot(connect, monkeypatch):
    def fail(log):
        raise OSError("Too many open files")

    monkeypatch.setattr(sqlite_log.Log, "_copy_the_bulk", fail)

    assert await write_many_logs_full(await connect()) < 3 * FULL


async def test_the_thread_syncs_the_store_through_a_descriptor_that_is_never_closed(connect, monkeypatch):
    sync, synced = os.fsync, set()

    def noted(descriptor):
        synced.add((threading.current_thread().name, descriptor))
        sync(descriptor)

    db = await connect()
    monkeypatch.setattr(os, "fsync", noted)
    await write_many_logs_full(db)
    await db.close()

    [(thread, descriptor)] = synced
    assert thread == "tidings-log_0"
    assert os.path.samestat(os.fstat(descriptor), db.path.stat())
