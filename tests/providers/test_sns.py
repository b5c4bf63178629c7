"""SES's receipts, as SNS posts them."""

import asyncio
import json
from base64 import b64encode
from functools import partial

import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA1, SHA256
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from tidings.model.messages import Receipt
from tidings.model.problems import Unauthorized, Unavailable
from tidings.model.time import HOUR, MINUTE, to_text
from tidings.providers import Callback
from tidings.providers.conformance import Answer, HttpServer
from tidings.providers.email.sns import is_certificate_link, origins_for

AMAZON = trustme.CA(key_type=trustme.KeyType.RSA)
KEY = load_pem_private_key(AMAZON.private_key_pem.bytes(), None)
TOPIC = "arn:aws:sns:eu-west-1:123456789012:ses-events"
CERTIFICATE = "/SimpleNotificationService-0a1b.pem"
OPTIONS = {
    "region": "eu-west-1",
    "from": "a@example.com",
    "access_key_id": "A",
    "secret_access_key": "s3cret",
}
NOW = 1_800_000_000_000
MAIL = {"messageId": "0102-abc", "tags": {"tidings_delivery": ["dlv_1"], "ses:source-ip": ["192.0.2.1"]}}
DELIVERED = {"eventType": "Delivery", "mail": MAIL, "delivery": {"timestamp": to_text(NOW)}}


def bounce(kind, sub_type="General", **recipient):
    details = {"bounceType": kind, "bounceSubType": sub_type}
    details["bouncedRecipients"] = [{"emailAddress": "ada@example.com"} | recipient]
    return {"eventType": "Bounce", "mail": MAIL, "bounce": details}


@pytest.fixture
def make(provider, server, still_clock):
    server.routes[CERTIFICATE], still_clock.instant = Answer(200, AMAZON.cert_pem.bytes()), NOW
    return lambda **options: provider("ses", **OPTIONS | {"endpoint": server.address, "topic_arn": TOPIC} | options)


def notification(server, message=DELIVERED, version="1", certificate=None, tamper=None, **fields):
    text = message if isinstance(message, str) else json.dumps(message)
    usual = {"Type": "Notification", "MessageId": "n1", "TopicArn": TOPIC, "Timestamp": to_text(NOW)}
    fields = usual | {"Message": text} | fields
    signed = "".join(f"{name}\n{value}\n" for name, value in sorted(fields.items()) if value is not None)
    signature = KEY.sign(signed.encode(), PKCS1v15(), SHA1() if version == "1" else SHA256())
    fields |= {"Signature": b64encode(signature).decode(), "SignatureVersion": version}
    fields |= {"SigningCertURL": certificate or server.address + CERTIFICATE} | (tamper or {})
    return Callback(url="", headers={"content-type": "text/plain"}, body=json.dumps(fields).encode())


@pytest.fixture
def post(server):
    return partial(notification, server)


@pytest.mark.parametrize("subject", [{}, {"Subject": None}, {"Subject": "Événement"}])
@pytest.mark.parametrize("version", ["1", "2"])
async def test_both_signature_versions_verify(make, post, version, subject):
    receipts = await make().receipts(post(version=version, **subject))
    assert receipts == [Receipt(event="delivered", delivery="dlv_1", at=NOW)]


async def test_an_identitys_notification_is_matched_by_amazons_id(make, post):
    notification = {"notificationType": "Delivery", "mail": {"messageId": "0102-abc"}, "delivery": {}}
    assert await make().receipts(post(notification)) == [Receipt(event="delivered", reference="0102-abc")]


@pytest.mark.parametrize(
    ("message", "events"),
    [
        (bounce("Permanent", status="5.1.1"), ["bounced"]),
        (bounce("Permanent", "OnAccountSuppressionList"), ["bounced"]),
        (bounce("Permanent", "EmailValidationSuppressed"), ["failed"]),
        ({"eventType": "Complaint", "mail": MAIL, "complaint": {"complaintFeedbackType": "auth-failure"}}, []),
        (bounce("Transient", "MailboxFull"), ["soft_bounced"]),
        (bounce("Transient", action="failed", status="4.4.7"), ["soft_bounced"]),
        (bounce("Transient", action="failed", status="5.7.1"), ["failed"]),
        (bounce("Transient", action="delayed", status="4.4.7"), []),
        (bounce("Transient", "ContentRejected"), ["failed"]),
        (
            {"eventType": "Complaint", "mail": MAIL, "complaint": {"complaintFeedbackType": None}},
            ["complained"],
        ),
        ({"eventType": "Complaint", "mail": MAIL, "complaint": {"complaintFeedbackType": "not-spam"}}, []),
        ({"eventType": "Reject", "mail": MAIL, "reject": {"reason": "Bad content"}}, ["failed"]),
        ({"eventType": "DeliveryDelay", "mail": MAIL}, []),
        ({"eventType": "Send", "mail": MAIL}, []),
        ("Successfully validated SNS topic for Amazon SES event publishing.", []),
    ],
)
async def test_events_are_sorted(make, post, message, events):
    receipts = await make().receipts(post(message))
    assert [(each.event, each.delivery) for each in receipts] == [(event, "dlv_1") for event in events]


@pytest.mark.parametrize(
    ("message", "opt_out"),
    [
        ({"eventType": "Complaint", "complaint": {"complaintSubType": "OnAccountSuppressionList"}}, "complained"),
        ({"eventType": "Complaint", "complaint": {"complaintSubType": "OnTenantSuppressionList"}}, "complained"),
        (bounce("Permanent", "UnsubscribedRecipient"), "unsubscribed"),
    ],
)
async def test_mail_held_back_for_an_earlier_no_only_fails(make, post, message, opt_out):
    [receipt] = await make().receipts(post(message | {"mail": MAIL | {"destination": ["ada@example.com"]}}))
    assert (receipt.event, receipt.suppress, receipt.address) == ("failed", opt_out, "ada@example.com")


async def test_with_copies_each_recipient_that_an_event_names_gets_a_receipt(make, post):
    mail = MAIL | {"destination": ["ada@example.com", "bob@example.com", "zoe@example.com"]}
    bounced = [
        {"emailAddress": "bob@example.com", "status": "4.4.7"},
        {"emailAddress": "zoe@example.com", "status": "5.7.1"},
    ]
    events = [
        {"eventType": "Bounce", "bounce": {"bounceType": "Transient", "bouncedRecipients": bounced}},
        {"eventType": "Complaint", "complaint": {"complainedRecipients": [{"emailAddress": "zoe@example.com"}]}},
        {"eventType": "Delivery", "delivery": {"recipients": ["ada@example.com"]}},
        {"eventType": "Reject", "reject": {"reason": "Bad content"}},
    ]
    found = [each for event in events for each in await make().receipts(post(event | {"mail": mail}))]
    assert [(each.event, each.address) for each in found] == [
        ("soft_bounced", "bob@example.com"),
        ("failed", "zoe@example.com"),
        ("complained", "zoe@example.com"),
        ("delivered", "ada@example.com"),
        ("failed", None),
    ]


def test_the_european_sovereign_cloud_has_a_domain_of_its_own():
    topic = "arn:aws-eusc:sns:eusc-de-east-1:123456789012:ses-events"
    assert origins_for(topic, None) == ["https://sns.eusc-de-east-1.amazonaws.eu"]


@pytest.mark.parametrize("message", [bounce("Transient"), bounce("Undetermined", "Undetermined")])
async def test_an_auto_reply_reported_as_a_bounce_suppresses_nobody(make, post, message):
    assert await make().receipts(post(message)) == []


async def test_a_retry_is_taken_but_a_stale_or_forged_notification_is_not(make, post):
    ses = make()
    assert await ses.receipts(post(Timestamp=to_text(NOW - 59 * MINUTE)))
    for refused in [
        post(Timestamp=to_text(NOW - 2 * HOUR)),
        post(Timestamp="yesterday"),
        post(tamper={"Message": json.dumps(bounce("Permanent"))}),
        post(tamper={"Signature": "é"}),
        post(tamper={"SignatureVersion": "2"}),
        post(version="3"),
        Callback(url="", headers={}, body=json.dumps(DELIVERED).encode()),
        Callback(url="", headers={}, body=b"\xff"),
    ]:
        with pytest.raises(Unauthorized):
            await ses.receipts(refused)


async def test_only_our_own_topics_count_and_others_cause_no_fetch(make, post, server):
    for ses, callback in [(make(), post(TopicArn=TOPIC.replace("123", "999"))), (make(topic_arn=[]), post())]:
        with pytest.raises(Unauthorized, match="topic_arn"):
            await ses.receipts(callback)
    assert server.connections == 0
    assert await make(topic_arn=[TOPIC + "-2", TOPIC]).receipts(post())


async def test_the_certificate_is_fetched_once(make, post, server):
    ses = make()
    assert all(await asyncio.gather(*(ses.receipts(post()) for _ in range(10))))
    assert len(server.routed) == 1


async def test_sns_is_asked_to_post_again_while_its_certificate_is_unavailable(make, post, server):
    ses, certificate = make(), server.routes[CERTIFICATE]
    for answer, problem in [
        (Answer(503), Unavailable),
        (Answer(404), Unauthorized),
        (Answer(200, "x"), Unauthorized),
    ]:
        server.routes[CERTIFICATE] = answer
        with pytest.raises(problem):
            await ses.receipts(post())
    server.routes[CERTIFICATE] = certificate
    assert await ses.receipts(post())


@pytest.mark.parametrize(
    ("url", "taken"),
    [
        (f"https://sns.eu-west-1.amazonaws.com{CERTIFICATE}", True),
        (f"http://sns.eu-west-1.amazonaws.com{CERTIFICATE}", False),
        (f"https://sns.us-east-1.amazonaws.com{CERTIFICATE}", False),
        (f"https://sns.s3-eu-west-1.amazonaws.com{CERTIFICATE}", False),
        (f"https://sns.eu-west-1.amazonaws.com.example.com{CERTIFICATE}", False),
        (f"https://sns.eu-west-1.amazonaws.com@example.com{CERTIFICATE}", False),
        ("https://sns.eu-west-1.amazonaws.com/?Action=Echo&x=.pem", False),
    ],
)
def test_a_certificate_must_come_from_sns_in_the_topics_region(url, taken):
    assert is_certificate_link(url, origins_for(TOPIC, None)) is taken


async def test_links_lead_nowhere_else_by_name_or_by_redirect(make, post, server):
    async with HttpServer(Answer(200, AMAZON.cert_pem.bytes())) as other:
        server.routes["/moved.pem"] = Answer(302, headers={"Location": other.address + CERTIFICATE})
        for callback in [
            post(certificate=other.address + CERTIFICATE),
            post(certificate=server.address + "/moved.pem"),
            post("Hi", Type="SubscriptionConfirmation", Token="t", SubscribeURL=other.address + "/?Token=t"),
        ]:
            with pytest.raises(Unauthorized):
                await make().receipts(callback)
    assert other.connections == 0


async def test_a_link_to_a_private_address_needs_allow_private(make, post, server):
    with pytest.raises(Unauthorized, match="allow_private"):
        await make(allow_private=[]).receipts(post())
    assert server.connections == 0


async def test_only_a_signed_subscription_is_confirmed(make, post, server):
    path = "/?Action=ConfirmSubscription&Token=t"
    fields = {"Token": "t", "SubscribeURL": server.address + path}
    with pytest.raises(Unauthorized):
        await make().receipts(post("Hi", Type="SubscriptionConfirmation", tamper={"Token": "u"}, **fields))
    assert await make().receipts(post("Bye", Type="UnsubscribeConfirmation", **fields)) == []
    assert server.requests == []

    assert await make().receipts(post("Hi", Type="SubscriptionConfirmation", **fields)) == []
    assert [(request.method, request.path) for request in server.requests] == [("GET", path)]
