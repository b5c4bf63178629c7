"""A campaign's reads, clicks and unsubscribes."""

import asyncio

import pytest

from tests.campaigns.support import people, started
from tests.cli.conftest import cli, local
from tests.reports.support import TRACKED, counts, links_in, unsubscribe
from tests.support.harness import ok
from tidings.features.campaigns import engagement

__all__ = ["cli", "local"]

SHOP = "https://shop.example.com"
MAIL = {"subject": "News", "text": f"{SHOP}/sale {SHOP}/for/{{{{ user.email }}}} {{{{ unsubscribe_url }}}}"}


@pytest.fixture
async def tidings(world):
    return await world.start(kinds=TRACKED)


@pytest.fixture
async def campaign(tidings):
    campaign = await started(tidings, people(4), template={"email": MAIL})
    await tidings.world.settle()
    return campaign


@pytest.fixture
def mails(campaign, gateway):
    return sorted(gateway.taken, key=lambda data: data["to"])


async def clicks_of(campaign):
    return [(each["url"], each["clicks"]) for each in (await campaign.look())["links"]]


async def test_each_recipient_counts_once_for_an_action_and_once_for_a_link(tidings, campaign, mails, cli):
    (sale, own, _), second_sale = links_in(mails[0]), links_in(mails[1])[0]
    await asyncio.gather(*(tidings.api.get(link) for link in (sale, sale, own, second_sale)))
    await tidings.post(f"/v1/notifications/{mails[2]['notification']}/read")
    for _ in range(2):
        await unsubscribe(tidings.api, mails[1])

    view, done = await campaign.look(), {"read": 3, "clicked": 2, "unsubscribed": 1}
    assert {name: view[name] for name in done} == done
    assert await counts(tidings, "campaign") == {campaign.id: {"sent": 4, **done}}
    assert await clicks_of(campaign) == [(f"{SHOP}/sale", 2), (f"{SHOP}/for/u0000@example.com", 1)]
    assert [list(row.items())[-3:] for row in await campaign.results()] == [
        list(zip(done, cells, strict=True))
        for cells in (["yes", "yes", ""], ["yes", "yes", "yes"], ["yes", "", ""], ["", "", ""])
    ]
    lines = [line.split() for line in (await cli(f"campaigns show {campaign.id}")).ok.splitlines()]
    assert all(each in lines for each in (["clicked", "2"], ["2", f"{SHOP}/sale"]))


async def test_links_past_the_limit_are_counted_together(tidings, campaign, mails, monkeypatch):
    monkeypatch.setattr(engagement, "MAX_LINKS", 2)
    for link in [link for data in mails for link in links_in(data)[:2]] * 2:
        await tidings.api.get(link)

    assert await clicks_of(campaign) == [(f"{SHOP}/sale", 4), (f"{SHOP}/for/u0000@example.com", 1), (None, 3)]


async def test_a_long_link_is_cut(tidings, gateway):
    url = f"{SHOP}/{'é' * 900}"
    campaign = await started(tidings, people(1), template={"email": {"subject": "News", "text": url}})
    await tidings.world.settle()
    await tidings.api.get(links_in(gateway.taken[0])[0])

    assert await clicks_of(campaign) == [(url[:500], 1)]


async def test_a_users_links_are_exported_and_erasure_leaves_the_counts_without_them(tidings, campaign, mails):
    for link in [*links_in(mails[0])[:2], links_in(mails[1])[0]]:
        await tidings.api.get(link)
    followed = (await tidings.get("/v1/users/u0000/export"))["links_followed"]
    assert [each["url"] for each in followed] == [f"{SHOP}/sale", f"{SHOP}/for/u0000@example.com"]

    ok(await tidings.api.delete("/v1/users/u0000"))
    assert (await tidings.api.get(links_in(mails[0])[1])).status_code == 302

    assert await clicks_of(campaign) == [(f"{SHOP}/sale", 2), (None, 1)]
    assert (await campaign.look())["clicked"] == 2
