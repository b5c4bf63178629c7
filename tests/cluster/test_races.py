"""Two transactions that each would do the wrong thing if it could not see the other. One is held open meanwhile."""

import asyncio

import pytest

from tests.campaigns.support import people, started
from tests.cluster.test_locks import accepting
from tests.store.test_postgres import held_open, someone_waits
from tidings.features.campaigns import feeder
from tidings.model.ids import parse_id
from tidings.operations.dead_letters import Replay, _revive
from tidings.pipeline.route.cancelling import cancel_deliveries
from tidings.service import Duties
from tidings.store.queries import campaigns, notifications

pytestmark = pytest.mark.store("postgres")


async def racing(db, first, second):
    """`second` must come to wait for `first`. Returns its result."""
    async with held_open(db, first):
        task = asyncio.ensure_future(second)
        await someone_waits(db)
    return await task


async def test_a_key_that_two_nodes_take_at_once_sends_once(world, tidings, gateway):
    other = await world.start()
    repeat = other.post("/v1/notifications", user="ada", content={"sms": {"text": "held"}}, idempotency_key="k")

    reply = await racing(tidings.service.runtime.db, accepting(tidings, idempotency_key="k"), repeat)

    await world.settle()
    assert (reply["duplicate"], gateway.texts) == (True, ["held"])


async def test_a_code_is_erased_though_its_two_deliveries_end_at_once(world):
    node = await world.start(Duties(roles=["api"]), kinds={"login": {"sensitive": True}})
    await node.add_user()
    content = {"sms": {"text": "314159"}, "email": {"subject": "Code", "text": "314159"}}
    runtime, id = node.service.runtime, parse_id("ntf", await node.send(user="ada", kind="login", content=content))

    def end(number):
        return lambda tx: cancel_deliveries(tx, runtime, [id + number])

    await racing(runtime.db, end(1), runtime.db.write(end(2)))

    assert (await runtime.db.read(lambda tx: notifications.by_id(tx, [id])))[id].options.content is None


async def test_a_campaign_does_not_end_while_one_of_its_letters_is_being_replayed(world, gateway):
    node = await world.start(channels={"email": {"retry": []}})
    gateway.answer = 503
    campaign = await started(node, people(1))
    await world.settle()
    [letter] = (await node.get("/v1/dead-letters"))["items"]
    await node.stop()
    runtime, id = (await world.start(Duties(roles=["api"]))).service.runtime, parse_id("cmp", campaign.id)
    await runtime.db.write(lambda tx: tx.run("UPDATE campaigns SET status = 'running', ended_at = NULL"))

    def replay(tx):
        _revive(tx, runtime, [parse_id("dlv", letter["id"])], Replay())

    await racing(runtime.db, replay, runtime.db.write(lambda tx: feeder._take_turn(tx, runtime, id)))

    assert (await runtime.db.read(lambda tx: campaigns.get(tx, id))).status == "running"


async def test_two_items_that_arrive_at_once_open_one_digest(world, gateway):
    node = await world.start(kinds={"activity": {"digest": {"template": "digest", "window": "1h"}}})
    await node.add_user()
    await node.add_template("digest", sms={"text": "{{ count }} gathered"})

    await racing(node.service.runtime.db, accepting(node, kind="activity"), node.text("second", kind="activity"))

    await world.advance("1h")
    assert gateway.texts == ["2 gathered"]
