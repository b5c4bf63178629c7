import json
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from tidings.model.messages import Attachment, Receipt
from tidings.model.problems import Invalid, Malformed, Unauthorized
from tidings.model.templates import Content
from tidings.model.users import WebPushKeys
from tidings.providers import Callback
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

SECRET = "whsec_" + "dGhlIHNlY3JldCB0aGF0IGlzIGluIHVzZSB0b2RheQ=="
OLDER = "whsec_" + "YW4gb2xkZXIgb25lLCBvbiBpdHMgd2F5IG91dA=="
SMS = sample_message("sms", "+12025550142", user="u1", content=Content(text="Olá"))

SUBJECT = Subject(
    type="http",
    far_side=lambda: HttpFarSide({}),
    options=lambda url: {
        "url": f"{url}/?key=in-the-query",
        "secret": SECRET,
        "headers": {"X-Key": "a/b+c d4e5f6"},
    },
    message=SMS,
    credentials=[SECRET, "in-the-query", "d4e5f6"],
)


def signed(document, secret=SECRET, age=timedelta()):
    body = document if isinstance(document, str) else json.dumps(document)
    at = datetime.now(UTC) - age
    headers = {
        "webhook-id": "evt_1",
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret).sign("evt_1", at, body),
    }
    return Callback(url="https://notify.example.com/v1/receipts/subject", headers=headers, body=body.encode())


@pytest.fixture
def gateway(provider, server):
    return provider("http", url=server.address, secret=[SECRET, OLDER])


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


@pytest.mark.parametrize("secret", [SECRET, OLDER])
async def test_the_standardwebhooks_library_verifies_a_send_with_either_secret(gateway, server, secret):
    await gateway.send(SMS)

    [request] = server.requests
    document = Webhook(secret).verify(request.body, request.headers)
    assert request.headers["webhook-id"] == SMS.id
    assert document["type"] == "message.send"
    assert document["data"] == {
        "id": SMS.id,
        "notification": SMS.notification,
        "user": "u1",
        "channel": "sms",
        "to": "+12025550142",
        "content": {"text": "Olá"},
        "unsubscribe_url": None,
    }


async def test_attachments_and_device_details_go_along_when_present(gateway, server):
    await gateway.send(sample_message("email", "a@example.com", attachments=[Attachment("a.txt", b"hi")]))
    await gateway.send(sample_message("push", "t", platform="web", keys=WebPushKeys("p", "a"), expires_at=1000))

    mail, push = (request.json()["data"] for request in server.requests)
    assert mail["attachments"][0]["content_base64"] == "aGk="
    assert (push["platform"], push["keys"]) == ("web", {"p256dh": "p", "auth": "a"})
    assert push["expires_at"] == "1970-01-01T00:00:01.000Z"


@pytest.mark.parametrize(
    ("verdict", "statuses"),
    [
        ("accepted", [200, 202, 204]),
        ("gone", [410]),
        ("rejected", [400, 413, 422]),
        ("throttled", [429]),
        ("temporary", [408, 500, 503]),
        ("unsure", [502, 504, 520, 524]),
        ("misconfigured", [301, 307, 401, 403, 404, 409]),
    ],
)
async def test_statuses_mean_what_the_manual_says(gateway, server, verdict, statuses):
    for status in statuses:
        server.answer = Answer(status)
        assert (await gateway.send(SMS)).verdict == verdict


async def test_retry_after_is_passed_on(gateway, server):
    server.answer = Answer(429, headers={"Retry-After": "12"})

    assert (await gateway.send(SMS)).retry_after == 12_000


async def test_without_a_secret_sends_are_unsigned_and_receipts_are_refused(provider, server):
    gateway = provider("http", url=server.address)

    assert (await gateway.send(SMS)).verdict == "accepted"
    assert server.requests[0].headers["webhook-id"] == SMS.id
    assert "webhook-signature" not in server.requests[0].headers
    with pytest.raises(Unauthorized, match=r"providers\.subject\.secret"):
        await gateway.receipts(signed({"type": "message.delivered", "data": {"id": SMS.id}}))


@pytest.mark.parametrize(
    "event", ["delivered", "failed", "deferred", "bounced", "soft_bounced", "complained", "unsubscribed"]
)
async def test_a_receipt_signed_by_the_library_is_read(gateway, event):
    data = {"id": SMS.id, "detail": "carrier\nsaid so", "extra": 1}
    callback = signed({"type": f"message.{event}", "timestamp": "1970-01-01T00:00:02Z", "data": data}, OLDER)

    assert await gateway.receipts(callback) == [
        Receipt(event=event, delivery=SMS.id, detail="carrier said so", at=2000)
    ]


async def test_a_receipt_may_say_which_address_it_is_about(gateway):
    callback = signed({"type": "message.bounced", "data": {"id": SMS.id, "to": SMS.to}})

    assert await gateway.receipts(callback) == [Receipt(event="bounced", delivery=SMS.id, address=SMS.to)]


async def test_a_stop_reply_needs_only_an_address(gateway):
    callback = signed({"type": "message.unsubscribed", "data": {"to": "+12025550142"}})

    assert await gateway.receipts(callback) == [Receipt(event="unsubscribed", address="+12025550142")]


async def test_an_unfamiliar_event_is_ignored(gateway):
    assert await gateway.receipts(signed({"type": "message.opened", "data": {"id": SMS.id}})) == []


async def test_forged_stale_and_altered_receipts_are_refused(gateway):
    document = {"type": "message.bounced", "data": {"id": SMS.id}}
    good = signed(document)
    odd_headers = [
        {"webhook-timestamp": "9" * 5000},
        {"webhook-timestamp": "²"},
        {"webhook-signature": "v1,é"},
    ]
    for callback in [
        signed(document, "whsec_" + "c29tZWJvZHkgZWxzZSdzIHNlY3JldCBrZXk="),
        signed(document, age=timedelta(minutes=6)),
        signed(document, age=timedelta(minutes=-6)),
        Callback(url=good.url, headers=good.headers, body=good.body + b" "),
        Callback(url=good.url, headers={}, body=good.body),
        *(Callback(url=good.url, headers=good.headers | odd, body=good.body) for odd in odd_headers),
    ]:
        with pytest.raises(Unauthorized):
            await gateway.receipts(callback)


async def test_a_signed_receipt_that_makes_no_sense_is_told_why(gateway):
    with pytest.raises(Malformed):
        await gateway.receipts(signed("{"))
    with pytest.raises(Invalid, match=r"`data\.id` is missing"):
        await gateway.receipts(signed({"type": "message.bounced", "data": {"to": "+12025550142"}}))
