import json
from base64 import b64encode

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from sendgrid.helpers import mail as sdk
from sendgrid.helpers.eventwebhook import EventWebhook, EventWebhookHeader

from tidings.config import ConfigError
from tidings.model.messages import Attachment, Receipt
from tidings.model.problems import Malformed, Unauthorized
from tidings.model.templates import Content
from tidings.model.time import DAY, HOUR
from tidings.providers import Callback
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

KEY = ec.generate_private_key(ec.SECP256R1())
PUBLIC = b64encode(KEY.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).decode()
OPTIONS = {"api_key": "SG.k3y-0f-the-acc0unt", "from": "Shop <hello@example.com>"}
MAIL = sample_message("email", "ada@example.com")
NOW = 1_800_000_000_000
SIGNATURE, TIMESTAMP = EventWebhookHeader.SIGNATURE.lower(), EventWebhookHeader.TIMESTAMP.lower()


def error(status, field=None, **headers):
    return Answer(status, {"errors": [{"message": "No.", "field": field}]}, headers)


SUBJECT = Subject(
    type="sendgrid",
    far_side=lambda: HttpFarSide(
        {
            "accepted": Answer(202, headers={"X-Message-Id": "m1"}),
            "rejected": error(400, "personalizations.0.to.0.email"),
            "throttled": error(429),
            "bad_credentials": error(401),
        }
    ),
    options=lambda url: OPTIONS | {"endpoint": url},
    message=MAIL,
    credentials=[OPTIONS["api_key"]],
    without=["gone"],
)


def signed(events, key=KEY, at=NOW):
    body, timestamp = json.dumps(events, indent=1, ensure_ascii=False) + "\r\n", str(at // 1000)
    signature = b64encode(key.sign((timestamp + body).encode(), ec.ECDSA(SHA256()))).decode()
    assert EventWebhook(PUBLIC).verify_signature(body, signature, timestamp) == (key is KEY)
    return Callback(url="", headers={SIGNATURE: signature, TIMESTAMP: timestamp}, body=body.encode())


def event(name, **fields):
    return {"event": name, "email": MAIL.to, "timestamp": NOW // 1000, "tidings_delivery": MAIL.id} | fields


@pytest.fixture
def make(provider, server, still_clock):
    server.answer, still_clock.instant = Answer(202), NOW
    usual = OPTIONS | {"endpoint": server.address, "verification_key": PUBLIC}
    return lambda **options: provider("sendgrid", **usual | options)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_a_send_is_what_sendgrids_sdk_would_build(make, server):
    content = Content(subject="Hi\r\nBcc: eve@example.com", text="Olá", html="<p>Olá", reply_to="help@example.com")
    files = [Attachment("a;b.csv", b"1,2", "text/csv; charset=utf-8")]
    fields = {
        "name": "Zoë Roe",
        "content": content,
        "attachments": files,
        "unsubscribe_url": "https://n.example/u",
    }
    outcome = await make().send(sample_message("email", MAIL.to, **fields))

    theirs = sdk.Mail(("hello@example.com", "Shop"), (MAIL.to, "Zoë Roe"), "Hi Bcc: eve@example.com", "Olá", "<p>Olá")
    theirs.reply_to = "help@example.com"
    theirs.attachment = sdk.Attachment("MSwy", "a_b.csv", "text/csv")
    theirs.custom_arg = sdk.CustomArg("tidings_delivery", MAIL.id)
    theirs.header = [
        sdk.Header("Auto-Submitted", "auto-generated"),
        sdk.Header("List-Unsubscribe", "<https://n.example/u>"),
        sdk.Header("List-Unsubscribe-Post", "List-Unsubscribe=One-Click"),
        sdk.Header("Message-ID", f"<{MAIL.id}@example.com>"),
    ]
    [request] = server.requests
    assert request.json() == theirs.get()
    assert (request.path, request.headers["authorization"]) == (
        "/v3/mail/send",
        f"Bearer {OPTIONS['api_key']}",
    )
    assert (outcome.verdict, outcome.reference) == ("accepted", None)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (error(400, "from.email"), "misconfigured"),
        (error(403, "from"), "misconfigured"),
        (error(404), "misconfigured"),
        (error(405), "misconfigured"),
        (error(413), "rejected"),
        (error(500), "temporary"),
    ],
)
async def test_errors_are_sorted(make, server, answer, verdict):
    server.answer = answer
    outcome = await make().send(MAIL)
    assert (outcome.verdict, outcome.detail) == (verdict, f"HTTP {answer.status}: No.")


async def test_throttling_lasts_until_the_limit_resets(make, server):
    server.answer = error(429, **{"X-RateLimit-Reset": str(NOW // 1000 + 42)})
    assert (await make().send(MAIL)).retry_after == 42_000


@pytest.mark.parametrize(
    ("posted", "events"),
    [
        (event("processed"), []),
        (event("deferred"), []),
        (event("open"), []),
        (event("bounce", type="bounce", status="5.1.1"), ["bounced"]),
        (event("bounce", type="blocked", status="5.7.1"), ["failed"]),
        (event("bounce", type="blocked", status="5.2.2"), ["soft_bounced"]),
        (event("bounce", type="new"), ["failed"]),
        (event("dropped", reason="Bounced Address"), ["bounced"]),
        (event("dropped", reason="Invalid"), ["bounced"]),
        (event("dropped", reason="Recipient List over Package Quota"), ["deferred"]),
        (event("dropped", reason="Invalid SMTPAPI header"), ["failed"]),
        (event("spamreport"), ["complained"]),
        (event("unsubscribe"), ["unsubscribed"]),
        (event("group_resubscribe"), ["resubscribed"]),
    ],
)
async def test_events_are_sorted(make, posted, events):
    receipts = await make().receipts(signed([posted]))
    assert [(each.event, each.delivery) for each in receipts] == [(name, MAIL.id) for name in events]


@pytest.mark.parametrize(
    ("reason", "opt_out"), [("Unsubscribed Address", "unsubscribed"), ("Spam Reporting Address", "complained")]
)
async def test_mail_dropped_for_an_earlier_no_only_fails(make, reason, opt_out):
    [receipt] = await make().receipts(signed([event("dropped", reason=reason)]))
    assert (receipt.event, receipt.suppress) == ("failed", opt_out)


async def test_mail_that_cannot_be_turned_off_passes_opt_outs_but_not_bounces(make, server):
    await make().send(sample_message("email", MAIL.to, optional=False))
    theirs = sdk.MailSettings(
        bypass_spam_management=sdk.BypassSpamManagement(True),
        bypass_unsubscribe_management=sdk.BypassUnsubscribeManagement(True),
    )
    assert server.requests[0].json()["mail_settings"] == theirs.get()


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"event": "bounce", "smtp-id": f"<{MAIL.id}@example.com>"}, [("bounced", MAIL.id)]),
        ({"event": "bounce", "type": "blocked", "smtp-id": f"<{MAIL.id}@example.com>"}, [("failed", MAIL.id)]),
        ({"event": "bounce", "type": "bounce", "smtp-id": "<14c5d75ce93@ismtpd-555>"}, [("bounced", None)]),
        ({"event": "spamreport"}, [("complained", None)]),
        ({"event": "bounce", "type": "blocked", "status": "5.2.2"}, []),
        ({"event": "unsubscribe"}, []),
        ({"event": "group_resubscribe"}, []),
    ],
)
async def test_a_late_event_without_our_tag_goes_by_message_id_or_else_by_address(make, fields, found):
    receipts = await make().receipts(signed([{"email": MAIL.to} | fields]))
    assert [(each.event, each.delivery, each.address) for each in receipts] == [(*each, MAIL.to) for each in found]


async def test_strange_events_and_others_mail_do_not_spoil_a_batch(make):
    batch = [7, {"event": "delivered", "email": "é@example.com"}, event(["new"]), event("delivered")]
    assert await make().receipts(signed(batch)) == [
        Receipt(event="delivered", delivery=MAIL.id, address=MAIL.to, at=NOW)
    ]
    with pytest.raises(Malformed):
        await make().receipts(signed(event("delivered")))


async def test_a_retry_is_taken_but_a_stale_or_forged_batch_is_not(make):
    batch = [event("delivered")]
    good = signed(batch, at=NOW - 23 * HOUR)
    assert await make().receipts(good)
    for refused in [
        signed(batch, at=NOW - DAY - HOUR),
        signed(batch, at=NOW + HOUR),
        signed(batch, key=ec.generate_private_key(ec.SECP256R1())),
        Callback(url="", headers=good.headers, body=good.body.strip()),
        Callback(url="", headers=good.headers | {TIMESTAMP: str(NOW // 1000)}, body=good.body),
        Callback(url="", headers=good.headers | {SIGNATURE: "é"}, body=good.body),
        Callback(url="", headers={}, body=good.body),
    ]:
        with pytest.raises(Unauthorized):
            await make().receipts(refused)


async def test_the_verification_key_is_needed_and_may_be_pasted_as_pem(make):
    callback = signed([event("delivered")])
    pem = KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    assert await make(verification_key=pem).receipts(callback)
    with pytest.raises(Unauthorized, match="verification_key"):
        await make(verification_key=None).receipts(callback)
    with pytest.raises(ConfigError, match="verification_key"):
        make(verification_key="SG.the-wrong-key")
