"""Each outcome of a call, the waits between tries, and order through them."""

from itertools import pairwise

import pytest

from tests.reliability.support import delivery, in_turn, items, sms, text_of, to_each
from tests.support.gateway import DROP

ONE_RETRY = {"sms": {"retry": ["1s"]}}


@pytest.mark.parametrize(
    ("answer", "fate", "suppressed"),
    [(200, ("sent", None), 0), (410, ("failed", "recipient_gone"), 1), (422, ("failed", "rejected"), 0)],
)
async def test_a_final_answer_is_never_retried(tidings, gateway, world, answer, fate, suppressed):
    gateway.answer = answer
    id = await tidings.text("hello")
    await world.advance("2h", step="1h")

    assert await tidings.fate(id) == fate
    assert len(gateway.calls) == 1
    assert len(await items(tidings, "/v1/suppressions")) == suppressed


async def test_waits_follow_the_channels_schedule_with_jitter_and_then_it_is_dead(world, gateway):
    tidings = await world.start(
        channels={"sms": {"retry": ["5s", "10s"]}}, providers={"main": {"breaker": {"failures": 99}}}
    )
    gateway.answer = 503
    ids = await to_each(tidings, range(8))
    assert len({(await delivery(tidings, id))["due_at"] for id in ids}) > 1

    await world.advance("20s", step="1s")

    for id in ids:
        first, second = (b - a for a, b in pairwise(c.at for c in gateway.calls if c.data["notification"] == id))
        assert 5000 <= first <= 6000
        assert 10_000 <= second <= 12_000
        assert await tidings.fate(id) == ("dead", None)


@pytest.mark.parametrize("kind", ["login", "orders", "marketing"])
@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_is_honoured_across_a_restart(tidings, gateway, world, status, kind):
    gateway.answer = in_turn((status, {"Retry-After": "100"}))
    id = await tidings.text("hello", kind=kind)
    assert await tidings.fate(id) == ("retrying", None)
    await tidings.stop()
    tidings = await world.start()

    await world.advance("99s")
    assert len(gateway.calls) == 1
    await world.advance("21s")
    assert await tidings.fate(id) == ("sent", None)
    assert {call.headers["webhook-id"] for call in gateway.calls} == {(await delivery(tidings, id))["id"]}


@pytest.mark.parametrize("status", [429, 503])
async def test_a_long_retry_after_does_not_put_a_login_code_off_until_it_expires(tidings, gateway, world, status):
    gateway.answer = in_turn((status, {"Retry-After": "86400"}))
    id = await tidings.text("code", kind="login", expires_in="5m")
    await world.advance("5s", step="1s")

    assert await tidings.fate(id) == ("sent", None)


@pytest.mark.parametrize("answer", [429, 401])
async def test_what_is_not_the_messages_fault_uses_no_try_but_backs_off(world, gateway, answer):
    tidings = await world.start(channels=ONE_RETRY)
    gateway.answer = answer
    [id] = await to_each(tidings, [1])

    await world.advance("40s", step="1s")
    waits = [b.at - a.at for a, b in pairwise(gateway.calls)]
    assert 4 <= len(waits) <= 5
    assert waits == sorted(waits)

    gateway.answer = 200
    await world.advance("2m")
    assert await tidings.fate(id) == ("sent", None)


async def test_an_unreachable_provider_uses_no_try(world, gateway):
    tidings = await world.start(channels=ONE_RETRY)
    async with gateway.down():
        [id] = await to_each(tidings, [1], "marketing")
        await world.advance("10m", step="2m")
        assert (await delivery(tidings, id))["attempts"] == 6

    await world.advance("2m")
    assert gateway.texts == ["marketing"]


@pytest.mark.parametrize(
    ("kind", "calls", "status"),
    [
        ("login", 2, "sent"),
        ("orders", 2, "sent"),
        ("marketing", 1, "uncertain"),
        ("once", 1, "uncertain"),
        ("keen", 2, "sent"),
    ],
)
async def test_if_unsure_decides_what_follows_a_lost_answer(world, gateway, kind, calls, status):
    tidings = await world.start(
        kinds={"once": {"if_unsure": "skip"}, "keen": {"priority": "bulk", "if_unsure": "resend"}}
    )
    gateway.answer = in_turn(DROP)
    [id] = await to_each(tidings, [1], kind)
    await world.advance("1h")

    ended = await delivery(tidings, id)
    assert ended["status"] == status
    assert [call.data["id"] for call in gateway.calls] == [ended["id"]] * calls


async def test_a_lost_answer_uses_a_try(world, gateway):
    tidings = await world.start(channels=ONE_RETRY)
    gateway.answer = DROP
    [id] = await to_each(tidings, [1])
    await world.advance("10m", step="2m")

    assert (await tidings.fate(id), len(gateway.calls)) == (("dead", None), 2)


async def test_a_retry_keeps_its_place_and_holds_up_only_its_own_user_and_lane(tidings, gateway, world):
    gateway.answer = lambda data: 503 if text_of(data) == "first" else 200
    await tidings.send_batch([sms("first", 1), sms("second", 1), sms("third", 1), sms("other user", 2)])
    await tidings.send(**sms("code", 1, "login"))
    await world.advance("20s", step="5s")
    assert sorted(gateway.texts) == ["code", "other user"]

    gateway.answer = 200
    await world.advance("1m")
    assert gateway.texts[2:] == ["first", "second", "third"]


async def test_one_that_expires_while_it_waits_lets_the_next_go(tidings, gateway, world):
    gateway.answer = in_turn((503, {"Retry-After": "600"}))
    first, _ = await tidings.send_batch([sms("first", 1, expires_in="1m"), sms("second", 1)])
    await world.advance("1m")

    assert await tidings.fate(first) == ("expired", None)
    assert gateway.texts == ["second"]


async def test_one_devices_retry_does_not_hold_up_another(tidings, gateway, world):
    for token in ("phone", "tablet"):
        await tidings.post("/v1/users/ada/devices", token=token, platform="fcm")
    gateway.answer = lambda data: 503 if data["to"] == "phone" else 200
    await tidings.send_batch({"user": "ada", "content": {"push": {"text": text}}} for text in "ab")
    await world.settle()

    assert [(data["to"], text_of(data)) for data in gateway.taken] == [("tablet", "a"), ("tablet", "b")]
