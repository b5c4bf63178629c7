"""A receipt acts on the attempt that it is about, whatever has happened to the delivery since."""

import pytest

from tests.receipts.support import report, suppressions
from tests.reliability.support import cut_off, delivery, in_turn, start_with_backup
from tests.support.gateway import DROP, HANG
from tests.support.harness import ADA
from tidings.service import Duties

OLD, NEW = "ada@example.com", "ada@example.org"
MAIL = {"user": "ada", "content": {"email": {"subject": "Hi", "text": "Hi"}}}


async def sent_to_both(tidings, gateway):
    """The old address got no answer, and the new one took it. Returns its ids, and when the first was tried."""
    gateway.answer, began = in_turn(DROP), tidings.world.clock.now()
    id = await tidings.send(**MAIL)
    await tidings.world.settle()
    await tidings.add_user(email=NEW)
    await tidings.world.advance("5s")
    assert [call.data["to"] for call in gateway.calls] == [OLD, NEW]
    return id, gateway.calls[0].data["id"], began


async def test_each_attempt_keeps_its_provider_and_its_address(tidings, gateway):
    id, _, _ = await sent_to_both(tidings, gateway)

    assert (await delivery(tidings, id))["attempted"] == [
        {"provider": "main", "to": address, "reference": None} for address in (OLD, NEW)
    ]


@pytest.mark.parametrize("known_by", ["address", "time"])
async def test_a_bounce_of_the_first_attempt_suppresses_the_address_that_it_had(tidings, gateway, known_by):
    id, dlv, began = await sent_to_both(tidings, gateway)
    await report(tidings, "bounced", id=dlv, **({"to": OLD.upper()} if known_by == "address" else {"at": began}))

    assert await suppressions(tidings) == [("email", OLD, "bounced", "all")]
    assert await tidings.fate(id) == ("sent", None)


async def test_each_attempt_can_bounce(tidings, gateway):
    id, dlv, _ = await sent_to_both(tidings, gateway)
    for address in (OLD, NEW):
        await report(tidings, "bounced", id=dlv, to=address)

    assert sorted(address for _, address, _, _ in await suppressions(tidings)) == [OLD, NEW]
    assert await tidings.fate(id) == ("failed", "bounced")


async def test_a_bounce_that_could_be_of_either_suppresses_neither_and_says_so(tidings, gateway):
    id, dlv, _ = await sent_to_both(tidings, gateway)
    await report(tidings, "bounced", id=dlv)

    assert (await tidings.fate(id), await suppressions(tidings)) == (("sent", None), [])
    assert "does not say which" in (await tidings.read(id))["timeline"][-1]["detail"]


async def test_a_complaint_that_could_be_of_either_holds_for_both(tidings, gateway):
    _, dlv, _ = await sent_to_both(tidings, gateway)
    await report(tidings, "complained", id=dlv)

    assert sorted(address for _, address, _, _ in await suppressions(tidings)) == [OLD, NEW]


async def test_a_lapsed_claim_keeps_the_address_that_it_went_to(world, gateway):
    tidings = await world.start(Duties(roles=["api", "router", "scheduler"]))
    await tidings.add_user()
    frozen = await world.start(Duties(roles=["worker"]), providers={"main": {"timeout": "2m"}})
    gateway.answer = HANG
    id = await tidings.send(**MAIL, kind="marketing")
    await world.advance("1s")
    with cut_off(frozen):
        await tidings.add_user(email=NEW)
        await world.advance("12s", step="2s")
        lapsed = await delivery(tidings, id)
        await report(tidings, "bounced", id=lapsed["id"])

    assert (lapsed["status"], lapsed["to"]) == ("uncertain", OLD)
    assert await suppressions(tidings) == [("email", OLD, "bounced", "all")]


async def test_a_delivery_that_expired_while_retrying_keeps_the_address_that_it_went_to(tidings, gateway, world):
    gateway.answer = DROP
    id = await tidings.send(**MAIL, expires_in="500ms")
    await world.settle()
    await tidings.add_user(email=NEW)
    await world.advance("5s")
    await report(tidings, "bounced", id=(await delivery(tidings, id))["id"])

    assert await suppressions(tidings) == [("email", OLD, "bounced", "all")]


async def test_a_text_that_the_carrier_gives_up_on_is_tried_once_more_and_both_are_counted(world, gateway):
    tidings = await world.start(channels={"sms": {"daily_limit": 2}})
    await tidings.add_user()
    id = await tidings.text("hello")
    for _ in range(3):
        await report(tidings, "deferred", id=(await delivery(tidings, id))["id"], detail="No signal.")
        await world.advance("1m")

    assert (await tidings.fate(id), len(gateway.calls)) == (("failed", "rejected"), 2)
    assert await tidings.fate(await tidings.text("over the limit")) == ("scheduled", "capped")


@pytest.mark.parametrize(("first_answer", "next_is"), [(503, "sent"), (DROP, "scheduled")])
async def test_a_retry_counts_against_the_daily_limit_if_the_first_may_have_been_billed(
    world, gateway, first_answer, next_is
):
    tidings = await world.start(channels={"sms": {"daily_limit": 2}})
    await tidings.add_user()
    gateway.answer = in_turn(first_answer)
    await tidings.text("twice")
    await world.advance("5s")

    assert (await delivery(tidings, await tidings.text("next")))["status"] == next_is


async def test_a_failure_through_one_provider_and_a_bounce_through_another_go_to_their_own_attempts(world, gateway):
    tidings, backup = await start_with_backup(world)
    gateway.answer = HANG
    id = await tidings.text("hello")
    await world.settle()
    await tidings.add_user(phone="+12025550199")
    gateway.release(DROP)
    await report(tidings, "bounced", id=(await delivery(tidings, id))["id"])

    assert [data["to"] for data in backup.taken] == ["+12025550199"]
    assert await suppressions(tidings) == [("sms", ADA["phone"], "bounced", "all")]


async def test_a_resubscribe_at_the_provider_undoes_an_unsubscribe_there(tidings):
    dlv = (await delivery(tidings, await tidings.text("offer", kind="marketing")))["id"]
    for event, fate in [("unsubscribed", "skipped"), ("resubscribed", "sent"), ("unsubscribed", "skipped")]:
        tidings.world.clock.advance("1s")
        await report(tidings, event, id=dlv)
        assert (await delivery(tidings, await tidings.text("offer", kind="marketing")))["status"] == fate
