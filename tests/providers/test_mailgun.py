import hmac
import json
from base64 import b64encode
from email import message_from_bytes, policy
from io import BytesIO
from secrets import token_hex

import pytest
from python_multipart import parse_form

from tidings.model.messages import Attachment
from tidings.model.problems import Unauthorized
from tidings.model.templates import Content
from tidings.model.time import HOUR
from tidings.providers import Callback
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

SIGNING_KEY = "the-webhook-signing-key"
OPTIONS = {"api_key": "4f9c-the-api-key-71b2", "from": "Shop <hello@mg.example.com>"}
MAIL = sample_message("email", "ada@example.com")
SENT = Answer(200, {"id": f"<{MAIL.id}@mg.example.com>", "message": "Queued. Thank you."})


def error(status, message):
    return Answer(status, {"message": message})


SUBJECT = Subject(
    type="mailgun",
    far_side=lambda: HttpFarSide(
        {
            "accepted": SENT,
            "rejected": error(400, "to parameter is not a valid address. please check documentation"),
            "bad_credentials": Answer(401, "Forbidden"),
        }
    ),
    options=lambda url: OPTIONS | {"endpoint": url},
    message=MAIL,
    credentials=[OPTIONS["api_key"]],
    without=["gone"],
)


def signature(now, key=SIGNING_KEY):
    timestamp, token = str(now // 1000), token_hex(25)
    digest = hmac.new(key.encode(), f"{timestamp}{token}".encode(), "sha256").hexdigest()
    return {"timestamp": timestamp, "token": token, "signature": digest}


def event(kind, delivery=MAIL.id, **fields):
    usual = {
        "event": kind,
        "id": "r4Kq0aXbT2m",
        "timestamp": 1800000000.25,
        "log-level": "info",
        "recipient": "ada@example.com",
        "flags": {"is-test-mode": False},
        "message": {"headers": {"to": "Ada <ada@example.com>", "message-id": "1.2@mg.example.com"}, "size": 911},
        "user-variables": {"tidings_delivery": delivery},
    }
    return usual | {name.replace("_", "-"): value for name, value in fields.items()}


def failure(reason, code, message="", severity="permanent", **more):
    status = {"code": code, "message": message, "description": "", "attempt-no": 1, "session-seconds": 0.4}
    return event("failed", severity=severity, reason=reason, delivery_status=status, **more)


def posted(signed, data):
    return Callback(url="", headers={}, body=json.dumps({"signature": signed, "event-data": data}).encode())


@pytest.fixture
def make(provider, server):
    server.answer = SENT
    usual = OPTIONS | {"endpoint": server.address, "webhook_signing_key": SIGNING_KEY}
    return lambda **options: provider("mailgun", **usual | options)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_a_send_carries_the_whole_mail_and_keeps_bcc_out_of_it(make, server):
    content = Content(subject="Olá", html='<img src="cid:a.png">', cc=["bo@example.com"], bcc=["cy@example.com"])
    files = [Attachment("a.png", b"\x89PNG", "image/png")]
    await make().send(sample_message("email", MAIL.to, name="Zoë (HQ)", content=content, attachments=files))

    [request], fields, parts = server.requests, [], []
    headers = {"Content-Type": request.headers["content-type"], "Content-Length": str(len(request.body))}
    parse_form(headers, BytesIO(request.body), fields.append, parts.append)
    assert request.path == "/v3/mg.example.com/messages.mime"
    assert request.headers["authorization"] == "Basic " + b64encode(f"api:{OPTIONS['api_key']}".encode()).decode()
    assert [(each.field_name.decode(), each.value.decode()) for each in fields] == [
        *(("to", f"{name}@example.com") for name in ("ada", "bo", "cy")),
        ("v:tidings_delivery", MAIL.id),
    ]
    mail = message_from_bytes(whole := parts[0].file_object.getvalue(), policy=policy.default)
    assert (parts[0].field_name, mail["Subject"], mail["Cc"]) == (b"message", "Olá", "bo@example.com")
    assert (mail["To"].addresses[0].display_name, b"cy@" in whole) == ("Zoë (HQ)", False)
    assert [each.get_content() for each in mail.walk() if each["Content-ID"]] == [b"\x89PNG"]


def test_the_region_chooses_the_endpoint(provider):
    assert provider("mailgun", **OPTIONS, region="eu").endpoint == "https://api.eu.mailgun.net"


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (error(403, "Domain x is not allowed to send: Sandbox subdomains are for test purposes only."), "restricted"),
        (error(400, "Sandbox subdomains are for test purposes only."), "restricted"),
        (error(403, "Domain x is not allowed to send: recipient limit exceeded"), "throttled"),
        (error(400, "Domain x is not allowed to send: The domain is unverified"), "misconfigured"),
        (error(404, "Domain not found: x"), "misconfigured"),
        (Answer(200, "Mailgun Magnificent API"), "misconfigured"),
    ],
)
async def test_each_error_is_put_down_to_whom_it_concerns(make, server, answer, verdict):
    server.answer = answer

    assert (await make().send(MAIL)).verdict == verdict


@pytest.mark.parametrize(
    ("data", "meaning"),
    [
        (event("delivered", delivery_status={"code": 250, "message": "OK"}), ("delivered", None)),
        (failure("bounce", 550, "5.1.1 No mailbox by that name"), ("bounced", None)),
        (failure("bounce", 550, "5.7.1 We do not like your content"), ("failed", None)),
        (failure("old", "452", "4.2.2 Over quota"), ("soft_bounced", None)),
        (failure("suppress-bounce", 605), ("bounced", None)),
        (failure("suppress-complaint", 607), ("failed", "complained")),
        (failure("suppress-unsubscribe", 606), ("failed", "unsubscribed")),
        (event("rejected", recipient=None, reject={"reason": "Not listed"}, delivery_status=None), ("failed", None)),
        (event("unsubscribed"), ("unsubscribed", None)),
        (
            event("complained", user_variables=[], message={"headers": {"message-id": f"{MAIL.id}@x"}}),
            ("complained", None),
        ),
        (failure("greylisted", 450, "Later", severity="temporary"), None),
        (event("opened"), None),
        (event("delivered", user_variables={}), None),
    ],
)
async def test_events_become_receipts(make, still_clock, data, meaning):
    found = await make().receipts(posted(signature(still_clock.now() - 7 * HOUR), data))

    expected = [(*meaning, MAIL.id, 1800000000250)] if meaning else []
    assert [(each.event, each.suppress, each.delivery, each.at) for each in found] == expected


async def test_a_receipt_that_is_unsigned_wrongly_signed_or_stale_is_refused(make, still_clock):
    now = still_clock.now()
    for signed in (None, signature(now, OPTIONS["api_key"]), signature(now - 9 * HOUR)):
        with pytest.raises(Unauthorized):
            await make().receipts(posted(signed, event("delivered")))
    with pytest.raises(Unauthorized, match="webhook_signing_key"):
        await make(webhook_signing_key=None).receipts(posted(signature(now), event("delivered")))
