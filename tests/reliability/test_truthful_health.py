"""What the API says of providers, lanes and waiting deliveries is so."""

from contextlib import nullcontext

import pytest

from tests.reliability.support import delivery, in_turn, items, listen, sms, statuses, text_of, to_each
from tests.support.gateway import DROP, HANG


async def provider(node):
    [main] = await items(node, "/v1/providers")
    return main


async def alerts(node):
    return sorted(alert["type"] for alert in await items(node, "/v1/alerts"))


async def waits_for(node, id):
    return (await delivery(node, id))["waiting_for"]


async def explained(node):
    await node.world.settle()
    [only] = (await node.post("/v1/notifications/explain", **sms("would be", 99)))["deliveries"]
    return only["waiting_for"], only["detail"]


@pytest.mark.parametrize(("answer", "outcome"), [(None, "unreachable"), (429, "throttled"), (400, "rejected")])
async def test_one_failed_call_shows_and_outlasts_the_next_success(world, tidings, gateway, answer, outcome):
    gateway.answer = answer
    async with nullcontext() if answer else gateway.down():
        await to_each(tidings, [1])

    failing = await provider(tidings)
    assert (failing["recent"], failing["breaker_open"]) == ({outcome: 1}, False)
    assert failing["last_error"] == failing["last_failure"]["detail"]
    assert 'tidings_provider_failing{provider="main"} 1' in (await tidings.api.get("/metrics")).text

    gateway.answer = 200
    await world.advance("5s")
    await to_each(tidings, [2])
    well = await provider(tidings)
    assert (well["last_error"], well["last_failure"]) == (None, failing["last_failure"])
    assert well["recent"]["accepted"] >= 1
    await world.advance("61m")
    assert (await provider(tidings))["recent"] == {}


@pytest.mark.parametrize("answer", [None, 429, 500])
async def test_one_message_that_is_retried_again_and_again_ages_its_lane_and_raises_an_alert(
    world, tidings, gateway, answer
):
    gateway.answer = answer
    async with nullcontext() if answer else gateway.down():
        await to_each(tidings, [1])
        await world.advance("6m", step="20s")

    assert max(lane["oldest_age"] for lane in await items(tidings, "/v1/lanes")) == 360
    assert await alerts(tidings) == ["alert.lane_growing"]


async def test_a_long_run_of_refusals_is_an_alert_and_a_few_are_not(world, tidings, gateway):
    gateway.answer = 400
    await to_each(tidings, range(9))
    assert await alerts(tidings) == []

    await to_each(tidings, [9])
    assert await alerts(tidings) == ["alert.provider_refusing"]

    gateway.answer = 200
    await to_each(tidings, [10])
    await world.advance("6m")
    assert await alerts(tidings) == []


async def test_the_dead_letter_alert_outlasts_an_outage_and_ends_with_the_replay(world, gateway):
    backend, webhooks = await listen(world, "alert.dead_letters")
    node = await world.start(webhooks=webhooks, channels={"sms": {"retry": []}})
    gateway.answer = 503
    await to_each(node, range(6))
    gateway.answer = 200
    await to_each(node, [7])

    await world.advance("3h", step="10m")
    assert (await alerts(node), len(backend.calls)) == (["alert.dead_letters"], 1)

    await node.post("/v1/dead-letters/replay", all=True)
    assert await alerts(node) == []


async def test_login_codes_that_get_through_do_not_let_a_failing_campaign_out_again(world, gateway):
    node = await world.start(providers={"main": {"concurrency": 10}})
    gateway.answer = lambda data: DROP if text_of(data) == "marketing" else 200
    await to_each(node, range(200), "marketing")

    for second in range(10):
        codes = await to_each(node, range(5 * second, 5 * second + 5), "login")
        assert await statuses(node, codes) == ["sent"] * 5
        await world.advance("1s")

    assert len(await items(node, "/v1/notifications", status="uncertain", limit=200)) <= 20
    assert (await provider(node))["breaker_open"]
    gateway.answer = 200
    await world.advance("1m", step="10s")
    assert await items(node, "/v1/notifications", status="queued") == []


@pytest.mark.parametrize("paused", ["lanes/sms/default", "providers/main"])
async def test_a_pause_is_named(tidings, paused):
    assert await explained(tidings) == (None, None)
    await tidings.post(f"/v1/{paused}/pause")

    [id] = await to_each(tidings, [1])

    cause, detail = await explained(tidings)
    assert (await waits_for(tidings, id), cause) == ("pause", "pause")
    assert "resumed" in detail
    await tidings.post(f"/v1/{paused}/resume")
    assert await waits_for(tidings, id) is None


async def test_a_provider_that_is_down_is_named(tidings, gateway):
    gateway.answer = 503
    await to_each(tidings, range(5))

    [id] = await to_each(tidings, [6])

    cause, detail = await explained(tidings)
    assert (await waits_for(tidings, id), cause) == ("breaker", "breaker")
    assert "503" in detail


@pytest.mark.parametrize("answer", [503, 429])
async def test_a_provider_that_fails_with_its_breaker_closed_is_named(tidings, gateway, answer):
    gateway.answer = answer
    await to_each(tidings, [1])

    [only] = (await tidings.post("/v1/notifications/explain", **sms("a code", 99, "login")))["deliveries"]

    assert only["waiting_for"] == "provider"
    assert str(answer) in only["detail"]


async def test_a_provider_rests_for_as_long_as_it_asked_though_it_takes_codes(world, tidings, gateway):
    gateway.answer = (429, {"Retry-After": "60"}, "")
    await to_each(tidings, [1])
    gateway.answer = 200
    await to_each(tidings, [2], "login")

    assert (await provider(tidings))["resting_until"].startswith("2027-01-13T12:01:00")
    await world.advance("2m")
    assert (await provider(tidings))["resting_until"] is None


async def test_an_alert_says_when_its_trouble_is_over(world, tidings, gateway):
    async def recovered():
        return [each["recovered_at"] is not None for each in await items(tidings, "/v1/alerts")]

    gateway.answer = 503
    await to_each(tidings, range(5))
    assert await recovered() == [False]

    gateway.answer = 200
    await world.advance("2m", step="10s")
    assert await recovered() == [True]


async def test_letters_that_cannot_be_replayed_do_not_hold_their_alert_for_ever(world, gateway):
    node = await world.start(kinds={"login": {"sensitive": True}}, channels={"sms": {"retry": []}})
    gateway.answer = 503
    await to_each(node, [1], "login")
    await world.advance("10m")
    assert await alerts(node) == ["alert.dead_letters"]

    await world.advance("1h")
    assert await alerts(node) == []


async def test_a_rate_is_named(world):
    node = await world.start(providers={"main": {"rate": "1/m"}})

    ids = await to_each(node, range(2))

    assert [await waits_for(node, id) for id in ids] == [None, "rate"]
    assert (await explained(node))[0] == "rate"


async def test_a_retry_and_the_users_earlier_message_are_named(tidings, gateway):
    gateway.answer = in_turn(500)

    first, second = await to_each(tidings, [1, 1])

    assert [await waits_for(tidings, id) for id in (first, second)] == ["retry", "earlier_message"]
    assert (await delivery(tidings, first))["id"] in (await delivery(tidings, second))["waiting_detail"]


async def test_a_backlog_is_named(world, gateway):
    node = await world.start(providers={"main": {"concurrency": 1, "timeout": "5m"}})
    gateway.answer = HANG
    ids = await to_each(node, range(3))

    await world.advance("6s", step="1s")

    assert await waits_for(node, ids[-1]) == "backlog"
