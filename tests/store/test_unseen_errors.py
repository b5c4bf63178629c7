"""An error on one of a driver's threads or tasks reaches someone, and takes nothing else with it."""

import asyncio

import psycopg
import pytest
from structlog.testing import capture_logs

from tests.support.clock import until
from tidings.store.postgres import topics as postgres_topics


class Panic(BaseException):
    """Like the one that a library written in Rust raises."""


@pytest.mark.store("sqlite")
@pytest.mark.parametrize(("raised", "told"), [(Panic, Panic), (StopIteration, RuntimeError)])
async def test_any_error_in_a_transaction_reaches_its_caller_and_spares_its_neighbours(db, raised, told):
    def fail(tx):
        raise raised

    writes = asyncio.gather(db.write(lambda tx: 1), db.write(fail), db.write(lambda tx: 3), return_exceptions=True)
    before, error, after = await asyncio.wait_for(writes, 30)

    assert (before, type(error), after) == (1, told, 3)


async def test_a_follower_that_raises_is_logged_and_the_others_run(db):
    followed = asyncio.Event()

    def work(tx):
        tx.after_commit(lambda: 1 / 0)
        tx.after_commit(followed.set)

    with capture_logs() as logs:
        await db.write(work)
        await until(followed.is_set)

    assert [line["event"] for line in logs] == ["after_commit_failed"]


@pytest.mark.store("postgres")
@pytest.mark.parametrize("error", [OSError, psycopg.OperationalError])
async def test_a_listener_that_cannot_connect_says_so_once_and_keeps_trying(connect, monkeypatch, error):
    tries = []

    async def refuse(**_):
        tries.append(1)
        raise error

    monkeypatch.setattr(psycopg.AsyncConnection, "connect", refuse)
    monkeypatch.setattr(postgres_topics, "RETRY_SECONDS", 0.001)
    with capture_logs() as logs:
        await connect()
        await until(lambda: len(tries) >= 3)

    assert [line["event"] for line in logs] == ["store_not_listening"]
