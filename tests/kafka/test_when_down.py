"""`store.when_down = "send"`, with a real PostgreSQL that is stopped."""

import asyncio
import shutil
from contextlib import asynccontextmanager

import pytest

from tests.support.clock import until
from tests.support.gateway import HANG
from tests.support.harness import problem
from tidings.store.queries import spool

pytestmark = pytest.mark.store("postgres")

CODE = {"to": {"sms": "+12025550199"}, "template": "code", "data": {"code": "code-483920"}}
KINDS = {
    "login": {"sensitive": True, "expires_in": "5m"},
    "alerts": {"priority": "transactional", "consent": "opt_out"},
}


@pytest.fixture
def start(world):
    async def start(**store):
        node = await world.start(store={"when_down": "send", **store}, kinds=KINDS)
        await node.add_template("code", "login", sms={"text": "{{ code }}"})
        await world.advance("1s")
        return node

    return start


@pytest.fixture
def store_away(postgres_server):
    @asynccontextmanager
    async def store_away():
        await asyncio.to_thread(postgres_server.stop, "immediate")
        try:
            yield
        finally:
            await asyncio.to_thread(postgres_server.start)

    return store_away


async def handed_over(world, *nodes):
    async def is_done():
        await world.advance("1s")
        return not any([await node.service.runtime.spool.read(spool.has_work) for node in nodes])

    await until(is_done, 60)


def spooled_bytes(world):
    return b"".join(path.read_bytes() for path in world.directory.glob("tidings-spool.db*"))


async def test_a_login_code_arrives_and_is_in_the_history_afterwards(start, store_away, world, gateway):
    node = await start()
    await node.add_user()
    async with store_away():
        await world.advance("1m")
        id = await node.send(**CODE, user="ada", idempotency_key="k")
        await until(lambda: gateway.texts)
        await repeats_as_sent(node, id, **CODE, user="ada", idempotency_key="k")
    await repeats_as_sent(node, id, **CODE, user="ada", idempotency_key="k")
    await handed_over(world, node)

    [listed] = (await node.get("/v1/notifications", user="ada"))["items"]
    assert (listed["id"], listed["template"], listed["status"]) == (id, "code", "sent")
    assert listed["deliveries"][0]["id"] == gateway.taken[0]["id"]
    other = await world.start(kinds=KINDS, store={"spool": "other.db"})
    await repeats_as_sent(other, id, **CODE, user="ada", idempotency_key="k")
    await world.advance("1m")
    assert gateway.texts == ["code-483920"]


async def test_a_new_user_is_created_and_a_known_one_is_left_alone(start, store_away, world):
    node = await start()
    await node.add_user()
    async with store_away():
        for user in ("ada", "new"):
            request = CODE | {"user": {"id": user, "phone": "+1 202 555 0100"}, "idempotency_key": user}
            id = await node.send(**request)
            await repeats_as_sent(node, id, **request)
    await handed_over(world, node)

    assert (await node.get("/v1/users/ada"))["phone"] == "+12025550142"
    assert (await node.get("/v1/users/new"))["phone"] == "+12025550100"


async def repeats_as_sent(node, id, **request):
    async def is_sent():
        repeat = await node.post("/v1/notifications", **request)
        assert (repeat["id"], repeat["duplicate"]) == (id, True)
        return repeat["status"] == "sent"

    await until(is_sent)


async def test_all_else_is_refused_for_now(start, store_away, world, gateway):
    node = await start()
    await node.add_user()
    await node.send(**CODE, idempotency_key="earlier")
    await world.settle()
    literal = {"to": CODE["to"], "content": {"sms": {"text": "no"}}}
    async with store_away():
        for request in (
            CODE | {"to": None, "user": "ada"},
            CODE | {"priority": "default"},
            CODE | {"send_at": "2027-02-01T00:00:00Z"},
            CODE | {"template": "unknown"},
            CODE | {"idempotency_key": "earlier"},
            literal | {"kind": "alerts"},
            literal | {"kind": "orders", "priority": "transactional"},
        ):
            problem(await node.api.post("/v1/notifications", json=request), 503)
        problem(await (await node.client("tid_unknown")).post("/v1/notifications", json=CODE), 503)
        await node.send(**CODE | {"data": {"code": "this alone"}})
    await handed_over(world, node)
    assert gateway.texts == ["code-483920", "this alone"]


async def test_it_is_off_by_default(start, store_away, world):
    node = await start(when_down="refuse")
    async with store_away():
        problem(await node.api.post("/v1/notifications", json=CODE), 503)
    assert not spooled_bytes(world)


async def test_a_failure_is_retried_and_the_code_then_leaves_the_disk(start, store_away, world, gateway):
    node = await start()
    gateway.answer = 500
    async with store_away():
        await node.send(**CODE)
        await until(lambda: gateway.calls)
        assert b"code-483920" in spooled_bytes(world)
        gateway.answer = 200

        async def is_erased():
            await world.advance("1s")
            return b"code-483920" not in spooled_bytes(world)

        await until(is_erased)
    assert gateway.texts == ["code-483920"]
    await handed_over(world, node)
    assert b"2025550199" not in spooled_bytes(world)


@pytest.mark.parametrize(("answer", "calls"), [(HANG, 2), (200, 1)], ids=["during the call", "after it"])
async def test_a_spool_left_by_a_crash_is_finished_once(start, store_away, world, gateway, answer, calls):
    node = await start()
    gateway.answer = answer
    async with store_away():
        id = await node.send(**CODE)
        await until(lambda: gateway.calls and (answer == HANG or node.service.runtime.spool.read(has_ended)))
        await world.settle()
        for suffix in ("", "-wal"):  # What a crash at this moment would leave.
            for copy in ("crashed", "again"):
                shutil.copy(world.directory / f"tidings-spool.db{suffix}", world.directory / f"{copy}.db{suffix}")
        gateway.answer = 200
        gateway.release()
        await node.stop()

    node = await start(spool="crashed.db", when_down="refuse")
    await handed_over(world, node)
    if answer != HANG:  # As if it had crashed again, between the store's commit and the spool's.
        await handed_over(world, await start(spool="again.db"))

    assert [(each["id"], each["status"]) for each in (await node.get("/v1/notifications"))["items"]] == [(id, "sent")]
    assert [call.data["id"] for call in gateway.calls] == [gateway.calls[0].data["id"]] * calls


def has_ended(tx):
    return spool.ended(tx, 1)


async def test_two_nodes_that_chose_one_id_are_both_recorded(start, store_away, world, gateway, monkeypatch):
    monkeypatch.setattr(spool, "scatter_ids", lambda tx: None)
    nodes = [await start(spool="a.db"), await start(spool="b.db")]
    phones = ["+12025550101", "+12025550102"]
    async with store_away():
        ids = {await node.send(**CODE | {"to": {"sms": phone}}) for node, phone in zip(nodes, phones, strict=True)}
    await handed_over(world, *nodes)

    assert len(ids) == 1
    assert sorted(each["deliveries"][0]["to"] for each in (await nodes[0].get("/v1/notifications"))["items"]) == phones
    assert len(gateway.calls) == 2


async def test_the_spool_sends_through_the_providers_of_the_last_reload(start, store_away, world):
    node, new = await start(), await world.gateway()
    sections = {"store": {"when_down": "send"}, "kinds": KINDS, "providers": {"main": new.provider()}}
    assert (await node.reload(**sections)).json()["changed"] == ["providers.main"]

    async with store_away():
        await node.send(**CODE)
        await until(lambda: new.texts == ["code-483920"])
