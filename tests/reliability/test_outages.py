"""The breaker and its probes."""

from contextlib import nullcontext

import pytest

from tests.reliability.support import items, listen, sms, start_with_backup, statuses, text_of, to_each
from tests.support.gateway import DROP, HANG

UNREACHABLE = "unreachable"


async def is_open(tidings):
    return (await items(tidings, "/v1/providers"))[0]["breaker_open"]


@pytest.mark.parametrize("fault", [503, 401, DROP, UNREACHABLE])
async def test_an_hour_with_every_provider_down_costs_nothing_but_time(world, gateway, fault, record_property):
    backend, webhooks = await listen(world, "alert.*")
    tidings, backup = await start_with_backup(world, webhooks=webhooks)
    gateway.answer = backup.answer = fault
    unreachable = fault == UNREACHABLE
    async with gateway.down() if unreachable else nullcontext(), backup.down() if unreachable else nullcontext():
        ids = await tidings.send_batch(sms(text, user) for text in "abc" for user in range(20))
        before = await attempts(tidings)
        await world.advance("1m", step="5s")
        await world.advance("59m", step="30s")
        probes = await attempts(tidings) - before
    record_property("probes", probes)
    assert 20 <= probes <= 2 * 65

    gateway.answer = backup.answer = 200
    await world.advance("50m", step="5m")

    assert await statuses(tidings, ids) == ["sent"] * 60
    assert len(gateway.taken + backup.taken) == 60
    events = [entry for id in ids for entry in (await tidings.read(id))["timeline"] if entry["event"] == "sent"]
    for user in range(20):
        assert events[user]["at"] <= events[user + 20]["at"] <= events[user + 40]["at"]
        for far_side in (gateway, backup):
            texts = [text_of(data) for data in far_side.taken if data["user"] == f"u{user}"]
            assert texts == sorted(texts)
    assert sorted(call.data["subject"] for call in backend.calls) == ["provider/backup", "provider/main"]


async def attempts(tidings):
    found = await items(tidings, "/v1/notifications", limit=100)
    return sum(delivery["attempts"] for notification in found for delivery in notification["deliveries"])


async def test_a_lone_message_outlasts_an_hours_outage_though_it_opens_no_breaker(tidings, gateway, world):
    await tidings.post("/v1/users/ada/devices", token="phone", platform="fcm")
    gateway.answer = 503
    content = {"sms": {"text": "hi"}, "push": {"text": "hi"}, "email": {"subject": "hi", "text": "hi"}}
    id = await tidings.send(user="ada", content=content)
    await world.advance("1m", step="2s")
    await world.advance("59m", step="59s")
    gateway.answer = 200
    await world.advance("48m")

    assert [each["status"] for each in (await tidings.read(id))["deliveries"]] == ["sent"] * 3


async def test_a_poison_message_goes_dead_without_opening_the_breaker(tidings, gateway, world):
    gateway.answer = 500
    id = await tidings.text("poison")
    for _ in range(10):
        assert not await is_open(tidings)
        await world.advance("40m")

    assert await tidings.fate(id) == ("dead", None)


@pytest.mark.parametrize(("kind", "answer"), [("orders", 500), ("orders", 403), ("login", 403)])
async def test_poison_does_not_hold_the_breaker_open_against_bulk(tidings, gateway, world, kind, answer):
    gateway.answer = lambda data: answer if text_of(data) == kind else 200
    await to_each(tidings, range(5), kind)
    assert await is_open(tidings)
    await to_each(tidings, range(10), "marketing")
    await world.advance("16s", step="500ms")

    assert gateway.texts == ["marketing"] * 10


async def test_probes_come_singly_at_doubling_pauses_and_take_turns(tidings, gateway, world):
    gateway.answer = 503
    await to_each(tidings, range(6))
    opened = world.clock.now()
    await world.advance("200s", step="5s")

    probes = gateway.calls[6:]
    assert [(call.at - opened) // 1000 for call in probes] == [5, 15, 35, 75, 135, 195]
    assert len({call.data["id"] for call in probes}) == 6


async def test_unanswered_probes_are_left_to_what_can_be_resent(tidings, gateway, world):
    gateway.answer = DROP
    await to_each(tidings, range(5))
    bulk = await to_each(tidings, range(5), "marketing")
    await world.advance("5m", step="10s")

    assert len(gateway.calls) > 8
    assert await statuses(tidings, bulk) == ["queued"] * 5


@pytest.mark.parametrize("answer", [410, 422])
async def test_any_answer_about_a_recipient_or_a_message_closes_the_breaker(tidings, gateway, world, answer):
    gateway.answer = 503
    await to_each(tidings, range(4))
    assert not await is_open(tidings)
    await to_each(tidings, [4])
    assert await is_open(tidings)

    gateway.answer = answer
    await world.advance("5s")
    assert (await is_open(tidings), len(gateway.calls)) == (False, 10)


async def test_throttling_does_not_open_the_breaker(tidings, gateway):
    gateway.answer = HANG  # Until all have started, since the first refusal holds the others back.
    await to_each(tidings, range(10))
    gateway.release(429)
    await tidings.world.settle()

    assert (await is_open(tidings), len(gateway.calls)) == (False, 10)


async def test_bulk_timeouts_cannot_lock_login_codes_out(tidings, gateway):
    gateway.answer = lambda data: DROP if text_of(data) == "marketing" else 200
    await to_each(tidings, range(10), "marketing")
    assert await is_open(tidings)

    await to_each(tidings, range(3), "login")
    assert gateway.texts == ["login"] * 3


async def test_a_login_code_that_got_through_does_not_put_off_the_next(tidings, gateway):
    gateway.answer = lambda data: DROP if text_of(data) == "marketing" else 200
    for wave in range(2):
        await to_each(tidings, range(10 * wave, 10 * wave + 10), "marketing")
        assert await is_open(tidings)
        await to_each(tidings, [30 + wave], "login")

    assert gateway.texts == ["login"] * 2


async def test_login_codes_probe_once_a_second_at_most(tidings, gateway, world):
    gateway.answer = 503
    await to_each(tidings, range(5), "login")
    await to_each(tidings, range(10, 30), "login")
    await world.advance("4s", step="250ms")

    assert len(gateway.calls) == 5 + 5
