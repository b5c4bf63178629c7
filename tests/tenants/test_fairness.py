"""One tenant's flood or broken server delays nobody else."""

import asyncio
from base64 import b64encode
from collections import Counter

import pytest

from tests.reliability.support import sms, statuses
from tests.support.gateway import HANG
from tests.support.harness import problem
from tests.tenants.own import give_gateway, start, texts_to
from tidings.pipeline.send import attachment_room, tenant_turns

LANE = "/v1/lanes/sms/default"


async def test_tenants_with_work_take_turns_and_no_tenant_counts_as_one(world, gateway):
    tidings = await start(world, "acme", "globex", providers={"main": {"concurrency": 1}})
    await tidings.post(f"{LANE}/pause")
    for tenant, count in (("acme", 30), ("globex", 5), (None, 5)):
        await texts_to(tidings, range(count), tenant)

    await tidings.post(f"{LANE}/resume")
    await world.advance("2s")

    assert [sorted(gateway.texts[at : at + 3]) for at in range(0, 15, 3)] == [["acme", "globex", "none"]] * 5
    assert gateway.texts[15:] == ["acme"] * 25


@pytest.mark.parametrize("flooder", ["acme", None])
async def test_a_backlog_at_a_providers_rate_lets_the_others_have_the_next_tokens(world, gateway, flooder):
    tidings = await start(world, "acme", "globex", providers={"main": {"rate": "10/s"}})
    await texts_to(tidings, range(500), flooder)
    await world.advance("1s", step="100ms")

    ids = [id for tenant in {"acme", "globex", None} - {flooder} for id in await texts_to(tidings, [1], tenant)]
    await world.advance("300ms", step="100ms")

    assert await statuses(tidings, ids) == ["sent", "sent"]
    assert len(gateway.taken) < 25


@pytest.mark.parametrize("kind", ["login", "orders", "marketing"])
async def test_a_hanging_server_holds_only_its_own_tenants_work(world, gateway, kind):
    tidings = await start(world, "acme", "globex", "initech")
    hanging, working = await give_gateway(tidings, concurrency=128), await give_gateway(tidings, "globex")
    hanging.answer = HANG
    await texts_to(tidings, range(300), "acme", kind)

    for tenant in ("globex", "initech", None):
        await texts_to(tidings, range(2), tenant, kind)

    assert hanging.hanging > 100
    assert (working.texts, Counter(gateway.texts)) == (["globex"] * 2, {"initech": 2, "none": 2})


async def test_a_hanging_server_does_not_take_all_the_memory_for_attachments(world, gateway, monkeypatch):
    monkeypatch.setattr(attachment_room, "ATTACHMENT_MEMORY", 8000)
    tidings = await start(world, "acme")
    hanging = await give_gateway(tidings, channels=["email"])
    hanging.answer = HANG
    file = {"filename": "a.pdf", "content_type": "application/pdf", "content_base64": b64encode(bytes(1000)).decode()}
    mail = {"content": {"email": {"subject": "Invoice", "text": "Here"}}, "attachments": [file]}
    for number in range(12):
        await tidings.send(to={"email": f"u{number}@example.com"}, tenant="acme", **mail)
    await world.settle()

    assert await tidings.fate(await tidings.send(user="ada", **mail)) == ("sent", None)
    hanging.answer = 200
    hanging.release()
    await world.advance("5s", step="250ms")
    assert len(hanging.taken) == 12


async def many_tenants(world, monkeypatch, **sections):
    """More than one claim looks at."""
    monkeypatch.setattr(tenant_turns, "AT_ONCE", 4)
    tenants = [f"t{number:02}" for number in range(14)]
    return await start(world, *tenants, **sections), tenants


async def test_more_tenants_than_one_claim_looks_at_all_get_their_turns(world, gateway, monkeypatch):
    tidings, tenants = await many_tenants(world, monkeypatch, providers={"main": {"concurrency": 2}})
    await tidings.post(f"{LANE}/pause")
    await tidings.send_batch(sms(tenant, user, tenant=tenant) for tenant in tenants for user in range(10))

    await tidings.post(f"{LANE}/resume")
    await world.advance("500ms", step="5ms")

    assert Counter(gateway.texts) == dict.fromkeys(tenants, 10)
    assert set(gateway.texts[: 2 * len(tenants)]) == set(tenants)


async def test_a_message_is_soon_found_among_many_tenants_that_are_stuck(world, gateway, monkeypatch):
    tidings, tenants = await many_tenants(world, monkeypatch)
    hanging = await world.gateway()
    hanging.answer = HANG
    for tenant in tenants[1::2] + tenants[2::4]:
        table = hanging.provider(channels=["sms"], concurrency=1, timeout="1m")
        await tidings.put(f"/v1/tenants/{tenant}/providers/own", **table)
        await texts_to(tidings, range(2), tenant)

    for number, tenant in enumerate(tenants[::4] * 3):
        await texts_to(tidings, [number], tenant)
        await world.advance("100ms", step="5ms")
        assert len(gateway.taken) == number + 1
        await texts_to(tidings, range(number), tenants[1])  # So that the next comes in the middle of a round.


async def test_two_nodes_send_each_tenants_messages_once_and_in_order(world, gateway):
    tenants = ["acme", "globex", "initech"]
    nodes = [await start(world, *tenants), await start(world)]
    own = await give_gateway(nodes[0])

    async def write(tenant):
        for number in range(8):
            await nodes[number % 2].send_batch(sms(str(number), user, tenant=tenant) for user in range(3))

    await asyncio.gather(*map(write, tenants))
    await world.advance("2s")

    for tenant in tenants:
        taken = [each for each in gateway.taken + own.taken if (each["tenant"], each["user"]) == (tenant, "u1")]
        assert [each["content"]["text"] for each in taken] == list("01234567")
    assert (len(own.taken), len(gateway.taken)) == (24, 48)


@pytest.mark.parametrize("flooder", ["acme", None])
async def test_a_full_lane_refuses_only_whoever_filled_it(world, flooder):
    tidings = await start(world, "acme", "globex", queue={"refuse_default_at": 20})
    await tidings.post(f"{LANE}/pause")
    await texts_to(tidings, range(20), flooder)

    for tenant in {"acme", "globex", None} - {flooder}:
        await texts_to(tidings, range(3), tenant)

    assert "full" in problem(await tidings.api.post("/v1/notifications", json=sms("x", 1, tenant=flooder)), 429)


async def test_a_tenants_campaign_and_broadcast_do_not_wait_for_anothers_backlog(world, gateway):
    tidings = await start(world, "acme", "globex")
    (await give_gateway(tidings)).answer = HANG
    for first in range(0, 1500, 500):
        await texts_to(tidings, range(first, first + 500), "acme", "marketing")
    await tidings.add_template("offer", "marketing", sms={"text": "offer"})
    members = [f"u{number}" for number in range(600)]
    await tidings.post("/v1/topics/news/subscribers?tenant=globex", add=members)
    audience = (await tidings.api.post("/v1/audiences", content="\n".join(["id", *members]))).json()

    await tidings.send(topics=["news"], tenant="globex", template="offer")
    campaign = await tidings.post("/v1/campaigns", audience=audience["id"], template="offer", tenant="globex")
    await tidings.post(f"/v1/campaigns/{campaign['id']}/start")
    await world.advance("3s", step="100ms")

    assert gateway.texts == ["offer"] * 1200
