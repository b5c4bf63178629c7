"""What every driver does alike."""

import asyncio
import subprocess
import sys
from contextlib import closing

import apsw
import pytest
from msgspec import Raw, Struct

from tidings.config import ConfigError
from tidings.model.ids import STEP
from tidings.store import schema
from tidings.store.queries import controls, counters, events
from tidings.store.queries.events import WebhookEvent
from tidings.store.sqlite import driver as sqlite

AWKWARD = [
    "",
    "NULL",
    'a"b',
    "back\\slash",
    "{a,b}",
    "line\nbreak",
    " space ",
    "é",
    "Z",
    "a",
    "😀",
    ":name",
    "$1",
    "%s",
]

# Opens the store as a release with one more migration would, once every process is ready to.
NEXT_RELEASE = """
import asyncio, pathlib, sys
from tidings.config import parse_settings
from tidings.model.time import Clock
from tidings.store import open_database, schema

released = schema.migrations
schema.migrations = lambda driver: [*released(driver), "CREATE TABLE added (n bigint); INSERT INTO added VALUES (1);"]

async def main():
    db = await open_database(parse_settings({"store": {"url": sys.argv[1]}}, pathlib.Path()), Clock())
    print(await db.read(lambda tx: (schema.version(tx), tx.value("SELECT count(*) FROM added"))))
    await db.close()

print("ready", flush=True)
input()
asyncio.run(main())
"""


class Row(Struct, array_like=True):
    name: str | None
    flag: bool | None


def start_together(url, count):
    command = [sys.executable, "-c", NEXT_RELEASE, url]
    processes = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(count)
    ]
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        print(file=process.stdin, flush=True)
    return [process.communicate()[0].strip() for process in processes]


async def test_a_batch_carries_any_text_and_nulls(db):
    rows = [Row(name, len(name) % 2 == 0) for name in AWKWARD] + [Row(None, None)]
    sql = "SELECT * FROM batch(:rows, name text, flag boolean) AS b"

    assert await db.read(lambda tx: tx.all(Row, sql, rows=rows)) == rows
    assert await db.read(lambda tx: tx.all(Row, sql, rows=[])) == []


async def test_text_sorts_by_code_point_and_only_ascii_has_a_lower_case(db):
    await db.write(lambda tx: [controls.set_paused(tx, name, True) for name in [*AWKWARD, "É"]])

    ordered = await db.read(lambda tx: tx.rows("SELECT name FROM pauses ORDER BY name"))
    found = await db.read(lambda tx: tx.rows("SELECT name FROM pauses WHERE lower(name) = lower(:name)", name="É"))

    assert [name for (name,) in ordered] == sorted([*AWKWARD, "É"])
    assert found == [("É",)]


async def test_json_keeps_its_key_order_and_its_numbers(db):
    body = rb'{"z":1.0,"a":12345678901234567890123,"m":1e100,"nul":"\u0000","quote":"\"\\"}'
    await db.write(lambda tx: events.add(tx, [WebhookEvent(1, "backend", None, Raw(body), 0, 0)]))

    [event] = await db.read(lambda tx: events.due(tx, "backend", 1))

    assert bytes(event.body) == body


async def test_work_that_raises_writes_and_announces_nothing(db):
    db.listen("topic", heard := asyncio.Event())

    def work(tx):
        counters.add(tx, {"total": 1})
        tx.announce("topic")
        raise ValueError("changed my mind")

    with pytest.raises(ValueError, match="changed my mind"):
        await db.write(work)

    assert await db.read(lambda tx: counters.get(tx, "total")) == 0
    assert not heard.is_set()


async def test_ids_never_overlap_and_grow_from_one_process_to_the_next(connect):
    dbs = [await connect(), await connect()]

    at_once = await asyncio.gather(*(dbs[n % 2].write(lambda tx: tx.reserve_ids(3)) for n in range(200)))
    in_turn = [(await dbs[n % 2].write(lambda tx: tx.reserve_ids(1)))[0] for n in range(10)]

    ids = [id for span in at_once for id in span]
    assert len(set(ids)) == 600
    assert all(id % STEP == 0 for id in ids)
    assert [max(ids), *in_turn] == sorted({max(ids), *in_turn})


@pytest.mark.parametrize("age", ["old", "empty"])
async def test_of_processes_that_start_at_once_only_one_migrates(connect, store, age):
    if age == "old":
        await (await connect()).close()

    seen = await asyncio.to_thread(start_together, store["store"]["url"], 2)

    assert seen == [f"({len(schema.migrations()) + 1}, 1)"] * 2


def test_a_new_sqlite_store_waits_for_another_process_that_is_making_it(tmp_path, monkeypatch):
    path = tmp_path / "new.db"
    with closing(apsw.Connection(str(path))) as other:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(sqlite, "_wait_for_other_process", lambda _: bool(other.execute("COMMIT")))

        with closing(sqlite.connect(path)) as connection:
            assert connection.pragma("journal_mode") == "wal"


async def test_a_store_from_a_newer_release_is_refused(connect, db):
    await db.write(lambda tx: tx.run("INSERT INTO migrations VALUES (999, 0)"))

    with pytest.raises(ConfigError, match=r"at version 999.*Upgrade Tidings"):
        await connect()
