"""The relay's rules, with SQLAlchemy on SQLite."""

import asyncio
import json
from datetime import timedelta
from decimal import Decimal
from threading import Event

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import RawTestServer
from sqlalchemy import MetaData, create_engine, text
from sqlalchemy.orm import Session

from tests.cli.support import TIDINGS, run
from tests.relay.support import access_to
from tests.support.programs import free_port
from tidings.client import Client, Invalid, Unreachable
from tidings.relay.outbox import DatabaseFailed
from tidings.relay.passing import Relay
from tidings.sqlalchemy import outbox_table, send
from tidings.sqlalchemy.database import open_outbox

pytestmark = pytest.mark.store("sqlite")


def sms(words, user="ada", **fields):
    return {"user": user, "content": {"sms": {"text": words}}, **fields}


class Shop:
    def __init__(self, directory):
        self.url = f"sqlite:///{directory}/shop.db"
        self.engine = create_engine(self.url)
        outbox_table(MetaData()).create(self.engine)
        self.now = 0

    def commit(self, *sends):
        with Session(self.engine) as session, session.begin():
            return [send(session, **each) for each in sends]

    def sql(self, statement):
        with self.engine.begin() as connection:
            result = connection.execute(text(statement))
            return result.all() if result.returns_rows else None

    async def relay(self, node, url=None):
        with Client(url or node.url, node.key, retries=0, verify=False) as client:
            await asyncio.to_thread(Relay(open_outbox(self.url), client, lambda: self.now).drain, Event())
        await node.world.settle()


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    yield shop
    shop.engine.dispose()


async def test_only_what_is_committed_is_sent_and_its_row_then_goes(shop, tidings, gateway):
    with Session(shop.engine) as session:
        send(session, **sms("Rolled back"))
        session.rollback()
        key = send(session, **sms("Kept", data={"total": Decimal("9.90")}, expires_in=timedelta(hours=1)))
        savepoint = session.begin_nested()
        send(session, **sms("Rolled back to a savepoint"))
        savepoint.rollback()
        session.commit()
    with shop.engine.connect() as connection:
        send(connection, **sms("Never committed"))

    await shop.relay(tidings)

    assert gateway.texts == ["Kept"]
    assert len((await tidings.get("/v1/notifications", idempotency_key=key))["items"]) == 1
    assert shop.sql("SELECT * FROM tidings_outbox") == []


def test_a_send_that_is_wrong_on_its_face_raises_in_the_transaction(shop):
    with pytest.raises(Invalid, match="Did you mean `template`"):
        shop.commit(sms("First"), {"user": "ada", "templat": "welcome"})
    with pytest.raises(TypeError, match="holds your transaction"):
        send(shop.engine, **sms("An engine has no transaction"))

    assert shop.sql("SELECT * FROM tidings_outbox") == []


async def test_rows_outlast_an_outage_and_a_failure_between_acceptance_and_deletion(shop, tidings, gateway):
    shop.commit(sms("One"), sms("Two"))
    with pytest.raises(Unreachable):
        await shop.relay(tidings, f"http://127.0.0.1:{free_port()}")
    shop.sql("CREATE TRIGGER stuck BEFORE DELETE ON tidings_outbox BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    with pytest.raises(DatabaseFailed, match="disk full"):
        await shop.relay(tidings)
    await tidings.world.settle()
    assert gateway.texts == ["One"]

    shop.sql("DROP TRIGGER stuck")
    await asyncio.gather(shop.relay(tidings), shop.relay(tidings))

    assert gateway.texts == ["One", "Two"]


async def test_a_full_lane_holds_up_only_the_rows_behind_it_of_the_same_user(shop, world, gateway):
    tidings = await world.start(queue={"refuse_bulk_at": 1})
    await tidings.add_user()
    await tidings.add_user("bo", phone="+12025550143")
    async with gateway.down():
        await tidings.text("Fills the lane", kind="marketing")
        shop.commit(sms("Offer", kind="marketing"), sms("After the offer"), sms("For Bo", user="bo"))
        await shop.relay(tidings)
        waiting = [json.loads(body) for (body,) in shop.sql("SELECT body FROM tidings_outbox ORDER BY id")]
    assert [each["content"]["sms"]["text"] for each in waiting] == ["Offer", "After the offer"]

    await world.advance("1m", step="5s")
    shop.now += 5
    await shop.relay(tidings)

    assert sorted(gateway.texts) == ["After the offer", "Fills the lane", "For Bo", "Offer"]


async def test_a_backlog_larger_than_one_reading_all_goes_in_order(shop, tidings, gateway, monkeypatch):
    monkeypatch.setattr("tidings.relay.passing.MAX_BATCH", 3)
    shop.commit(*(sms(str(number)) for number in range(7)))

    await shop.relay(tidings)

    assert gateway.texts == list("0123456")


async def test_behind_a_proxy_with_a_small_limit_only_the_row_that_is_too_large_is_refused(shop, tidings, gateway):
    async def proxy(request):
        if len(body := await request.read()) > 1000:
            return web.Response(status=413, text="<h1>Too large</h1>")
        headers = {"authorization": request.headers["authorization"]}
        async with ClientSession() as http, http.post(tidings.url + request.path, data=body, headers=headers) as reply:
            return web.Response(status=reply.status, body=await reply.read())

    texts = ["a" * 400, "b" * 1000, "c" * 400]
    shop.commit(*(sms(each, user=None, to={"sms": f"+1202555014{n}"}) for n, each in enumerate(texts)))
    async with RawTestServer(proxy) as server:
        await shop.relay(tidings, str(server.make_url("")))

    assert sorted(gateway.texts) == [texts[0], texts[2]]
    assert [problem[:9] for (problem,) in shop.sql("SELECT problem FROM tidings_outbox")] == ["too_large"]


async def test_a_refused_row_is_kept_and_reported_and_blocks_nobody(shop, tidings, gateway, tmp_path):
    env = await access_to(tidings)

    def relay(*options, url=shop.url):
        return run(TIDINGS, "relay", url, *options, cwd=tmp_path, env=env)

    shop.commit({"user": "ada", "template": "welcome"}, sms("Behind it"), sms("For nobody", user="nobody"))
    error = (await relay("--once")).error
    assert "Row 1 was refused (unknown_template)" in error
    assert "Refused: 2" in error
    assert "3  unknown_user: " in (await relay("--refused")).ok

    await tidings.add_template("welcome", sms={"text": "Welcome"})
    assert "Rows waiting: 1. Refused: 1." in (await relay("--retry", "1")).ok
    assert "Rows waiting: 1. Refused: 0." in (await relay("--discard", "all")).ok
    await shop.relay(tidings)

    assert gateway.texts == ["Behind it", "Welcome"]
    assert "that it has been migrated" in (await relay(url="sqlite+aiosqlite:///empty.db")).error
