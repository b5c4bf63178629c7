"""Requests that are large, or slow to check, hold up no login code and cannot fill the memory."""

import asyncio
import base64
import threading
from contextlib import asynccontextmanager

import pytest

from tests.sending.test_protocol import chunked
from tests.sending.test_shortcut import ask, connection, reply, request
from tests.support.clock import until
from tests.support.harness import ok, problem
from tidings import AsyncClient
from tidings.model import sizes
from tidings.model.notifications import Notification
from tidings.pipeline.accept import bodies, drafts
from tidings.pipeline.route import router
from tidings.service import Duties
from tidings.store.postgres.driver import PostgresTransaction
from tidings.store.sqlite.transaction import SqliteTransaction

KB, MB = 2**10, 2**20
LOOP = "{% for _ in range(2) %}{{ a }}{% endfor %}"


def padded(size, text="large", **fields):
    return {"user": "ada", "content": {"sms": {"text": text}}, "data": {"notes": "x" * size}, **fields}


def receipt(size):
    file = {
        "filename": "a.pdf",
        "content_type": "application/pdf",
        "content_base64": base64.b64encode(bytes(size)).decode(),
    }
    content = {"email": {"subject": "s", "text": "receipt"}}
    return {"to": {"email": "a@example.com"}, "kind": "login", "content": content, "attachments": [file]}


@pytest.fixture
def budget(tidings, monkeypatch):
    """Room for 1 MB of large bodies, which do not wait for more."""
    monkeypatch.setattr(bodies, "CEILINGS", (3 * MB, 2 * MB, MB))
    monkeypatch.setattr(bodies, "WAIT_SECONDS", 0)
    monkeypatch.setattr(bodies, "RESERVED_SECONDS", 60)
    return tidings.service.intake.bodies


@asynccontextmanager
async def unfinished(node, data, *, sent=-1):
    """A request of which only a part has been sent. The rest follows the block, and must be accepted."""
    async with connection(node) as (reader, writer):
        writer.write(data[:sent])
        yield
        writer.write(data[sent:])
        assert (await reply(reader))[0] in (201, 202)


@asynccontextmanager
async def full(node, budget):
    async with unfinished(node, request(node.key, **receipt(760 * KB))):
        await until(lambda: budget.used > 1000 * KB)
        yield
    await until(lambda: budget.used == 0)


async def test_a_full_budget_refuses_large_bodies_on_every_route_and_takes_small_ones(world, tidings, budget):
    body, anyone = b" " * 500 * KB + b"{}", await tidings.client()
    async with full(tidings, budget):
        for path in ("notifications", "notifications/batch", "notifications/explain", "users/batch", "receipts/main"):
            refusal = await tidings.api.post(f"/v1/{path}", content=body)
            assert "large requests" in problem(refusal, 429)
            assert refusal.headers["retry-after"] == "2"
        assert (await anyone.post("/console/sign-in", content=body)).status_code == 429
        assert (await ask(tidings, chunked(request(tidings.key, **receipt(400 * KB)))))[0] == 429

        assert (await ask(tidings, request(tidings.key, "code", kind="login")))[0] == 202
        assert (await ask(tidings, chunked(request(tidings.key, "code", kind="login"))))[0] == 202
        await tidings.send(**padded(100 * KB))
    assert (await ask(tidings, chunked(request(tidings.key, **receipt(400 * KB)))))[0] == 202


async def test_bodies_of_a_middling_size_leave_a_reserve_for_the_smallest(tidings, budget, monkeypatch):
    monkeypatch.setattr(bodies, "CEILINGS", (2 * MB, MB, MB))
    async with full(tidings, budget):
        assert (await ask(tidings, request(tidings.key, **padded(40 * KB))))[0] == 429
        await tidings.text("code", kind="login")


async def test_a_client_that_sends_its_whole_body_before_it_listens_hears_the_refusal(tidings, budget):
    async with full(tidings, budget), connection(tidings) as (reader, writer):
        writer.write(request(tidings.key, "hi", "connection: close", **receipt(9 * MB)))
        await writer.drain()
        assert (await reply(reader))[0] == 429


async def test_a_large_body_waits_a_little_for_room(tidings, budget, monkeypatch):
    monkeypatch.setattr(bodies, "WAIT_SECONDS", 60)
    async with unfinished(tidings, request(tidings.key, **receipt(760 * KB))):
        await until(lambda: budget.used)
        waiting = [asyncio.create_task(tidings.send(**receipt(400 * KB))) for _ in range(3)]
        await until(lambda: len(budget.waiting) == 3)
        await tidings.text("code", kind="login")
    await asyncio.gather(*waiting)


async def test_the_client_tries_again_even_what_is_not_safe_to_repeat(tidings, budget, monkeypatch):
    monkeypatch.setattr(bodies.Busy, "retry_after", None)
    refusals, make = [], bodies.Busy.__init__
    monkeypatch.setattr(bodies.Busy, "__init__", lambda self: refusals.append(make(self)))
    async with AsyncClient(tidings.url, tidings.key, retries=100, max_wait=0.01) as client:
        async with unfinished(tidings, request(tidings.key, **receipt(760 * KB))):
            await until(lambda: budget.used)
            asked = asyncio.create_task(client.request("POST", "/v1/notifications", receipt(400 * KB)))
            await until(lambda: refusals)
        assert (await asked)["status"] == "queued"


async def test_a_slow_client_keeps_room_only_for_what_it_has_sent(tidings, budget, monkeypatch):
    monkeypatch.setattr(bodies, "RESERVED_SECONDS", 0)
    async with unfinished(tidings, request(tidings.key, **receipt(760 * KB)), sent=10 * KB):
        await until(lambda: 0 < budget.used < 10 * KB)
        await tidings.send(**receipt(400 * KB))


async def test_an_upload_counts_only_the_piece_in_hand_and_is_never_refused(tidings, budget):
    rows = b"email,notes\n" + b"".join(b"u%d@example.com,%s\n" % (n, b"x" * 20 * KB) for n in range(200))
    async with full(tidings, budget):
        assert ok(await tidings.api.post("/v1/audiences", content=rows))["size"] == 200


async def test_a_request_that_fails_or_is_abandoned_gives_its_room_back(tidings, budget):
    problem(await tidings.api.post("/v1/notifications", content=b"x" * 500 * KB), 400)
    assert (await ask(tidings, request(tidings.key, user="nobody")))[0] == 422
    async with connection(tidings) as (_, writer):
        writer.write(request(tidings.key, **receipt(400 * KB))[:-1])
        await until(lambda: budget.used > 400 * KB)
    await until(lambda: budget.used == 0)


async def test_large_sends_are_stored_a_megabyte_or_so_at_a_time_and_in_order(world, tidings, gateway, monkeypatch):
    stored, route = [], router.route
    monkeypatch.setattr(router, "route", lambda *given: stored.append(len(given[2])) or route(*given))
    words = [str(n) for n in range(30)]

    await tidings.send_batch(padded(200 * KB, each) for each in words)
    await asyncio.gather(*(tidings.send(**padded(200 * KB)) for _ in range(20)))

    assert max(stored) * 200 * KB <= sizes.PART
    await world.settle()
    assert gateway.texts == words + ["large"] * 20


async def test_a_batch_in_several_parts_answers_and_keys_each_item_by_its_place(tidings):
    items = [padded(200 * KB) for _ in range(12)]
    items[7] = {"unknown": 1}
    sent = {"json": {"notifications": items}, "headers": {"idempotency-key": "k"}}

    results = ok(await tidings.api.post("/v1/notifications/batch", **sent))["results"]

    assert ["id" in each for each in results] == [index != 7 for index in range(12)]
    [last] = (await tidings.get("/v1/notifications", idempotency_key="k/11"))["items"]
    assert last["id"] == results[11]["id"]


@pytest.fixture
def slow(monkeypatch):
    """Checking stops at any request that mentions `slow` or a receipt, until the test ends it."""
    stopped, go_on, draft = [], threading.Event(), drafts.Drafter.draft

    def held(self, send):
        drafted = draft(self, send)
        if "slow" in (send.template or "") or send.attachments:
            stopped.append(send)
            go_on.wait(60)
        return drafted

    monkeypatch.setattr(drafts.Drafter, "draft", held)
    yield stopped, go_on
    go_on.set()


@pytest.mark.parametrize("is_first", [True, False], ids=["first use", "used before"])
@pytest.mark.parametrize("field", ["text", "html"])
async def test_a_login_code_waits_for_no_other_transactional_request(tidings, gateway, slow, field, is_first):
    stopped, go_on = slow
    code = {"to": {"email": "code@example.com"}, "template": "code", "data": {"a": "492817"}}
    await tidings.add_template("code", "login", email={"subject": "s", field: "{{ a }}"})
    heavy = [receipt(MB) | {"content": {"email": {"subject": "s", "html": "receipt"}}}]
    for name, kind in (("slow-a", "login"), ("slow-b", "login"), ("slow-c", "orders")):
        await tidings.add_template(name, kind, sms={"text": LOOP})
        heavy.append({"user": "ada", "template": name, "data": {"a": 1}})
    if not is_first:
        go_on.set()
        await tidings.send_batch([code, *heavy])
        await tidings.world.settle()
        for each in (go_on, stopped, gateway.calls):
            each.clear()

    others = asyncio.gather(*(tidings.send(**each) for each in heavy))
    await until(lambda: len(stopped) == len(heavy))
    await tidings.send(**code)
    await until(lambda: gateway.texts == ["492817"])

    go_on.set()
    await others


@pytest.fixture
def read_at_once(monkeypatch):
    """How many notifications each statement has read from the store."""
    counts = []
    for driver in (SqliteTransaction, PostgresTransaction):

        def counted(tx, shape, sql, real=driver.all, **params):
            found = real(tx, shape, sql, **params)
            counts.extend([len(found)] if shape is Notification else [])
            return found

        monkeypatch.setattr(driver, "all", counted)
    return counts


@pytest.mark.parametrize("field", ["data", "content"])
async def test_a_backlog_of_large_sends_is_routed_released_and_claimed_in_parts(world, read_at_once, field):
    api = await world.start(Duties(roles=["api"]))
    large = padded(200 * KB) if field == "data" else {"content": {"sms": {"text": "x" * 200 * KB}}}
    send = large | {"user": None, "send_at": "2027-01-13T13:00:00Z"}
    await api.send_batch(send | {"to": {"sms": f"+120255501{number:02}"}} for number in range(20))

    await world.start(Duties(roles=["router", "scheduler"]))
    await world.advance("1h")
    assert sum(lane["depth"] for lane in (await api.get("/v1/lanes"))["items"]) == 20
    await world.start(Duties(roles=["worker"]))
    await world.settle()

    assert 0 < max(read_at_once) * 200 * KB < 2 * sizes.PART
    assert (await api.get("/v1/notifications", status="queued"))["items"] == []
