"""What only a store with several writers and a network in between must get right."""

import asyncio
import random
import sys
import threading
import time
from contextlib import asynccontextmanager

import pytest

from tests.support.clock import until
from tests.support.postgres import PASSWORD
from tests.support.programs import free_port
from tidings.config import ConfigError
from tidings.model.deliveries import Delivery, Lane
from tidings.model.problems import Unavailable
from tidings.model.time import HOUR, Clock
from tidings.model.transitions import Transition
from tidings.store.postgres import driver as postgres
from tidings.store.postgres import locks as row_locks
from tidings.store.queries import counters, deliveries, queue

pytestmark = pytest.mark.store("postgres")

LANE = Lane("sms", "", "default")


@asynccontextmanager
async def held_open(db, work, priority="default"):
    """Runs `work`, and commits only when the block ends."""
    begun, released = threading.Event(), threading.Event()

    def hold(tx):
        work(tx)
        begun.set()
        while not released.wait(0.05):
            tx.value("SELECT 1")

    task = asyncio.create_task(db.write(hold, priority))
    await until(lambda: begun.is_set() or task.done())
    try:
        yield
    finally:
        released.set()
        await task


async def someone_waits(db):
    await until(lambda: db.read(lambda tx: tx.value("SELECT count(*) FROM pg_locks WHERE NOT granted")))


def append(tx, lines):
    pairs = zip(tx.reserve_ids(len(lines)), lines, strict=True)
    added = [Delivery(id + 1, "u", *LANE, "+1", 0, line=line, position=id) for id, line in pairs]
    deliveries.save(tx, added)
    return [(each.line, each.id) for each in added]


def settle(tx):
    heads = tx.verbs.ready(LANE, 5)
    for head in heads:
        head.move(Transition("sent"), tx.now)
    deliveries.save(tx, heads)
    turn = tx.reserve_ids(1)[0]
    return [(turn, head.line, head.id) for head in heads]


async def test_lines_keep_their_order_and_strand_nothing_while_many_append_and_settle(connect):
    dbs, chance = [await connect(), await connect()], random.Random(7)
    appended, settled = [], []

    async def keep_appending(db, own):
        for _ in range(60):
            lines = chance.sample(own, 3)
            appended.extend(await db.write(lambda tx, lines=lines: append(tx, lines), "bulk"))

    async def keep_settling(db):
        while True:
            last_look = appenders.done()
            settled.extend(found := await db.write(settle))
            if last_look and not found:
                return

    appenders = asyncio.gather(*(keep_appending(dbs[n % 2], range(n * 4, n * 4 + 4)) for n in range(3)))
    await asyncio.gather(appenders, *(keep_settling(dbs[n % 2]) for n in range(4)))

    by_line = [(line, id) for _, line, id in sorted(settled, key=lambda each: (each[1], each[0]))]
    assert by_line == sorted(appended)
    assert await dbs[0].read(queue.depths) == {("sms", "default"): 0}


@pytest.mark.parametrize(("locks", "claimable"), [(True, 1), (False, 0)])
async def test_one_appended_as_its_head_settles_is_stranded_only_without_the_lock(db, monkeypatch, locks, claimable):
    if not locks:
        monkeypatch.setattr(row_locks, "taking", lambda *_: [])
    await db.write(lambda tx: append(tx, [1]))

    async with held_open(db, settle):
        appending = asyncio.create_task(db.write(lambda tx: append(tx, [1])))
        await (someone_waits(db) if locks else appending)
    await appending

    assert len(await db.write(lambda tx: tx.verbs.ready(LANE, 5))) == claimable


async def test_a_delivery_is_found_even_if_it_is_rewritten_during_the_wait_for_it(db):
    [(_, id)] = await db.write(lambda tx: append(tx, [1]))
    await db.write(settle)

    def deliver(tx):
        delivery = deliveries.to_change(tx, [id])[id]
        delivery.move(Transition("delivered"), tx.now)
        deliveries.save(tx, [delivery])

    async with held_open(db, deliver):
        looking = asyncio.create_task(db.write(lambda tx: deliveries.to_change(tx, [id]), "transactional"))
        await someone_waits(db)

    assert (await looking)[id].status == "delivered"


async def test_both_sides_of_a_deadlock_finish_and_each_counts_once(db):
    holding = {"a": threading.Event(), "b": threading.Event()}

    def cross(tx, first, second):
        counters.add(tx, {"done": 1})
        tx.lock("test", [first])
        holding[first].set()
        holding[second].wait()
        tx.lock("test", [second])

    await asyncio.gather(db.write(lambda tx: cross(tx, "a", "b")), db.write(lambda tx: cross(tx, "b", "a"), "bulk"))

    assert await db.read(lambda tx: counters.get(tx, "done")) == 2


async def test_urgent_work_waits_for_no_connection_id_or_counter_that_bulk_holds(db):
    def work(tx):
        tx.reserve_ids(1)
        counters.add(tx, {"total": 1})

    async with held_open(db, work, "bulk"), held_open(db, work, "bulk"), held_open(db, work, "bulk"):
        await db.write(work, "transactional")
        assert await db.read(lambda tx: counters.get(tx, "total"), "transactional") == 1


async def test_one_transaction_can_lock_more_keys_than_the_servers_lock_table_holds(db):
    def lock_many(tx):
        tx.lock("users", range(30_000))
        return tx.value("SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()")

    assert await db.write(lock_many) < 20


async def test_a_writer_that_freezes_loses_its_locks_and_its_work(connect):
    frozen, other = await connect(), await connect()
    holding, thawed = threading.Event(), threading.Event()

    def freeze(tx):
        tx.lock("caps", ["bulk"])
        counters.add(tx, {"total": 1})
        holding.set()
        thawed.wait(30)

    writing = asyncio.create_task(frozen.write(freeze))
    await until(holding.is_set)
    await other.write(lambda tx: tx.lock("caps", ["bulk"]))
    thawed.set()

    with pytest.raises(Unavailable):
        await writing
    assert await frozen.write(lambda tx: counters.get(tx, "total")) == 0


async def test_a_writer_that_freezes_halfway_through_a_result_loses_its_locks_too(connect):
    frozen, other = await connect(), await connect()
    holding, thawed = threading.Event(), threading.Event()

    def freeze(tx):
        tx.lock("caps", ["bulk"])
        tx.link.connection.pgconn.send_query(b"SELECT repeat('x', 1000) FROM generate_series(1, 50000)")
        holding.set()
        thawed.wait(30)
        raise InterruptedError

    writing = asyncio.create_task(frozen.write(freeze))
    await until(holding.is_set)
    await other.write(lambda tx: tx.lock("caps", ["bulk"]))
    thawed.set()

    with pytest.raises(InterruptedError):
        await writing


async def test_a_server_that_hangs_is_unavailable_to_all_who_wait_and_then_recovers(db, postgres_server, monkeypatch):
    monkeypatch.setattr(postgres, "SILENT_SECONDS", 1)
    monkeypatch.setitem(db._server.options, "connect_timeout", 2)
    thaw = postgres_server.freeze()
    try:
        errors = await asyncio.gather(*(db.write(lambda tx: None) for _ in range(500)), return_exceptions=True)
    finally:
        thaw()
        monkeypatch.undo()

    assert {type(error) for error in errors} == {Unavailable}
    assert await db.write(lambda tx: tx.value("SELECT 1")) == 1


async def test_a_node_whose_clock_is_off_goes_by_the_databases(connect, monkeypatch):
    true_time = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: true_time() - HOUR * 1_000_000)
    db = await connect(clock := Clock())

    before = true_time() // 1_000_000
    readings = [await db.write(lambda tx: tx.now), clock.now()]

    assert all(abs(reading - before) < HOUR / 60 for reading in readings)


async def test_another_process_hears_announcements_and_the_server_sees_no_user_id(db, postgres_url, postgres_server):
    announcer = (
        "import sys, time; from tidings.store.postgres import link as links, topics\n"
        "link = links.Link(links.Server(sys.argv[1]))\n"
        "for _ in range(600): topics.tell(link, [f'inbox/user-{n}' for n in range(2000)]); time.sleep(0.05)"
    )
    db.listen("inbox/user-1999", heard := asyncio.Event())
    db.listen("inbox/someone-else", other := asyncio.Event())

    process = await asyncio.create_subprocess_exec(sys.executable, "-c", announcer, postgres_url)
    try:
        await until(heard.is_set)
        shown = postgres_server.sql("SELECT query FROM pg_stat_activity WHERE query LIKE 'NOTIFY%'")
    finally:
        process.kill()
        await process.wait()

    assert not other.is_set()
    assert shown
    assert "user-" not in str(shown)


@pytest.mark.parametrize("password", ["wrong-secret", "wrong@secret", "wrong/secret", "wrong%secret", "wrong?secret"])
async def test_a_wrong_or_badly_written_password_is_not_repeated(connect, postgres_url, password):
    with pytest.raises(ConfigError, match=r"authentication failed|Percent-encode") as refusal:
        await connect(url=postgres_url.replace(PASSWORD, password))

    assert "wrong" not in str(refusal.value)
    assert "secret" not in str(refusal.value)


async def test_a_server_that_is_not_there_is_named(connect):
    port = free_port()
    with pytest.raises(ConfigError, match=rf"127.0.0.1:{port}/tidings: .*refused"):
        await connect(url=f"postgresql://tidings:{PASSWORD}@127.0.0.1:{port}/tidings")


async def test_a_database_in_another_encoding_is_refused(connect, postgres_server):
    url = postgres_server.create_database("TEMPLATE template0 LOCALE_PROVIDER libc ENCODING 'LATIN1'")
    with pytest.raises(ConfigError, match=r"LATIN1.*UTF8"):
        await connect(url=url)


async def test_the_missing_extra_is_named(connect, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "psycopg", None)
        with pytest.raises(ConfigError, match=r"tidings\[postgres\]"):
            await connect()
