"""How events share a backend that is slow, down or busy."""

import pytest

from tests.operating.support import scrape
from tests.reliability.support import in_turn, items, to_each
from tests.support.gateway import HANG
from tests.webhooks.support import import_users, start, state, unsubscribe, users_heard_of
from tidings.model.time import MINUTE
from tidings.operations.webhook_sender import WebhookSender


async def test_posts_that_hang_hold_up_no_others(world):
    tidings, backend = await start(world)
    backend.answer = lambda data: HANG if data["user"] in ("i0", "i70") else 200
    await import_users(tidings, 200)

    assert (backend.hanging, len(backend.taken)) == (2, 198)


async def test_a_stop_finishes_and_records_the_posts_in_flight(world):
    tidings, backend = await start(world)
    backend.answer = in_turn(HANG)
    await unsubscribe(tidings)
    tidings.service.wind_down()
    backend.release()
    await tidings.stop()
    await world.start(webhooks={"backend": {"url": backend.url, "secret": backend.provider()["secret"]}})
    await world.advance("1m")

    assert len(backend.calls) == 1


@pytest.mark.parametrize("answer", [503, 404, 429])
async def test_a_backend_that_fails_gets_few_posts_and_then_every_event(world, answer):
    tidings, backend = await start(world, concurrency=10)
    backend.answer = answer
    await import_users(tidings, 200)
    await world.advance("4s", step="2s")
    assert len(backend.calls) < 40

    backend.answer = 200
    await world.advance("2m", step="1m")
    assert sorted(users_heard_of(backend)) == sorted(f"i{n}" for n in range(200))
    assert (await state(tidings))["breaker_open"] is False


async def test_an_outage_behind_the_breaker_raises_an_alert_and_its_end_lifts_it(world):
    tidings, backend = await start(world)
    backend.answer = 503
    await import_users(tidings, 200)
    await world.advance("6m", step="1m")
    assert [each["type"] for each in await items(tidings, "/v1/alerts")] == ["alert.webhook_failing"]

    backend.answer = 200
    await world.advance("7m", step="1m")
    assert await items(tidings, "/v1/alerts") == []


async def test_events_that_always_fail_do_not_shut_out_an_unsubscribe(world):
    tidings, backend = await start(world)
    backend.answer = lambda data: 200 if data["user"] == "ada" else 500
    await import_users(tidings, 300)
    assert (await state(tidings))["breaker_open"]
    await unsubscribe(tidings)

    assert users_heard_of(backend) == ["ada"]


async def test_an_import_or_a_campaign_leaves_room_for_live_events_and_those_for_an_unsubscribe(world):
    tidings, backend = await start(world, concurrency=10)
    backend.answer = HANG
    await to_each(tidings, range(5), "marketing")
    await import_users(tidings, 50)
    assert backend.hanging == 8
    await to_each(tidings, range(10, 15), "orders")
    await unsubscribe(tidings)
    assert [call.data["user"] for call in backend.calls[8:]] == ["u10", "ada"]

    backend.release()
    await world.settle()
    assert {call.data["user"] for call in backend.calls[10:]} >= {"u11", "u12", "u13", "u14"}


async def test_depth_and_age_are_shown_and_a_failed_try_resets_neither(world):
    tidings, backend = await start(world)
    backend.answer = 503
    await import_users(tidings, 3)
    await world.advance("30s", step="10s")
    await unsubscribe(tidings)
    await world.advance("20s", step="10s")

    webhook, metrics = await state(tidings), await scrape(tidings)
    assert (webhook["depth"], webhook["oldest_age"], webhook["last_error"]) == (4, 50, "HTTP 503")
    assert [tuple(each.values()) for each in webhook["backlog"]] == [
        ("transactional", 1, 20),
        ("default", 0, 0),
        ("bulk", 3, 50),
    ]
    assert metrics("webhook_depth", webhook="backend", priority="bulk") == 3
    assert metrics("webhook_oldest_age_seconds", webhook="backend", priority="transactional") == 20


@pytest.mark.parametrize("restart", [False, True])
async def test_a_clock_set_back_stalls_no_event(world, restart):
    tidings, backend = await start(world)
    settings = {"backend": {"url": backend.url, "secret": backend.provider()["secret"]}}
    backend.answer = 503
    await import_users(tidings, 100)
    if restart:
        await tidings.stop()
    backend.answer = 200
    world.clock.set(world.clock.now() - 10 * MINUTE)
    if restart:
        tidings = await world.start(webhooks=settings)
    for loop in tidings.service.loops:  # A real wait is for a length of time, and so ends whatever the clock says.
        loop.wake.set()
    await world.advance("10s", step="5s")

    assert len(backend.taken) == 100


async def test_a_clock_set_forward_repeats_no_post_in_flight(world):
    tidings, backend = await start(world)
    backend.answer = HANG
    await unsubscribe(tidings)
    await world.advance("10m")

    assert len(backend.calls) == 1


async def test_a_post_that_raises_is_a_failed_try_of_that_event_alone(world, monkeypatch):
    post = WebhookSender._post

    async def failing_once(self, event):
        if event.user_id == "i1" and event.tries == 1:
            raise MemoryError
        return await post(self, event)

    monkeypatch.setattr(WebhookSender, "_post", failing_once)
    tidings, backend = await start(world)
    await import_users(tidings, 3)
    assert "MemoryError" in (await state(tidings))["last_error"]
    await world.advance("2s")

    assert sorted(users_heard_of(backend)) == ["i0", "i1", "i2"]
