import json

import pytest
from standardwebhooks import Webhook

from tests.support.gateway import SECRET
from tidings.config import ConfigError
from tidings.model.messages import Attachment
from tidings.model.problems import Unauthorized
from tidings.model.templates import Content
from tidings.model.time import HOUR, to_datetime
from tidings.providers import Callback
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

OPTIONS = {"api_key": "re_made_up_for_this_test", "from": "Shop <hello@example.com>"}
MAIL = sample_message("email", "ada@example.com")
SENT = Answer(200, {"id": "5d0c1c52-7a51-4c0e-9d5b-0b6f3c1e2a44"})


def error(status, name, message="No."):
    return Answer(status, {"statusCode": status, "name": name, "message": message})


SUBJECT = Subject(
    type="resend",
    far_side=lambda: HttpFarSide(
        {
            "accepted": SENT,
            "rejected": error(422, "validation_error", "Invalid `to` field."),
            "throttled": error(429, "rate_limit_exceeded"),
            "bad_credentials": error(401, "validation_error", "API key is invalid"),
            "server_error": error(500, "application_error"),
        }
    ),
    options=lambda url: OPTIONS | {"endpoint": url},
    message=MAIL,
    credentials=[OPTIONS["api_key"]],
    without=["gone"],
)


def posted(now, kind, delivery=MAIL.id, copies=False, **fields):
    tags = {"tidings_delivery": delivery} | ({"tidings_copies": "yes"} if copies else {})
    data = {"email_id": "e1", "from": OPTIONS["from"], "to": ["Ada <ada@example.com>"], "subject": "Hi", "tags": tags}
    body = json.dumps({"type": kind, "created_at": to_datetime(now).isoformat(), "data": data | fields})
    signature = Webhook(SECRET).sign("msg_1", to_datetime(now), body)
    headers = {"svix-id": "msg_1", "svix-timestamp": str(now // 1000), "svix-signature": signature}
    return Callback(url="", headers=headers, body=body.encode())


def bounce(kind, sub_type, *diagnosis):
    return {"bounce": {"type": kind, "subType": sub_type, "message": "It bounced.", "diagnosticCode": diagnosis}}


def suppressed(reason):
    return {"suppressed": {"type": "OnAccountSuppressionList", "reason": reason, "message": "Listed."}}


@pytest.fixture
def make(provider, server):
    server.answer = SENT
    usual = OPTIONS | {"endpoint": server.address, "webhook_secret": SECRET}
    return lambda **options: provider("resend", **usual | options)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_a_send_carries_the_whole_mail_and_our_id(make, server):
    content = Content(subject="Hi", html='<img src="cid:a.png">', bcc=["cy@example.com"], headers={"X-Order": "7"})
    files = [Attachment("a.png", b"1", "image/png"), Attachment("b.pdf", b"2")]
    await make().send(sample_message("email", MAIL.to, name="Zoë, HQ", content=content, attachments=files))

    [request] = server.requests
    assert (request.path, request.headers["authorization"]) == ("/emails", f"Bearer {OPTIONS['api_key']}")
    assert request.headers["user-agent"]
    assert request.json() == {
        "from": '"Shop" <hello@example.com>',
        "to": ['"Zoë, HQ" <ada@example.com>'],
        "bcc": ["cy@example.com"],
        "subject": "Hi",
        "html": content.html,
        "headers": {"Auto-Submitted": "auto-generated", "X-Order": "7"},
        "attachments": [
            {"filename": "a.png", "content": "MQ==", "content_type": "image/png", "content_id": "a.png"},
            {"filename": "b.pdf", "content": "Mg=="},
        ],
        "tags": [{"name": "tidings_delivery", "value": MAIL.id}, {"name": "tidings_copies", "value": "yes"}],
    }


async def test_a_retry_has_the_same_idempotency_key_unless_the_mail_has_changed(make, server):
    for message in (MAIL, sample_message("email", MAIL.to, attempt=2), sample_message("email", "new@example.com")):
        await make().send(message)

    first, again, moved = (each.headers["idempotency-key"] for each in server.requests)
    assert first == again != moved


@pytest.mark.parametrize(
    ("answer", "sender", "verdict"),
    [
        (error(403, "validation_error", "You can only send testing emails to yourself."), None, "restricted"),
        (error(403, "validation_error", "The example.com domain is not verified."), None, "misconfigured"),
        (error(403, "validation_error", "The tea.example domain is not verified."), "a@tea.example", "deferred"),
        (error(422, "invalid_from_address"), None, "misconfigured"),
        (error(429, "daily_quota_exceeded"), None, "throttled"),
        (error(409, "concurrent_idempotent_requests"), None, "unsure"),
    ],
)
async def test_each_error_is_put_down_to_whom_it_concerns(make, server, answer, sender, verdict):
    server.answer = answer
    message = sample_message("email", MAIL.to, content=Content(subject="Hi", text="Hi", sender=sender))

    assert (await make().send(message)).verdict == verdict


@pytest.mark.parametrize(
    ("kind", "fields", "meaning"),
    [
        ("email.delivered", {}, ("delivered", None)),
        ("email.complained", {}, ("complained", None)),
        ("email.bounced", bounce("Permanent", "General", "smtp; 550 5.1.1 nobody here"), ("bounced", None)),
        ("email.bounced", bounce("Transient", "MailboxFull"), ("soft_bounced", None)),
        ("email.bounced", bounce("Transient", "General", "smtp; 550 5.7.1 spam"), ("failed", None)),
        ("email.bounced", bounce("Transient", "General", None), None),
        ("email.suppressed", suppressed("previous_bounce"), ("bounced", None)),
        ("email.suppressed", suppressed("previous_complaint"), ("failed", "complained")),
        ("email.suppressed", suppressed("previous_complaint") | {"copies": True}, None),
        ("email.failed", {"failed": {"reason": "reached_daily_quota"}}, ("failed", None)),
        ("email.delivery_delayed", {}, None),
        ("email.delivered", {"tags": None}, None),
    ],
)
async def test_events_become_receipts(make, still_clock, kind, fields, meaning):
    found = await make().receipts(posted(still_clock.now(), kind, **fields))

    expected = [(*meaning, MAIL.id, MAIL.to)] if meaning else []
    assert [(each.event, each.suppress, each.delivery, each.address) for each in found] == expected


async def test_a_bounce_of_a_mail_with_copies_blames_no_address(make, still_clock):
    [found] = await make().receipts(
        posted(still_clock.now(), "email.bounced", copies=True, **bounce("Permanent", "General"))
    )

    assert (found.event, found.address) == ("bounced", None)


async def test_a_receipt_that_is_changed_or_stale_is_refused(make, still_clock):
    good = posted(still_clock.now(), "email.delivered")
    changed = Callback(url="", headers=good.headers, body=good.body + b" ")
    for callback in (changed, posted(still_clock.now() - HOUR, "email.delivered")):
        with pytest.raises(Unauthorized):
            await make().receipts(callback)
    with pytest.raises(ConfigError, match="`webhook_secret` must be"):
        make(webhook_secret=OPTIONS["api_key"])
