"""A tenant's `daily_limit` holds back all but transactional work."""

import asyncio

import pytest

from tests.reliability.support import in_turn, items, statuses
from tests.tenants.own import give_gateway, start, texts_to

HELD, SENT = ("scheduled", "capped"), ("sent", None)


async def limited(world, limit, **sections):
    node = await start(world, "globex", **sections)
    await node.put("/v1/tenants/acme", daily_limit=limit)
    return node


async def sent_today(node):
    await node.world.settle()
    return (await node.get("/v1/tenants/acme"))["sent_today"]


@pytest.mark.parametrize("has_own", [False, True])
async def test_past_the_limit_only_transactional_work_and_other_tenants_leave(world, has_own):
    tidings = await limited(world, 3)
    if has_own:
        await give_gateway(tidings)

    ids = await texts_to(tidings, range(5), "acme")

    assert [await tidings.fate(id) for id in ids] == [SENT] * 3 + [HELD] * 2
    assert await tidings.fate(await tidings.text("offer", tenant="acme", kind="marketing")) == HELD
    assert await tidings.fate(await tidings.text("code", tenant="acme", kind="login")) == SENT
    assert await statuses(tidings, await texts_to(tidings, range(5), "globex")) == ["sent"] * 5
    assert await sent_today(tidings) == 4
    assert [each["type"] for each in await items(tidings, "/v1/alerts")] == ["alert.tenant_limit"]


async def test_what_is_held_leaves_in_order_on_the_next_days_in_the_default_zone(world, gateway):
    tidings = await limited(world, 2, defaults={"timezone": "Europe/Berlin"})
    for number in range(5):
        await tidings.text(str(number), tenant="acme")

    await world.go_to("2027-01-13T22:59:59Z")
    assert gateway.texts == list("01")
    await world.go_to("2027-01-13T23:00:00Z")
    assert gateway.texts == list("0123")
    await world.go_to("2027-01-14T23:00:00Z")
    assert (gateway.texts, await sent_today(tidings)) == (list("01234"), 1)


@pytest.mark.parametrize(("limit", "texts"), [(3, "012"), (None, "01234"), (0, "0")])
async def test_a_new_limit_holds_at_once(world, gateway, limit, texts):
    tidings = await limited(world, 1)
    for number in range(5):
        await tidings.text(str(number), tenant="acme")
    await world.settle()

    await tidings.put("/v1/tenants/acme", daily_limit=limit)
    await world.settle()

    assert gateway.texts == list(texts)


@pytest.mark.parametrize("over", ["defer", "digest"])
async def test_raising_it_frees_nothing_that_a_kinds_cap_holds(world, gateway, over):
    kind = {"cap": {"limit": 2, "per": "day", "over": over}}
    kind |= {"digest": {"template": "news", "window": "1d"}} if over == "digest" else {}
    tidings = await limited(world, 1, kinds={"news": kind})
    await tidings.add_template("news", "news", sms={"text": "news"})
    for _ in range(4):
        await tidings.send(user="ada", tenant="acme", template="news")
        await world.settle()

    await tidings.put("/v1/tenants/acme", daily_limit=100)
    await world.advance("1h")

    assert len(gateway.taken) == 2


async def test_a_retry_is_neither_counted_again_nor_held(world, gateway):
    tidings = await limited(world, 1)
    gateway.answer = in_turn(503)

    id = await tidings.text("hello", tenant="acme")
    await world.advance("10m", step="1m")

    assert (await tidings.fate(id), await sent_today(tidings)) == (SENT, 1)


async def test_what_is_held_can_expire_and_be_cancelled(world, gateway):
    tidings = await limited(world, 0, kinds={"brief": {"expires_in": "1h"}})
    ids = [await tidings.text("hello", tenant="acme", kind=kind) for kind in ("brief", "orders")]
    await world.settle()

    await tidings.post(f"/v1/notifications/{ids[1]}/cancel")
    await world.advance("61m")

    assert await statuses(tidings, ids) == ["expired", "cancelled"]


async def test_all_nodes_share_the_limit(world, gateway):
    nodes = [await limited(world, 50), await start(world)]

    await asyncio.gather(*(texts_to(nodes[at % 2], range(at * 20, at * 20 + 20), "acme") for at in range(8)))
    await world.advance("2s")

    assert (len(gateway.taken), await sent_today(nodes[1])) == (50, 50)
