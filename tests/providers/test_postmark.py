import json
from base64 import b64encode

import pytest

from tidings.model.messages import Attachment, Receipt
from tidings.model.problems import Malformed, Unauthorized
from tidings.model.templates import Content
from tidings.providers import Callback
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

OPTIONS = {"server_token": "7c1d9e52-t0ken-of-the-server", "from": "Shop <hello@example.com>"}
MAIL = sample_message("email", "ada@example.com")
SENT = Answer(200, {"ErrorCode": 0, "Message": "OK", "MessageID": "m1"})


def error(code, message="No.", status=422):
    return Answer(status, {"ErrorCode": code, "Message": message})


SUBJECT = Subject(
    type="postmark",
    far_side=lambda: HttpFarSide(
        {
            "accepted": SENT,
            "rejected": error(300),
            "bad_credentials": error(10, status=401),
            "unknown_error": error(9999),
        }
    ),
    options=lambda url: OPTIONS | {"endpoint": url},
    message=MAIL,
    credentials=[OPTIONS["server_token"]],
    without=["gone"],
)


def posted(kind, login="tidings:hook-password", **fields):
    record = {"RecordType": kind, "MessageID": "m1", "Metadata": {"tidings_delivery": MAIL.id}} | fields
    headers = {"authorization": "Basic " + b64encode(login.encode()).decode()} if login else {}
    return Callback(url="", headers=headers, body=json.dumps(record).encode())


@pytest.fixture
def make(provider, server):
    server.answer = SENT
    usual = OPTIONS | {"endpoint": server.address, "webhook_password": "hook-password"}
    return lambda **options: provider("postmark", **usual | options)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_a_send_carries_the_whole_mail_and_our_id(make, server):
    content = Content(subject="Hi", text="Olá", html="<p>Olá", sender="tea@tea.example", reply_to="h@example.com")
    fields = {"content": content, "attachments": [Attachment("a.csv", b"1,2", "text/csv")]}
    name = 'Zoë", eve@example.com, "'
    outcome = await make().send(
        sample_message("email", MAIL.to, name=name, unsubscribe_url="https://n.example/u", **fields)
    )

    [request] = server.requests
    assert (outcome.verdict, outcome.reference) == ("accepted", None)
    assert (request.path, request.headers["x-postmark-server-token"]) == ("/email", OPTIONS["server_token"])
    assert request.json() == {
        "From": "tea@tea.example",
        "To": '"Zoë\\", eve@example.com, \\"" <ada@example.com>',
        "ReplyTo": "h@example.com",
        "Subject": "Hi",
        "TextBody": "Olá",
        "HtmlBody": "<p>Olá",
        "Headers": [
            {"Name": "Auto-Submitted", "Value": "auto-generated"},
            {"Name": "List-Unsubscribe", "Value": "<https://n.example/u>"},
            {"Name": "List-Unsubscribe-Post", "Value": "List-Unsubscribe=One-Click"},
            {"Name": "Message-ID", "Value": f"<{MAIL.id}@tea.example>"},
        ],
        "Attachments": [{"Name": "a.csv", "ContentType": "text/csv", "Content": "MSwy"}],
        "MessageStream": "outbound",
        "Metadata": {"tidings_delivery": MAIL.id},
    }


async def test_an_international_address_is_rejected_with_the_cause(make, server):
    outcome = await make().send(sample_message("email", "zoë@example.com"))
    assert (outcome.verdict, server.requests) == ("rejected", [])
    assert "SMTPUTF8" in outcome.detail


async def test_an_inactive_recipient_stops_optional_mail_at_most_and_nothing_from_the_bulk_stream(make, server):
    postmark, server.answer = make(bulk_stream="broadcast"), error(406)
    outcomes = [await postmark.send(sample_message("email", MAIL.to, priority=each)) for each in ("bulk", "default")]
    assert [request.json()["MessageStream"] for request in server.requests] == ["broadcast", "outbound"]
    assert [(each.verdict, each.suppress) for each in outcomes] == [("rejected", None), ("rejected", "unsubscribed")]


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (
            Answer(200, {"Message": "Message accepted, but delivery may be delayed.", "MessageID": "m1"}),
            "accepted",
        ),
        (
            error(0, "Message OK, but will not deliver to these inactive addresses: ada@example.com.", 200),
            "rejected",
        ),
        (error(300, "Invalid 'To' address"), "rejected"),
        (error(300, "Invalid 'From' address"), "misconfigured"),
        *((error(code), "misconfigured") for code in (10, 400, 401, 405, 413, 1235)),
        (error(412), "restricted"),
        (error(100), "temporary"),
        (error(411), "rejected"),
        (error(9999, status=200), "rejected"),
        (Answer(413), "rejected"),
        (Answer(406), "misconfigured"),
    ],
)
async def test_answers_are_sorted(make, server, answer, verdict):
    server.answer = answer
    assert (await make().send(MAIL)).verdict == verdict


async def test_a_delivery_is_reported_with_its_time(make):
    callback = posted("Delivery", DeliveredAt="2027-01-15T03:00:00.1234567-05:00", Details="250 OK", Recipient=MAIL.to)
    assert await make().receipts(callback) == [
        Receipt(event="delivered", delivery=MAIL.id, address=MAIL.to, at=1_800_000_000_123)
    ]


@pytest.mark.parametrize(
    ("callback", "events"),
    [
        (posted("Bounce", Type="HardBounce"), ["bounced"]),
        (posted("Bounce", Type="BadEmailAddress"), ["bounced"]),
        (posted("Bounce", Type="SoftBounce"), ["soft_bounced"]),
        (posted("Bounce", Type="Blocked"), ["failed"]),
        (posted("Bounce", Type="DMARCPolicy"), ["failed"]),
        (posted("Bounce", Type="Transient"), []),
        (posted("Bounce", Type="New"), []),
        (posted("Bounce", Type="HardBounce", Metadata={}), []),
        (posted("SpamComplaint", Type="SpamComplaint"), ["complained"]),
        (posted("SubscriptionChange", SuppressSending=True, SuppressionReason="HardBounce"), ["bounced"]),
        (
            posted("SubscriptionChange", SuppressSending=True, SuppressionReason="ManualSuppression"),
            ["unsubscribed"],
        ),
        (posted("Open"), []),
    ],
)
async def test_records_are_sorted(make, callback, events):
    receipts = await make().receipts(callback)
    assert [(each.event, each.delivery) for each in receipts] == [(event, MAIL.id) for event in events]


@pytest.mark.parametrize("kind", ["AutoResponder", "AddressChange", "ChallengeVerification"])
async def test_an_auto_reply_reported_as_a_bounce_suppresses_nobody(make, kind):
    assert await make().receipts(posted("Bounce", Type=kind)) == []


async def test_a_bounce_names_its_address(make):
    [receipt] = await make().receipts(posted("Bounce", Type="HardBounce", Email=MAIL.to))
    assert receipt.address == MAIL.to


async def test_a_reactivation_names_no_mail_and_resubscribes_the_address(make):
    change = {"Recipient": MAIL.to, "Metadata": {}, "MessageID": None, "SuppressionReason": None}
    receipts = await make().receipts(posted("SubscriptionChange", SuppressSending=False, **change))
    assert receipts == [Receipt(event="resubscribed", address=MAIL.to)]


async def test_an_addition_to_a_streams_list_alone_says_nothing_of_the_whole_address(make):
    change = {"Recipient": MAIL.to, "Metadata": {}, "SuppressionReason": "ManualSuppression"}
    assert await make().receipts(posted("SubscriptionChange", SuppressSending=True, **change)) == []


@pytest.mark.parametrize("login", [None, "tidings:wrong", "other:hook-password"])
async def test_a_record_without_our_login_is_refused(make, login):
    with pytest.raises(Unauthorized):
        await make().receipts(posted("Delivery", login))


async def test_without_a_password_no_receipt_is_taken(make):
    with pytest.raises(Unauthorized, match="webhook_password"):
        await make(webhook_password="").receipts(posted("Delivery", "tidings:"))


async def test_a_body_that_is_no_record_is_malformed(make):
    with pytest.raises(Malformed):
        await make().receipts(Callback(url="", headers=posted("Delivery").headers, body=b"\xff["))
