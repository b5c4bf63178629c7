"""Receipts from the `http` provider, from the request to what they change."""

from itertools import permutations

import pytest
from structlog.testing import capture_logs

from tests.receipts.support import post, report, signed, suppressions
from tests.reliability.support import cut_off, delivery, in_turn, items, listen, sms, start_with_backup
from tests.support.gateway import DROP, HANG, SECRET
from tests.support.harness import ADA, problem
from tidings.model.time import MINUTE, SECOND

PHONE = ADA["phone"]


async def sent(tidings, text="hello", **request):
    """The ids of a notification and of its only delivery."""
    id = await tidings.text(text, **request)
    return id, (await delivery(tidings, id))["id"]


@pytest.mark.parametrize(
    ("event", "fate", "suppressed"),
    [
        ("delivered", ("delivered", None), []),
        ("failed", ("failed", "rejected"), []),
        ("soft_bounced", ("failed", "bounced"), []),
        ("bounced", ("failed", "bounced"), [("sms", PHONE, "bounced", "all")]),
        ("complained", ("delivered", None), [("sms", PHONE, "complained", "optional")]),
        ("opened", ("sent", None), []),
    ],
)
async def test_a_receipt_moves_the_status_and_feeds_suppressions(tidings, event, fate, suppressed):
    id, dlv = await sent(tidings)
    await report(tidings, event, id=dlv)

    assert (await tidings.fate(id), await suppressions(tidings)) == (fate, suppressed)


async def test_an_unsubscribe_turns_off_that_kind_on_that_channel(tidings):
    await report(tidings, "unsubscribed", id=(await sent(tidings, kind="marketing"))[1])

    assert await tidings.fate(await tidings.text("offer", kind="marketing")) == ("skipped", "opted_out")
    assert await tidings.fate(await tidings.text("shipped", kind="orders")) == ("sent", None)


async def test_a_bounce_outranks_a_delivery_in_any_order_and_counts_once(world):
    backend, webhooks = await listen(world, "delivery.failed")
    tidings = await world.start(webhooks=webhooks)
    orders = sorted(set(permutations(["bounced", "bounced", "delivered", "delivered"])))
    for user, order in enumerate(orders):
        id = await tidings.send(**sms("hello", user))
        for event in order:
            world.clock.advance("1s")
            await report(tidings, event, id=(await delivery(tidings, id))["id"])

        assert await tidings.fate(id) == ("failed", "bounced")
        assert [each["event"] for each in (await tidings.read(id))["timeline"]].count("receipt.bounced") == 1
    assert len(backend.calls) == len(orders)


@pytest.mark.parametrize("answer", [200, 503, DROP])
async def test_a_receipt_that_outruns_the_answer_stands(tidings, gateway, world, answer):
    gateway.answer = in_turn(HANG)
    id, dlv = await sent(tidings)
    await report(tidings, "delivered", id=dlv)
    gateway.release(answer)
    await world.advance("1m")

    assert (await tidings.fate(id), len(gateway.calls)) == (("delivered", None), 1)


@pytest.mark.parametrize(("kind", "meanwhile"), [("marketing", "uncertain"), ("orders", "retrying")])
async def test_a_receipt_settles_a_lost_answer(tidings, gateway, world, kind, meanwhile):
    gateway.answer = DROP
    id, dlv = await sent(tidings, kind=kind)
    assert await tidings.fate(id) == (meanwhile, None)
    await report(tidings, "delivered", id=dlv)
    await world.advance("1m")

    assert (await tidings.fate(id), len(gateway.calls)) == (("delivered", None), 1)


async def test_a_forged_stale_or_unsigned_receipt_is_401_and_changes_nothing(tidings, world):
    id, dlv = await sent(tidings)
    good = signed(tidings, "delivered", id=dlv)
    for request in (
        signed(tidings, "bounced", id=dlv, secret="whsec_" + "A" * 32),
        signed(tidings, "bounced", id=dlv, signed_at=world.clock.now() - 6 * MINUTE),
        good | {"content": good["content"].replace("delivered", "bounced")},
        {"content": good["content"]},
    ):
        assert "webhook-" in problem(await post(tidings, request), 401)

    assert "mian" in problem(await post(tidings, good, "mian"), 404)
    assert await tidings.fate(id) == ("sent", None)


async def test_a_provider_without_a_secret_takes_no_receipts(world):
    tidings = await world.start(providers={"main": {"secret": None}})

    assert "providers.main.secret" in problem(await post(tidings, signed(tidings, "delivered", id="dlv_1")), 401)


async def test_a_receipt_needs_no_key_and_is_acknowledged_only_once_stored(tidings):
    id, dlv = await sent(tidings)
    request, anyone = signed(tidings, "delivered", id=dlv), await tidings.client()
    with cut_off(tidings):
        problem(await anyone.post("/v1/receipts/main", **request), 503)
    assert (await anyone.post("/v1/receipts/main", **request)).is_success

    assert (await tidings.get(f"/v1/notifications/{id}"))["status"] == "delivered"


async def test_a_provider_has_no_say_over_what_it_was_never_given(world):
    tidings, _ = await start_with_backup(world)
    id, dlv = await sent(tidings)
    await report(tidings, "bounced", "backup", id=dlv)
    await report(tidings, "bounced", id="not ours")

    assert (await tidings.fate(id), await suppressions(tidings)) == (("sent", None), [])


async def test_only_the_current_providers_failure_counts(world, gateway):
    tidings, _ = await start_with_backup(world)
    gateway.answer = DROP
    id, dlv = await sent(tidings)
    await report(tidings, "failed", id=dlv)
    assert await tidings.fate(id) == ("sent", None)

    await report(tidings, "failed", "backup", id=dlv)
    assert await tidings.fate(id) == ("failed", "rejected")


async def test_five_soft_bounces_in_a_row_suppress_and_a_delivery_breaks_the_row(tidings):
    for event in ["soft_bounced"] * 4 + ["delivered"] + ["soft_bounced"] * 5:
        assert await suppressions(tidings) == []
        _, dlv = await sent(tidings)
        await report(tidings, event, id=dlv)
        await report(tidings, event, id=dlv, detail="Said again.")

    assert await suppressions(tidings) == [("sms", PHONE, "bounced", "all")]


async def test_a_deferral_is_tried_again_once_and_its_repeats_are_not_held_against_that_try(tidings, gateway, world):
    id, dlv = await sent(tidings)
    at = world.clock.now()
    await report(tidings, "deferred", id=dlv, at=at)
    await world.advance("5s")
    await report(tidings, "deferred", id=dlv, at=at)
    await report(tidings, "deferred", id=dlv, at=at + SECOND, detail="The second segment.")
    await world.advance("5s")
    assert (await tidings.fate(id), len(gateway.calls)) == (("sent", None), 2)

    await report(tidings, "deferred", id=dlv, detail="No signal.")
    await world.advance("1m")
    assert (await tidings.fate(id), len(gateway.calls)) == (("failed", "rejected"), 2)
    assert (await tidings.read(id))["timeline"][-1]["detail"] == "No signal."


async def test_a_deferral_fails_over_at_once(world, gateway):
    tidings, backup = await start_with_backup(world)
    id, dlv = await sent(tidings)
    await report(tidings, "deferred", id=dlv)
    await report(tidings, "deferred", id=dlv, detail="Said again.")
    await world.advance("1m")

    assert (await tidings.fate(id), gateway.texts, backup.texts) == (("sent", None), ["hello"], ["hello"])


async def test_a_deferred_delivery_rejoins_its_line_at_the_back(tidings, gateway, world):
    _, dlv = await sent(tidings, "first")
    await tidings.post("/v1/providers/main/pause")
    await tidings.text("second")
    await tidings.text("third")
    await report(tidings, "deferred", id=dlv)
    await world.advance("5s")
    await tidings.post("/v1/providers/main/resume")
    await world.settle()

    assert gateway.texts == ["first", "second", "third", "first"]


async def test_a_deferral_neither_revives_a_sensitive_message_nor_undoes_a_delivery(world, gateway):
    tidings = await world.start(kinds={"login": {"sensitive": True}})
    await tidings.add_user()
    (code, first), (order, second) = await sent(tidings, kind="login"), await sent(tidings)
    await report(tidings, "delivered", id=second)
    for dlv in (first, second):
        await report(tidings, "deferred", id=dlv)
    await world.advance("1m")

    assert [await tidings.fate(id) for id in (code, order)] == [("failed", "rejected"), ("delivered", None)]
    assert len(gateway.calls) == 2


@pytest.mark.parametrize("by_receipt", [False, True])
async def test_a_dead_token_is_dropped_alone(tidings, gateway, world, by_receipt):
    for token in ("dead", "alive"):
        await tidings.post("/v1/users/ada/devices", token=token, platform="fcm")
    gateway.answer = lambda data: 410 if data["to"] == "dead" and not by_receipt else 200
    await tidings.read(await tidings.send(user="ada", content={"push": {"text": "hi"}}))
    if by_receipt:
        await report(tidings, "bounced", id=next(data["id"] for data in gateway.taken if data["to"] == "dead"))

    assert [each["token"] for each in await items(tidings, "/v1/users/ada/devices")] == ["alive"]
    assert await suppressions(tidings) == []


@pytest.mark.parametrize("number", [PHONE, "+1 (202) 555-0142"])
async def test_stop_silences_the_number_until_start_and_a_repeat_changes_nothing(tidings, number):
    stop = signed(tidings, "unsubscribed", to=number, at=False)
    await post(tidings, stop)
    assert await suppressions(tidings) == [("sms", PHONE, "unsubscribed", "all")]
    assert await tidings.fate(await tidings.text("code", kind="login")) == ("skipped", "suppressed")

    await report(tidings, "resubscribed", to=number, at=False)
    await post(tidings, stop)
    assert await tidings.fate(await tidings.text("code", kind="login")) == ("sent", None)

    await report(tidings, "unsubscribed", to=number, at=False)
    assert await suppressions(tidings) == [("sms", PHONE, "unsubscribed", "all")]


async def test_start_lifts_neither_a_later_stop_nor_an_operators_block(tidings, world):
    await report(tidings, "unsubscribed", to=PHONE)
    await report(tidings, "resubscribed", to=PHONE, at=world.clock.now() - MINUTE)
    await tidings.post("/v1/suppressions", channel="sms", address="+12025550199", reason="manual")
    await report(tidings, "resubscribed", to="+12025550199")

    assert sorted(reason for _, _, reason, _ in await suppressions(tidings)) == ["manual", "unsubscribed"]


async def test_a_secret_echoed_in_a_receipt_reaches_no_log_timeline_or_webhook(world):
    backend, webhooks = await listen(world, "delivery.failed")
    with capture_logs() as logs:
        tidings = await world.start(webhooks=webhooks)
        await tidings.add_user()
        id, dlv = await sent(tidings)
        await report(tidings, "failed", id=dlv, detail=f"Signed with {SECRET}")

    assert backend.calls[0].data["detail"] == "Signed with [hidden]"
    assert SECRET[6:] not in str([logs, await tidings.read(id)])
