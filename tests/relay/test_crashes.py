"""Real programs on PostgreSQL, with Tidings and two relays killed along the way.

TIDINGS_TEST_TRANSACTIONS=10000 runs it at length, and with -s it prints what it counted.
"""

import asyncio
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest

from tests.cli.support import TIDINGS, environment, line_with, started
from tests.relay.shop import USERS
from tests.relay.support import MANAGE, django_project
from tests.support.clock import until
from tests.support.harness import ok
from tests.support.process import process

TRANSACTIONS = int(os.environ.get("TIDINGS_TEST_TRANSACTIONS", "300"))
ROUNDS = max(1, TRANSACTIONS // 2500)

pytestmark = [pytest.mark.store("sqlite"), pytest.mark.timeout(900)]


@pytest.mark.parametrize("framework", ["django", "sqlalchemy"])
async def test_each_committed_send_arrives_once_and_in_order(framework, world, gateway, postgres_server, postgres_url):
    def sql(statement):
        return postgres_server.sql(statement, postgres_url)

    sql("CREATE TABLE orders (number integer); GRANT ALL ON orders TO tidings")
    home = django_project(world.directory / "shop", postgres_url) if framework == "django" else world.directory
    command = (*MANAGE, "tidings_relay") if framework == "django" else (TIDINGS, "relay")
    parts = iter(range(3 * ROUNDS))

    # A short timeout makes a short lease, so that what a kill leaves unsure is soon sent again.
    async with process(world, providers={"main": {"timeout": "2s"}}) as tidings, AsyncExitStack() as stack:
        env = {"TIDINGS_URL": tidings.node.url, "TIDINGS_API_KEY": tidings.site.key, "DATABASE_URL": postgres_url}
        program = (sys.executable, Path(__file__).with_name("shop.py"), framework)
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": STDOUT}
        shop = await asyncio.create_subprocess_exec(*program, cwd=home, env=environment(env), **pipes)
        stack.push_async_callback(shop.wait)
        stack.callback(shop.stdin.close)

        async def start_relay():
            relay = await stack.enter_async_context(started(*command, cwd=home, env=env))
            await line_with(relay, "Relaying")
            return relay

        async def kill(relay):
            assert relay.returncode is None
            relay.kill()
            await relay.wait()

        def begin_part():
            part = next(parts)
            shop.stdin.write(b"%d %d\n" % tuple(TRANSACTIONS * each // (3 * ROUNDS) for each in (part, part + 1)))

        async def more_arrives():
            calls = len(gateway.calls)
            await until(lambda: len(gateway.calls) > calls)

        await line_with(shop, "ready")
        relays = [await start_relay()]
        for _ in range(ROUNDS):
            relays.append(await start_relay())
            begin_part()
            await more_arrives()
            await tidings.node.kill()
            await line_with(shop, "done")
            begin_part()
            await line_with(shop, "done")
            assert sql("SELECT count(*) FROM tidings_outbox") > [(0,)]
            await tidings.node.start()
            begin_part()
            await more_arrives()
            await kill(relays.pop(0))
            await line_with(shop, "done")
        # The relay that is left must outlive its connection, too.
        ours = "usename = 'tidings' AND datname = current_database()"
        sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}")
        sql("INSERT INTO tidings_outbox (recipient, size, body, created_at) VALUES ('', 1, 'damaged', now())")

        async def all_has_left():
            await asyncio.sleep(0.2)  # Each look opens a connection.
            if sql("SELECT count(*) FROM tidings_outbox WHERE problem IS NULL") != [(0,)]:
                return False
            return not any(lane["depth"] for lane in ok(await tidings.api.get("/v1/lanes"))["items"])

        await until(all_has_left, 600)

    committed = [number for (number,) in sql("SELECT number FROM orders ORDER BY number")]
    # A call that a kill of Tidings left unanswered is made again, under the id by which a gateway drops it.
    deliveries = {each["id"]: each for each in gateway.taken}
    arrived = [int(each["content"]["text"]) for each in deliveries.values()]
    print(f"{len(committed)} committed, {len(arrived)} arrived, {len(gateway.calls) - len(arrived)} calls repeated")

    assert committed == [number for number in range(TRANSACTIONS) if number % 3 != 2]
    assert sorted(arrived, key=lambda number: number % USERS) == sorted(committed, key=lambda number: number % USERS)
    assert sql("SELECT body FROM tidings_outbox") == [("damaged",)]
