"""What becomes of a message, and of the next one, after a hosted provider's error."""

import sys
from pathlib import Path

import pytest
import tomli_w

from tests.cli.support import run
from tests.providers import test_postmark, test_sendgrid
from tests.providers.test_twilio import CREATED, OPTIONS, error
from tests.receipts.support import suppressions
from tests.reliability.support import sms
from tidings.providers.conformance import Answer

SENDGRID = test_sendgrid.OPTIONS | {"type": "sendgrid", "verification_key": test_sendgrid.PUBLIC}
POSTMARK = test_postmark.OPTIONS | {"type": "postmark", "webhook_password": "hook-password"}
ADA = "ada@example.com"


async def start(world, server, channel, provider):
    providers = {"hosted": provider | {"endpoint": server.address}}
    node = await world.start(providers=providers, channels={channel: {"providers": ["hosted"]}})
    await node.add_user()
    return node


async def mail(node, kind):
    id = await node.send(user="ada", kind=kind, content={"email": {"subject": "Hi", "text": "Hi"}})
    await node.world.settle()
    return id


async def call_back(node, callback):
    reply = await node.api.post("/v1/receipts/hosted", headers=callback.headers, content=callback.body)
    assert reply.is_success, reply.text


async def sendgrid_reports(node, **event):
    now = node.world.clock.now()
    await call_back(node, test_sendgrid.signed([{"email": ADA, "timestamp": now // 1000, **event}], at=now))


@pytest.fixture
async def tidings(world, server):
    return await start(world, server, "sms", OPTIONS | {"type": "twilio"})


@pytest.mark.parametrize(("code", "fate"), [(21408, ("failed", "rejected")), (21703, ("retrying", None))])
async def test_texts_that_cannot_go_to_one_country_hold_up_no_other(world, tidings, server, code, fate):
    server.answer = lambda request: error(code) if b"Body=abroad" in request.body else CREATED
    abroad = await tidings.send_batch(sms("abroad", user) for user in range(30))
    await world.settle()

    assert await tidings.fate(await tidings.text("at home")) == ("sent", None)
    assert {await tidings.fate(id) for id in abroad} == {fate}
    assert (len(server.requests), await suppressions(tidings)) == (31, [])


async def test_a_text_waits_until_the_account_is_put_right(world, tidings, server):
    server.answer = error(21704)
    id = await tidings.text("hello")
    await world.advance("3h", "1h")
    server.answer = CREATED
    await world.advance("1h")

    assert await tidings.fate(id) == ("sent", None)


async def test_a_bulk_text_that_met_a_gateway_timeout_is_not_sent_again(world, tidings, server):
    server.answer = Answer(504)
    id = await tidings.text("sale", kind="marketing")
    await world.advance("10m", "2m")

    assert (await tidings.fate(id), len(server.requests)) == (("uncertain", None), 1)


async def test_mail_that_sendgrid_dropped_for_a_complaint_fails_and_login_codes_still_go(world, server):
    tidings = await start(world, server, "email", SENDGRID)
    id = await mail(tidings, "marketing")
    tag = server.requests[0].json()["custom_args"]
    await sendgrid_reports(tidings, event="dropped", reason="Spam Reporting Address", **tag)

    assert await tidings.fate(id) == ("failed", "rejected")
    assert await suppressions(tidings) == [("email", ADA, "complained", "optional")]
    assert await tidings.fate(await mail(tidings, "login")) == ("sent", None)
    assert ["mail_settings" in each.json() for each in server.requests] == [False, True]


@pytest.mark.parametrize(("traced", "fate"), [(True, ("failed", "bounced")), (False, ("sent", None))])
async def test_a_late_sendgrid_bounce_suppresses_the_address(world, server, traced, fate):
    tidings = await start(world, server, "email", SENDGRID)
    id = await mail(tidings, "orders")
    message_id = {"smtp-id": server.requests[0].json()["headers"]["Message-ID"]} if traced else {}
    await sendgrid_reports(tidings, event="bounce", type="bounce", **message_id)

    assert (await tidings.fate(id), await suppressions(tidings)) == (fate, [("email", ADA, "bounced", "all")])


async def test_a_resubscribe_at_sendgrid_turns_the_kind_back_on(world, server):
    tidings = await start(world, server, "email", SENDGRID)
    await mail(tidings, "marketing")
    for event, status in [("group_unsubscribe", "skipped"), ("group_resubscribe", "sent")]:
        await sendgrid_reports(tidings, event=event, **server.requests[0].json()["custom_args"])
        assert (await tidings.fate(await mail(tidings, "marketing")))[0] == status


async def test_someone_inactive_at_postmark_gets_login_codes_and_the_rest_once_reactivated(world, server):
    tidings = await start(world, server, "email", POSTMARK)
    server.answer = test_postmark.error(406)
    assert await tidings.fate(await mail(tidings, "orders")) == ("failed", "rejected")

    server.answer = test_postmark.SENT
    assert await tidings.fate(await mail(tidings, "orders")) == ("skipped", "suppressed")
    assert await tidings.fate(await mail(tidings, "login")) == ("sent", None)
    await call_back(
        tidings, test_postmark.posted("SubscriptionChange", Recipient=ADA, SuppressSending=False, Metadata={})
    )
    assert await tidings.fate(await mail(tidings, "orders")) == ("sent", None)


async def test_a_trial_send_says_that_the_recipient_is_restricted(world, server):
    server.answer = error(21608)
    twilio = OPTIONS | {"type": "twilio", "endpoint": server.address}
    sections = {"providers": {"twilio": twilio}, "channels": {"sms": {"providers": ["twilio"]}}}
    (world.directory / "tidings.toml").write_text(tomli_w.dumps(sections))
    trial = await run(
        Path(sys.executable).with_name("tidings"), "check", "--send-to", "+12025550142", cwd=world.directory
    )

    assert "FAILED  twilio does not let this account write to this recipient" in trial.out
