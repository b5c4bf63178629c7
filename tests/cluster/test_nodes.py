"""Several nodes on one PostgreSQL database behave as one service."""

import asyncio
from collections import Counter

import pytest

from tests.support.harness import problem

pytestmark = pytest.mark.store("postgres")


async def start(world, **sections):
    nodes = await world.start(**sections), await world.start(**sections)
    await nodes[0].add_user()
    return nodes


def texts(count, **request):
    return [{"to": {"sms": f"+1202555{n:04d}"}, "content": {"sms": {"text": str(n)}}, **request} for n in range(count)]


async def test_one_idempotency_key_sent_to_two_nodes_at_once_gives_one_notification(world, gateway):
    nodes = await start(world)

    for round in range(20):
        ids = await asyncio.gather(*(node.text(str(round), idempotency_key=f"key-{round}") for node in nodes))
        assert len(set(ids)) == 1

    await world.settle()
    assert gateway.texts == [str(round) for round in range(20)]


async def test_two_schedulers_release_each_due_message_once(world, gateway):
    first, second = await start(world)
    ids = await first.send_batch(texts(700, send_at="2027-01-13T13:00:00Z"))

    await world.advance("1h")

    assert sorted(map(int, gateway.texts)) == list(range(700))
    for id in ids[::50]:
        events = [entry["event"] for entry in (await second.read(id))["timeline"]]
        assert events == ["accepted", "scheduled", "queued", "sending", "sent"]


async def test_each_users_order_holds_whichever_node_accepts_and_sends(world, gateway):
    nodes = await start(world)

    async def write_to(user):
        for number in range(10):
            await nodes[number % 2].text(str(number), user={"id": user, "phone": "+12025550142"})

    await asyncio.gather(*(write_to(f"u{n}") for n in range(8)))
    await world.settle()

    for n in range(8):
        assert [each["content"]["text"] for each in gateway.taken if each["user"] == f"u{n}"] == list("0123456789")


async def test_a_providers_rate_is_shared_by_all_nodes(world, gateway):
    first, _ = await start(world, providers={"main": {"rate": "10/s"}})
    await first.send_batch(texts(60))

    await world.advance("3s", step="250ms")

    assert 0.75 * 10 * 3 <= len(gateway.calls) <= 10 * 3 + 10


async def test_a_cap_is_shared_by_all_nodes(world, gateway):
    nodes = await start(world, kinds={"orders": {"cap": {"limit": 3, "per": "day", "over": "drop"}}})

    # Each priority has a router of its own, so these are counted side by side.
    sends = [node.text("hi", kind="orders", priority=each) for node in nodes for each in ("default", "bulk") * 4]
    fates = Counter([await nodes[0].fate(id) for id in await asyncio.gather(*sends)])

    assert fates == {("sent", None): 3, ("skipped", "capped"): 13}


@pytest.mark.parametrize("paused", ["lanes/sms/default", "providers/main"])
async def test_a_pause_on_one_node_holds_on_all(world, gateway, paused):
    first, second = await start(world)
    await first.post(f"/v1/{paused}/pause")

    id = await second.text("hello")
    assert await second.fate(id) == ("queued", None)

    await first.stop()
    await second.post(f"/v1/{paused}/resume")
    assert await second.fate(id) == ("sent", None)


async def test_a_key_works_on_every_node_at_once_and_stops_on_every_node(world):
    first, second = await start(world)
    key = await first.post("/v1/keys", name="backend", scope="read")
    client = await second.client(key["key"])
    assert (await client.get("/v1/lanes")).status_code == 200

    assert (await first.api.delete(f"/v1/keys/{key['id']}")).is_success
    await world.advance("5s")

    problem(await client.get("/v1/lanes"), 401)


async def test_a_template_changed_on_one_node_is_used_by_the_next_send_on_another(world, gateway):
    first, second = await start(world)

    for wording in ("old", "new"):
        await first.add_template("greeting", sms={"text": wording})
        await second.send(user="ada", template="greeting")
    await world.settle()

    assert gateway.texts == ["old", "new"]
