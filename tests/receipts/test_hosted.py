"""Receipts from hosted providers, in their own formats."""

from urllib.parse import parse_qs, urldefrag, urlsplit

import pytest
from structlog.testing import capture_logs
from twilio.request_validator import RequestValidator

from tests.providers import test_fcm, test_mailgun
from tests.providers.test_twilio import CREATED, OPTIONS, TOKEN, error
from tests.providers.test_whatsapp import SID
from tests.receipts.support import suppressions
from tests.reliability.support import delivery, items
from tests.support.harness import ADA, problem
from tidings.providers.conformance.http_server import Answer, HttpServer

PHONE = ADA["phone"]


@pytest.fixture
async def far_side(world):
    return await world.stack.enter_async_context(HttpServer(CREATED))


async def start(world, far_side, channel="sms", provider=OPTIONS | {"type": "twilio"}, **sections):
    providers = {"hosted": provider | {"endpoint": far_side.address}}
    tidings = await world.start(providers=providers, channels={channel: {"providers": ["hosted"]}}, **sections)
    await tidings.add_user()
    return tidings


async def call_back(tidings, url=None, key=TOKEN, **fields):
    """As Twilio would, through a proxy that leads from the public URL to the service."""
    url = url or f"{tidings.url}/v1/receipts/hosted"
    headers = {"X-Twilio-Signature": RequestValidator(key).compute_signature(url, fields)}
    local = urlsplit(url)._replace(scheme="", netloc="").geturl()
    return await tidings.api.post(local, data=fields, headers=headers)


async def reply(tidings, text, sid):
    assert (await call_back(tidings, MessageSid=sid, From=PHONE, Body=text)).is_success


async def test_twilio_reports_to_the_url_that_it_was_given(world, far_side):
    tidings = await start(world, far_side, server={"public_url": "https://notify.example.com"})
    id = await tidings.text("hello")
    await world.settle()
    url = urldefrag(parse_qs(far_side.requests[0].body.decode())["StatusCallback"][0]).url

    problem(await call_back(tidings, url, "another key", MessageSid="SM1", MessageStatus="failed"), 401)
    await call_back(tidings, url, MessageSid="SM1", MessageStatus="delivered")
    await call_back(tidings, url, MessageSid="SM1", MessageStatus="sent")
    assert await tidings.fate(id) == ("delivered", None)


@pytest.mark.parametrize("early", [False, True])
async def test_a_receipt_finds_its_delivery_by_the_providers_reference(world, far_side, early):
    tidings = await start(world, far_side)
    if early:
        await tidings.post("/v1/providers/hosted/pause")
    id = await tidings.text("hello")
    await world.settle()
    for sid, status in [("SM1", "delivered"), ("SM1", "delivered"), ("SM2", "failed")]:
        assert (await call_back(tidings, MessageSid=sid, MessageStatus=status)).is_success
    await tidings.stop()
    tidings = await start(world, far_side)
    await tidings.post("/v1/providers/hosted/resume")

    events = [each["event"] for each in (await tidings.read(id))["timeline"]]
    assert events[-3:] == ["sent", "receipt.delivered", "delivered"]


async def test_a_carrier_problem_is_tried_again_once(world, far_side):
    tidings = await start(world, far_side)
    far_side.answer = lambda _: Answer(201, {"sid": f"SM{len(far_side.requests)}"})
    id = await tidings.text("hello")
    for sid, status in [("SM1", "sent"), ("SM1", "sent"), ("SM2", "failed"), ("SM1", "failed"), ("SM2", "failed")]:
        await world.settle()
        await call_back(tidings, MessageSid=sid, MessageStatus="undelivered", ErrorCode="30003")
        await world.advance("1m")

        assert ((await tidings.fate(id))[0], len(far_side.requests)) == (status, 2)


async def test_stop_and_start_take_turns_and_other_replies_do_nothing(world, far_side):
    tidings = await start(world, far_side)
    stopped = [("sms", PHONE, "unsubscribed", "all")]
    for text, sid, then in [
        ("stop by at six", "0", []),
        ("Stop.", "1", stopped),
        ("START", "2", []),
        ("Stop.", "1", []),
        ("Stop.", "3", stopped),
    ]:
        await reply(tidings, text, sid)
        assert await suppressions(tidings) == then


async def test_start_lifts_an_opt_out_that_twilio_knew_of_first(world, far_side):
    tidings = await start(world, far_side)
    far_side.answer = error(21610)
    assert await tidings.fate(await tidings.text("one")) == ("failed", "recipient_gone")
    assert await tidings.fate(await tidings.text("two")) == ("skipped", "suppressed")

    far_side.answer = CREATED
    await reply(tidings, "START", "SM9")
    assert await tidings.fate(await tidings.text("three")) == ("sent", None)


async def test_echoed_credentials_reach_no_log_alert_or_timeline(world, far_side):
    far_side.answer = lambda request: Answer(401, f"Who is {request.headers['authorization']}, or {TOKEN}?")
    with capture_logs() as logs:
        tidings = await start(world, far_side)
        notification = await tidings.read(await tidings.text("hello"))
    shown = str([logs, notification, await items(tidings, "/v1/alerts"), await items(tidings, "/v1/providers")])

    assert shown.count("Who is") == 4
    assert TOKEN not in shown
    assert far_side.requests[0].headers["authorization"][-30:] not in shown


@pytest.mark.parametrize(("kind", "status", "suppressed"), [("AutoResponder", "sent", 0), ("HardBounce", "failed", 1)])
async def test_an_auto_reply_reported_as_a_bounce_suppresses_nobody(world, far_side, kind, status, suppressed):
    postmark = {"type": "postmark", "server_token": "t0ken", "from": "shop@example.com", "webhook_password": "open"}
    tidings = await start(world, far_side, "email", postmark)
    id = await tidings.send(user="ada", content={"email": {"subject": "hi", "text": "hi"}})
    await world.settle()
    record = {"RecordType": "Bounce", "Type": kind, "Metadata": far_side.requests[0].json()["Metadata"]}
    assert (await tidings.api.post("/v1/receipts/hosted", json=record, auth=("tidings", "open"))).is_success

    assert ((await delivery(tidings, id))["status"], len(await suppressions(tidings))) == (status, suppressed)


async def test_fcm_drops_the_unregistered_token_but_not_one_whose_message_was_invalid(world, far_side):
    answers = {"one": test_fcm.refusal(400, "INVALID_ARGUMENT"), "two": test_fcm.refusal(404, "UNREGISTERED")}
    far_side.answer = lambda request: answers[request.json()["message"]["token"]]
    far_side.routes["/token"] = Answer(200, {"access_token": test_fcm.ACCESS, "expires_in": 3599})
    tidings = await start(world, far_side, "push", {"type": "fcm", **test_fcm.account(far_side.address)})
    for token in answers:
        await tidings.post("/v1/users/ada/devices", token=token, platform="fcm")
    await tidings.send(user="ada", content={"push": {"text": "hi"}})

    assert [each["token"] for each in await items(tidings, "/v1/users/ada/devices")] == ["one"]
    assert len(far_side.requests) == 2


@pytest.mark.store("sqlite")
async def test_a_stop_on_whatsapp_silences_whatsapp_alone(world, far_side):
    channels = {name: {"providers": ["hosted"]} for name in ("sms", "whatsapp")}
    providers = {"hosted": OPTIONS | {"type": "twilio", "endpoint": far_side.address}}
    tidings = await world.start(providers=providers, channels=channels)
    await tidings.add_user(**ADA, addresses={"whatsapp": "whatsapp:+1 (202) 555-0142"})
    await tidings.add_template("shipped", whatsapp={"content_sid": SID, "content_variables": {"1": "{{ order }}"}})
    assert await tidings.fate(await tidings.send(user="ada", template="shipped", data={"order": 7})) == ("sent", None)
    sent = parse_qs(far_side.requests[0].body.decode())
    assert (sent["To"], sent["ContentVariables"]) == ([f"whatsapp:{PHONE}"], ['{"1":"7"}'])

    await call_back(tidings, MessageSid="SM8", From=f"whatsapp:{PHONE}", Body="Stop", SmsStatus="received")
    assert await suppressions(tidings) == [("whatsapp", PHONE, "unsubscribed", "all")]
    assert (await tidings.fate(await tidings.send(user="ada", template="shipped", data={"order": 8})))[0] != "sent"
    await call_back(tidings, MessageSid="SM9", From=f"whatsapp:{PHONE}", Body="Start")
    await reply(tidings, "STOP", "SM10")
    assert await suppressions(tidings) == [("sms", PHONE, "unsubscribed", "all")]


@pytest.mark.store("sqlite")
async def test_a_stop_on_whatsapp_does_nothing_where_twilio_carries_only_texts(world, far_side):
    tidings = await start(world, far_side)

    assert (await call_back(tidings, MessageSid="SM8", From=f"whatsapp:{PHONE}", Body="STOP")).is_success

    assert await suppressions(tidings) == []


async def test_a_mailgun_signature_is_good_for_one_event(world, far_side):
    far_side.answer = test_mailgun.SENT
    options = test_mailgun.OPTIONS | {"type": "mailgun", "webhook_signing_key": test_mailgun.SIGNING_KEY}
    tidings = await start(world, far_side, "email", options)
    id = await tidings.send(user="ada", content={"email": {"subject": "Hi", "text": "Hi"}})
    [sent] = (await tidings.read(id))["deliveries"]
    first, second = (test_mailgun.signature(world.clock.now()) for _ in range(2))
    bounce = test_mailgun.failure("suppress-bounce", 605, delivery=sent["id"])

    async def post(signature, event):
        body = test_mailgun.posted(signature, event).body
        assert (await tidings.api.post("/v1/receipts/hosted", content=body)).is_success
        return await tidings.fate(id)

    assert await post(first, test_mailgun.event("delivered", sent["id"])) == ("delivered", None)
    assert await post(first, bounce) == ("delivered", None)
    assert await post(second, bounce) == ("failed", "bounced")
