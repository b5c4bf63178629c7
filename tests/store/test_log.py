"""SQLite's write-ahead log stays short while a thread copies it."""

import errno
import os
import threading
from contextlib import closing, contextmanager, suppress
from itertools import pairwise

import apsw
import pytest
from structlog.testing import capture_logs

from tests.support.clock import until
from tests.support.harness import problem
from tidings.model.problems import Unavailable
from tidings.store.sqlite import log as sqlite_log

pytestmark = pytest.mark.store("sqlite")

FULL, PAGE, COMMITS = 40, 4096, 100


@pytest.fixture(autouse=True)
def short_log(monkeypatch):
    monkeypatch.setattr(sqlite_log, "FULL", FULL)


async def write_many_logs_full(db):
    """Returns the most pages that the log has held."""
    assert await db.empty_log()  # Of the migrations, which are one long commit.
    for n in range(COMMITS):
        await db.write(lambda tx, n=n: tx.run("INSERT INTO attachments VALUES (:n, :big)", n=n, big="x" * 5 * PAGE))
    assert await db.read(lambda tx: tx.value("SELECT sum(length(files)) FROM attachments")) == COMMITS * 5 * PAGE
    return db.path.with_name(f"{db.path.name}-wal").stat().st_size // PAGE


async def test_the_log_is_copied_beside_the_writer_and_starts_over(connect, monkeypatch):
    copy, threads = sqlite_log.Log._copy_the_bulk, set()

    def noted(log):
        threads.add(threading.current_thread().name)
        return copy(log)

    monkeypatch.setattr(sqlite_log.Log, "_copy_the_bulk", noted)

    assert await write_many_logs_full(await connect()) < 3 * FULL
    assert threads == {"tidings-log_0"}


async def test_the_writer_copies_the_log_itself_if_the_thread_cannot(connect, monkeypatch):
    def fail(log):
        raise OSError("Too many open files")

    monkeypatch.setattr(sqlite_log.Log, "_copy_the_bulk", fail)

    with capture_logs() as logs:
        assert await write_many_logs_full(await connect()) < 3 * FULL
    assert {line["event"] for line in logs} == {"store_log_not_copied"}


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


async def put(db, n):
    await db.write(lambda tx: tx.run("INSERT INTO attachments VALUES (:n, :big)", n=n, big="x" * 5 * PAGE))


@contextmanager
def long_reader(db):
    with closing(apsw.Connection(str(db.path))) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM attachments").fetchall()
        yield


def fail_to_sync(descriptor):
    raise OSError(errno.EIO, "Input/output error")


async def test_the_writer_neither_copies_nor_waits_for_what_a_long_reader_leaves(connect, monkeypatch):
    copy, gate = sqlite_log.Log._copy_the_bulk, threading.Event()
    monkeypatch.setattr(sqlite_log.Log, "_copy_the_bulk", lambda log: gate.wait(30) and copy(log))
    gate.set()
    db = await connect()
    with long_reader(db):
        for n in range(COMMITS):
            await put(db, n)
        gate.clear()
        size = db.path.stat().st_size
        for n in range(COMMITS, COMMITS + 3):  # A copy that had passed the gate ends while the reader is still there.
            await put(db, n)
        await until(lambda: db._log._copying.running())
    try:
        for n in range(COMMITS + 3, COMMITS + 20):
            await put(db, n)
        assert db.path.stat().st_size == size
    finally:
        gate.set()

    await until(lambda: db.path.stat().st_size > COMMITS * 5 * PAGE)


async def test_a_long_log_is_left_alone_under_its_reader_and_then_cut_a_little_at_a_time(connect, monkeypatch):
    cut, sizes = sqlite_log.Log._cut, []
    monkeypatch.setattr(sqlite_log, "CUT_BYTES", 100 * PAGE)
    monkeypatch.setattr(sqlite_log.Log, "_cut", lambda log, size: sizes.append(size) or cut(log, size))
    db = await connect()
    with long_reader(db):
        for n in range(COMMITS):
            await put(db, n)
        assert (await db.empty_log(), sizes) == (False, [])

    assert await db.empty_log()
    assert {before - after for before, after in pairwise(sizes)} == {100 * PAGE}
    assert db.path.with_name(f"{db.path.name}-wal").stat().st_size == 0
    assert await db.read(lambda tx: tx.value("SELECT count(*) FROM attachments")) == COMMITS


async def test_nothing_that_was_accepted_is_lost_with_the_pages_of_a_failed_sync(connect, monkeypatch):
    await (await connect()).close()
    db, accepted = await connect(), 0
    on_disk = db.path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail_to_sync)
    with capture_logs() as logs, suppress(Unavailable):
        while accepted < COMMITS:
            await put(db, accepted)
            accepted += 1
    monkeypatch.undo()
    await db.empty_log()
    await db.close()
    db.path.write_bytes(on_disk)  # As after a restart of a machine that had dropped those pages.

    db = await connect()
    assert await db.read(lambda tx: tx.value("SELECT sum(length(files)) FROM attachments")) == accepted * 5 * PAGE
    assert [line["event"] for line in logs] == ["store_sync_failed"]


async def test_a_failed_sync_refuses_requests_and_asks_for_a_restart(world, tidings, monkeypatch):
    monkeypatch.setattr(os, "fsync", fail_to_sync)
    with suppress(Unavailable):
        for n in range(COMMITS):
            await put(tidings.service.runtime.db, n)

    assert "Check the disk" in problem(await tidings.api.get("/healthz"), 503)
    problem(await tidings.api.put("/v1/users/bob", json={}), 503)
