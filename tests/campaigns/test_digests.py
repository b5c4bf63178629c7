"""Pausing or cancelling a campaign reaches its items in digests that have not left."""

import pytest

from tests.campaigns.support import people, started
from tests.support.gateway import HANG

LIST = "{{ count }}:{% for item in items %} {{ item.data.coupon }}{% endfor %}"
OWN = {"user": "u0000", "template": "offer", "data": {"coupon": "own"}}


@pytest.fixture
async def node(world):
    node = await world.start(kinds={"marketing": {"digest": {"template": "digest", "window": "1h"}}})
    await node.add_template("digest", email={"subject": "News", "text": LIST})
    return node


@pytest.fixture
async def campaign(node):
    """Two recipients, gathered. The first's digest also has an item that is no part of the campaign."""
    campaign = await started(node, people(2))
    await node.world.settle()
    await node.read(await node.send(**OWN))
    return campaign


@pytest.fixture(params=["gathering", "queued"])
async def stage(request, world, node, campaign):
    """The digests are still open, or they have closed and wait in their lane."""
    await node.post("/v1/lanes/email/bulk/pause")
    if request.param == "queued":
        await world.advance("1h")


async def let_digests_leave(node):
    await node.post("/v1/lanes/email/bulk/resume")
    await node.world.advance("1h")


async def test_a_campaign_runs_until_its_digests_have_left(world, campaign, gateway):
    assert await campaign.state() == ("running", {"skipped": 2})

    await world.advance("1h")

    assert sorted(gateway.texts) == ["1: for-u0001", "2: for-u0000 own"]
    assert await campaign.state() == ("finished", {"skipped": 2})


async def test_cancelling_takes_its_items_out_at_once(node, campaign, stage, gateway):
    await campaign.act("cancel")

    assert await campaign.state() == ("cancelled", {"cancelled": 2})
    assert (await campaign.look())["ended_at"]
    await let_digests_leave(node)
    assert gateway.texts == ["1: own"]


async def test_a_pause_holds_its_items_for_a_later_digest(world, node, campaign, stage, gateway):
    await campaign.act("pause")
    await let_digests_leave(node)
    assert (gateway.texts, await campaign.state()) == (["1: own"], ("paused", {"scheduled": 2}))

    await campaign.act("resume")
    await world.advance("1h")

    assert sorted(gateway.texts[1:]) == ["1: for-u0000", "1: for-u0001"]
    assert await campaign.state() == ("finished", {"skipped": 2})


async def test_a_pause_that_ends_before_the_digest_leaves_changes_nothing(node, campaign, stage, gateway):
    await campaign.act("pause")
    await campaign.act("resume")

    await let_digests_leave(node)

    assert sorted(gateway.texts) == ["1: for-u0001", "2: for-u0000 own"]


async def test_a_digest_that_was_in_flight_is_retried_without_the_cancelled_items(world, campaign, gateway):
    gateway.answer = HANG
    await world.advance("1h")
    await campaign.act("cancel")
    assert await campaign.state() == ("cancelled", {"skipped": 2})

    gateway.answer = 200
    gateway.release(503)
    await world.advance("10m", step="1m")

    assert gateway.texts == ["1: own"]
    assert await campaign.state() == ("cancelled", {"cancelled": 2})


async def test_an_item_past_the_first_hundred_is_taken_out_of_the_count(world, node, gateway):
    await node.add_user("u0000", email="u0000@example.com")
    await node.add_template("offer", "marketing", email={"subject": ".", "text": "."})
    await node.send_batch([OWN] * 100)
    await world.settle()
    campaign = await started(node, people(1))
    await world.settle()

    await campaign.act("pause")
    await world.advance("1h")

    assert gateway.texts == ["100:" + " own" * 100]


async def test_a_campaign_finishes_though_its_recipients_were_erased_or_their_items_cancelled(node, campaign):
    [_, second] = await campaign.results()
    await node.api.delete("/v1/users/u0000")
    await node.post(f"/v1/notifications/{second['notification']}/cancel")

    assert await campaign.state() == ("finished", {"cancelled": 2})
