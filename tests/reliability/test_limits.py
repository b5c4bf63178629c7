"""Rates, slots, the share of each that is kept for transactional work, and SMS costs."""

from collections import Counter

import pytest

from tests.reliability.support import in_turn, items, listen, mail, sms, statuses, text_of, to_each, within_rate
from tests.support.gateway import HANG
from tidings.service import Duties


async def test_twelve_a_minute_holds_over_three_workers_and_a_restart(world, gateway):
    limited = {"main": {"rate": "12/m"}}
    tidings = await world.start(providers=limited)
    workers = [await world.start(Duties(roles=["worker"]), providers=limited) for _ in range(2)]
    await to_each(tidings, range(7))
    await world.advance("12s", step="1s")
    await workers[0].stop()
    await world.start(Duties(roles=["worker"]), providers=limited)
    await world.advance("20s", step="1s")

    assert len({data["id"] for data in gateway.taken}) == len(gateway.calls) == 7
    assert within_rate(gateway.calls, 12 / 60)


async def test_a_login_code_passes_200_bulk_at_two_a_second(world, gateway):
    tidings = await world.start(providers={"main": {"rate": "2/s"}})
    await to_each(tidings, range(200), "marketing")
    await world.advance("3s", step="250ms")
    await to_each(tidings, [500], "login")
    await world.advance("500ms", step="250ms")

    assert gateway.texts == ["marketing"] * 7 + ["login"]
    assert within_rate(gateway.calls, 2)


async def test_bulk_gets_most_of_the_rate_and_leaves_tokens_that_codes_take_at_once(world, gateway):
    tidings = await world.start(providers={"main": {"rate": "50/s"}})
    await to_each(tidings, range(200), "marketing")
    burst = len(gateway.calls)
    await world.advance("2s", step="100ms")
    assert len(gateway.calls) - burst >= 0.75 * 100

    await to_each(tidings, range(500, 505), "login")
    assert gateway.texts[-5:] == ["login"] * 5
    assert within_rate(gateway.calls, 50)


async def test_default_goes_before_bulk(world, gateway):
    tidings = await world.start(providers={"main": {"rate": "1/s"}})
    await to_each(tidings, range(5), "marketing")
    await to_each(tidings, range(3), "orders")
    await world.advance("4s", step="1s")

    assert gateway.texts == ["marketing", "orders", "orders", "orders", "marketing"]


@pytest.mark.parametrize("concurrency", [2, 3, 4, 10, 40])
async def test_hanging_bulk_leaves_a_slot_for_a_login_code(world, gateway, concurrency):
    tidings = await world.start(providers={"main": {"concurrency": concurrency, "timeout": "2m"}})
    gateway.answer = lambda data: HANG if text_of(data) == "marketing" else 200
    await to_each(tidings, range(50), "marketing")
    await to_each(tidings, range(50), "marketing", mail)
    assert 1 <= gateway.hanging <= concurrency * 0.9

    await to_each(tidings, [500], "login")
    await to_each(tidings, [500], "login", mail)
    assert gateway.texts == ["login", "login"]


async def test_a_channel_that_hangs_leaves_slots_for_another(world, gateway):
    tidings = await world.start(providers={"main": {"concurrency": 16, "timeout": "2m"}})
    gateway.answer = lambda data: HANG if data["channel"] == "email" else 200
    await to_each(tidings, range(30), "orders", mail)
    await to_each(tidings, range(10), "marketing")

    assert gateway.texts == ["marketing"] * 10


async def test_channels_share_a_rate_evenly_whatever_their_priorities(world, gateway):
    tidings = await world.start(providers={"main": {"rate": "2/s"}})
    await to_each(tidings, range(20), "orders", mail)
    await to_each(tidings, range(20), "marketing")
    await world.advance("5500ms", step="500ms")

    assert Counter(gateway.texts) == {"orders": 6, "marketing": 6}


async def test_a_channels_login_codes_do_not_cost_it_its_turns(world, gateway):
    tidings = await world.start(providers={"main": {"rate": "4/s"}})
    await to_each(tidings, range(20), "marketing")
    await to_each(tidings, range(20), "orders", mail)
    for user in range(500, 510):
        await to_each(tidings, [user], "login", mail)
        await world.advance("500ms")

    sent = Counter(gateway.texts)
    assert (sent["login"], sent["orders"]) == (10, 5)


async def test_bulks_attachments_leave_room_for_a_transactional_one(world, gateway, monkeypatch):
    monkeypatch.setattr("tidings.pipeline.send.attachment_room.ATTACHMENT_MEMORY", 4)
    tidings = await world.start(providers={"main": {"timeout": "2m"}})
    gateway.answer = lambda data: HANG if text_of(data) == "marketing" else 200
    attached = {"attachments": [{"filename": "a.txt", "content_base64": "YWJj"}]}
    await to_each(tidings, range(3), "marketing", lambda *args: mail(*args) | attached)
    await to_each(tidings, [500], "login", lambda *args: mail(*args) | attached)

    assert (gateway.hanging, gateway.texts) == (1, ["login"])


async def test_throttled_bulk_rests_the_lower_priorities_but_no_login_code(tidings, gateway, world):
    gateway.answer = in_turn((429, {"Retry-After": "30"}))
    await to_each(tidings, [1], "marketing")
    await to_each(tidings, range(2, 5), "orders")
    await to_each(tidings, range(5, 8), "login")
    await world.advance("29s")
    assert gateway.texts == ["login"] * 3

    await world.advance("8s")
    assert len(gateway.texts) == 7


async def test_once_a_code_is_throttled_the_rest_go_one_a_second_until_one_is_taken(tidings, gateway, world):
    gateway.answer = (429, {"Retry-After": "30"})
    await to_each(tidings, [0], "login")
    await to_each(tidings, range(1, 11), "login")
    await world.advance("3s", step="500ms")
    assert len(gateway.calls) == 4

    gateway.answer = 200
    await world.advance("1s")
    assert len(gateway.texts) == 7


async def test_past_the_daily_limit_only_transactional_texts_leave_until_tomorrow(world, gateway):
    backend, webhooks = await listen(world, "alert.*")
    sections = {"channels": {"sms": {"daily_limit": 5}}, "webhooks": webhooks}
    tidings = await world.start(**sections)
    await tidings.send_batch([sms("x" * 161, 1), sms("é" * 10, 2)])
    assert await items(tidings, "/v1/alerts") == []
    await to_each(tidings, [3])
    assert [(call.type, call.data["detail"][:14]) for call in backend.calls] == [("alert.sms_limit", "4 of today's 5")]

    await tidings.stop()
    tidings = await world.start(**sections)
    ids = await to_each(tidings, [4, 5]) + await to_each(tidings, [6], "login")
    assert await statuses(tidings, ids) == ["sent", "scheduled", "sent"]
    assert await tidings.fate(ids[1]) == ("scheduled", "capped")
    assert len(backend.calls) == 2

    await world.go_to("2027-01-14T00:00:00Z")
    assert await tidings.fate(ids[1]) == ("sent", None)


async def test_a_retry_is_not_counted_against_the_daily_limit_again(world, gateway):
    tidings = await world.start(channels={"sms": {"daily_limit": 2}})
    gateway.answer = in_turn(503)
    ids = await to_each(tidings, [1, 1])
    await world.advance("2s")

    assert await statuses(tidings, ids) == ["sent", "sent"]


async def test_a_number_outside_the_countries_is_skipped_even_for_a_login_code(world):
    tidings = await world.start(channels={"sms": {"countries": ["US"]}})
    code = {"kind": "login", "content": {"sms": {"text": "123"}}}
    home, abroad = await tidings.send_batch(code | {"to": {"sms": to}} for to in ("+12025550142", "+442079460000"))

    assert [await tidings.fate(id) for id in (home, abroad)] == [("sent", None), ("skipped", "not_allowed")]
