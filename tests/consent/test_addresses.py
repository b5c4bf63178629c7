"""A no holds for the address, however a send names it."""

import pytest

from tests.campaigns.support import started
from tests.consent.support import MAIL, OPTED_OUT, SENT, choose, click, erase, link_from, mail, path_of
from tests.support.harness import ADA
from tidings.recipients import consent

HERS = {"email": ADA["email"].upper()}
OTHER = {"email": "other@example.com"}
SUPPRESSED = ("skipped", "suppressed")


async def test_one_who_left_a_campaign_is_not_reached_by_her_address_or_another_id(tidings, world, gateway):
    await started(tidings, "id,coupon\nada,A1\n")
    await world.settle()
    await click(tidings, path_of(gateway.taken[-1]["unsubscribe_url"]))
    await tidings.add_user("twin", **HERS)
    await tidings.add_user("bob", **OTHER)

    for recipient in ({"to": HERS}, {"user": "twin"}, {"user": "bob", "to": HERS}):
        fates = [await mail(tidings, kind, **recipient) for kind in ("marketing", "orders", "login")]
        assert fates == [OPTED_OUT, SENT, SENT]
    assert await mail(tidings, "marketing", user="bob") == SENT


@pytest.mark.parametrize(("channel", "address"), [("sms", ADA["phone"]), ("push", "token"), ("team.chat", "room")])
async def test_it_holds_on_every_channel(world, channel, address):
    node = await world.start(channels={"team.chat": {"providers": ["main"]}})
    await node.add_user(addresses={"team.chat": "room"}, **ADA)
    await node.post("/v1/users/ada/devices", token="token", platform="fcm")
    send = {"to": {channel: address}, "kind": "marketing", "content": {channel: {"text": "Offer"}}}
    assert await node.fate(await node.send(**send)) == SENT

    await choose(node, "marketing", False, channel=channel)
    assert await node.fate(await node.send(**send)) == OPTED_OUT


async def test_one_members_no_does_not_silence_a_room_for_another(world):
    node = await world.start(channels={"chat": {"providers": ["main"]}})
    for user in ("ada", "bob"):
        await node.add_user(user, addresses={"chat": "room"})
    await choose(node, "*", False)

    assert await node.fate(await node.send(user="bob", content={"chat": {"text": "Hello"}})) == SENT


async def test_it_stops_what_was_already_waiting(tidings):
    await tidings.post("/v1/lanes/email/bulk/pause")
    id = await tidings.send(to=HERS, kind="marketing", content=MAIL)
    assert await tidings.fate(id) == ("queued", None)
    await choose(tidings, "marketing", False)
    await tidings.post("/v1/lanes/email/bulk/resume")

    assert await tidings.fate(id) == OPTED_OUT


async def test_anothers_no_shows_on_the_page_and_gives_way_to_ones_own_later_yes(tidings):
    await tidings.add_user("twin", **HERS)
    link = await link_from(tidings, "marketing", user="twin")
    await choose(tidings, "marketing", False)
    assert "You are unsubscribed" in (await tidings.api.get(link)).text

    await choose(tidings, "marketing", True, "twin")
    assert [await mail(tidings, "marketing", user=user) for user in ("twin", "ada")] == [SENT, OPTED_OUT]


async def test_a_users_yes_is_no_consent_for_a_send_that_does_not_name_her(world):
    node = await world.start(kinds={"beta": {"consent": "opt_in"}})
    await node.add_user()
    await choose(node, "beta", True)

    assert await mail(node, "beta", to=HERS) == ("skipped", "no_consent")


async def test_it_stays_with_an_address_that_its_user_has_left(tidings):
    await choose(tidings, "marketing", False)
    await tidings.add_user(**OTHER)
    await tidings.add_user("bob", phone="+12025550177", **HERS)

    assert await mail(tidings, "marketing", to=HERS) == await mail(tidings, "marketing", user="bob") == OPTED_OUT
    assert await tidings.fate(await tidings.text("Offer", "bob", kind="marketing")) == SENT
    assert (await tidings.get("/v1/users/bob/preferences"))["preferences"] == []


async def test_a_click_holds_for_an_address_that_is_not_its_users_own(tidings):
    await click(tidings, await link_from(tidings, "marketing", user="ada", to=OTHER))

    assert await mail(tidings, "marketing", to=OTHER) == await mail(tidings, "marketing") == OPTED_OUT


async def test_an_erased_users_no_holds_for_her_address(tidings):
    await choose(tidings, "marketing", False)
    await erase(tidings)

    assert [await mail(tidings, kind, to=HERS) for kind in ("marketing", "orders")] == [OPTED_OUT, SENT]


@pytest.mark.parametrize("back", [{"to": HERS}, {"user": {"id": "new", **HERS}}, {"user": {"id": "ada", **OTHER}}])
@pytest.mark.parametrize("form", [{"List-Unsubscribe": "One-Click"}, {"action": "everything_off"}])
async def test_an_erased_users_click_is_kept(tidings, back, form):
    link = await link_from(tidings, "marketing", user="ada")
    await erase(tidings)
    await tidings.api.post(link, data=form)

    assert [await mail(tidings, kind, **back) for kind in ("marketing", "login")] == [OPTED_OUT, SENT]


async def test_an_erased_users_click_stops_what_was_already_waiting(tidings):
    link = await link_from(tidings, "marketing", user="ada")
    await erase(tidings)
    await tidings.post("/v1/lanes/email/bulk/pause")
    id = await tidings.send(to=HERS, kind="marketing", content=MAIL)
    assert await tidings.fate(id) == ("queued", None)
    await click(tidings, link)
    await tidings.post("/v1/lanes/email/bulk/resume")

    assert await tidings.fate(id) == OPTED_OUT


async def test_a_link_cannot_lift_a_complaint_that_came_after_its_click(tidings):
    link = await link_from(tidings, "marketing", to=OTHER)
    await click(tidings, link)
    await tidings.post("/v1/suppressions", channel="email", address=OTHER["email"], reason="complained")
    await tidings.api.post(link, data={"action": "resubscribe"})

    assert await mail(tidings, "marketing", to=OTHER) == SUPPRESSED


async def at_the_provider(node, act, kind, user=None):
    runtime, link = node.service.runtime, consent.Link(kind, "email", user, ADA["email"] if user else OTHER["email"])
    node.world.clock.advance("1s")
    await runtime.db.write(lambda tx: act(tx, runtime, link, "receipt from main"))


@pytest.mark.parametrize("kind", ["marketing", "login"])
@pytest.mark.parametrize("elsewhere", [None, "marketing", "*"])
@pytest.mark.parametrize("when", ["before", "after"])
async def test_a_resubscribe_at_the_provider_undoes_only_the_no_given_there(tidings, kind, elsewhere, when):
    if elsewhere and when == "before":
        await choose(tidings, elsewhere, False, channel="email")
    await at_the_provider(tidings, consent.unsubscribe, kind, "ada")
    if elsewhere and when == "after":
        await choose(tidings, elsewhere, False, channel="email")
    await at_the_provider(tidings, consent.resubscribe, kind, "ada")

    assert await mail(tidings, "marketing") == (OPTED_OUT if elsewhere else SENT)
    assert await mail(tidings, "orders") == (OPTED_OUT if elsewhere == "*" else SENT)


@pytest.mark.parametrize("also", [None, "unsubscribed", "complained", "bounced", "manual"])
async def test_a_resubscribe_at_the_provider_lifts_no_other_suppression(tidings, also):
    await at_the_provider(tidings, consent.unsubscribe, "marketing")
    if also:
        await tidings.post("/v1/suppressions", channel="email", address=OTHER["email"], reason=also, scope="optional")
    await at_the_provider(tidings, consent.resubscribe, "marketing")

    assert await mail(tidings, "marketing", to=OTHER) == (SUPPRESSED if also else SENT)
