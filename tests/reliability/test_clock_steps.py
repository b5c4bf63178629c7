"""A clock that is set back or forward stalls nothing and hides nothing."""

import pytest

from tests.campaigns.support import people, started
from tests.reliability.support import in_turn, items, sms, statuses, to_each, within_rate
from tests.support.gateway import HANG
from tidings.model.time import HOUR, MINUTE, to_text

BACK = -10 * MINUTE
LIMITED = {"providers": {"main": {"rate": "2/s"}}}


async def step(world, length):
    await world.settle()
    world.clock.step(length)


@pytest.mark.parametrize("restart", [False, True], ids=["running", "while stopped"])
async def test_a_provider_with_a_rate_goes_on_at_that_rate(world, gateway, restart):
    node = await world.start(**LIMITED)
    ids = await to_each(node, range(8))
    if restart:
        await node.stop()

    await step(world, BACK)
    before = len(gateway.calls)
    node = await world.start(**LIMITED) if restart else node
    ids += await to_each(node, [9], "login")
    await world.advance("8s", step="500ms")

    assert await statuses(node, ids) == ["sent"] * 9
    assert within_rate(gateway.calls[before:], 2)


async def test_a_retry_waits_no_longer_than_it_was_going_to(world, gateway):
    node = await world.start(channels={"sms": {"retry": ["30s"]}})
    gateway.answer = in_turn(500)
    ids = await to_each(node, [1])

    await step(world, BACK)
    await world.advance("20s", step="2s")
    assert await statuses(node, ids) == ["retrying"]
    await world.advance("20s", step="2s")

    assert await statuses(node, ids) == ["sent"]


async def test_an_open_breaker_is_still_probed(world, tidings, gateway):
    gateway.answer = 503
    ids = await to_each(tidings, range(8))
    gateway.answer = 200

    await step(world, BACK)
    await world.advance("20s", step="1s")

    assert await statuses(tidings, ids) == ["sent"] * 8


async def test_a_collapse_window_closes_but_a_time_that_was_asked_for_stays(world):
    node = await world.start(kinds={"orders": {"collapse_window": "1m"}})
    collapsing = await node.send(**sms("typing", 1, collapse_key="chat"))
    scheduled = await node.send(**sms("at noon", 2, "marketing", send_at="2027-01-13T12:01:00Z"))

    await step(world, BACK)
    await world.advance("70s", step="2s")

    assert await statuses(node, [collapsing, scheduled]) == ["sent", "scheduled"]


async def test_a_campaign_keeps_its_pace(world, tidings):
    campaign = await started(tidings, people(4), rate="1/s")

    await step(world, BACK)
    await world.advance("8s", step="1s")

    assert await campaign.state() == ("finished", {"sent": 4})


async def test_a_step_forward_takes_no_call_from_a_live_worker(world, gateway):
    gateway.answer = HANG
    nodes = [await world.start()]
    ids = await to_each(nodes[0], range(3), "marketing")
    nodes.append(await world.start())

    await step(world, HOUR)
    await world.advance("30s", step="1s")
    assert await statuses(nodes[1], ids) == ["sending"] * 3
    gateway.release()

    assert await statuses(nodes[1], ids) == ["sent"] * 3


@pytest.mark.parametrize("restart", [False, True], ids=["running", "while stopped"])
async def test_since_and_until_find_what_was_accepted_after_a_corrected_step_forward(world, restart):
    node = await world.start()
    await step(world, HOUR)
    await world.advance("2s", step="1s")
    await to_each(node, [1])
    if restart:
        await node.stop()
    await step(world, -HOUR)
    node = await world.start() if restart else node
    await world.advance("2s", step="1s")

    ids, now = await to_each(node, [2]), world.clock.now()

    assert await statuses(node, ids) == ["sent"]
    for wait in ("1s", "2h"):
        await world.advance(wait)
        found = await items(node, "/v1/notifications", since=to_text(now - MINUTE), until=to_text(now + MINUTE))
        assert [each["id"] for each in found] == ids
