import hashlib
import json
from base64 import b64decode
from urllib.parse import parse_qsl, urlencode

import pytest

from tidings.model.messages import Receipt
from tidings.model.problems import Unauthorized
from tidings.model.templates import Content
from tidings.model.time import DAY, HOUR
from tidings.providers import Callback
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

SECRET, PHONE, URL = "signature-secret", "+12025550142", "https://notify.example.com/v1/receipts/v"
OPTIONS = {"api_key": "abcd1234", "api_secret": "Zx9Qw8Er7Ty6Ui5O", "from": "+12025550100"}
SMS = sample_message("sms", PHONE, receipt_url=URL)
NOW = 1_800_000_000_000


def statuses(*codes):
    return Answer(200, {"messages": [{"status": str(code), "error-text": "No."} for code in codes]})


SUBJECT = Subject(
    type="vonage",
    far_side=lambda: HttpFarSide(
        {
            "accepted": statuses(0),
            "gone": statuses(33),
            "rejected": statuses(12),
            "throttled": statuses(1),
            "bad_credentials": statuses(4),
            "unknown_error": statuses(77),
        }
    ),
    options=lambda url: OPTIONS | {"endpoint": url},
    message=SMS,
    credentials=[OPTIONS["api_secret"]],
)


def sign(fields, secret=SECRET, at=NOW):
    fields = {"msisdn": PHONE[1:], "nonce": "n1"} | ({"timestamp": str(at // 1000)} if at else {}) | fields
    text = "".join(f"&{name}={fields[name]}" for name in sorted(fields))
    return fields | {"sig": hashlib.md5((text + secret).encode()).hexdigest().upper()}


def posted(fields):
    return Callback(url=URL, headers={}, body=urlencode(fields).encode())


def report(status, code=0):
    return {"messageId": "0A1", "status": status, "err-code": str(code), "client-ref": SMS.id}


def form(request):
    return dict(parse_qsl(request.body.decode()))


@pytest.fixture
def make(provider, server, still_clock):
    server.answer, still_clock.instant = statuses(0), NOW
    usual = OPTIONS | {"endpoint": server.address, "signature_secret": SECRET}
    return lambda **options: provider("vonage", **usual | options)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_a_send_carries_our_id_and_numbers_without_a_plus(make, server):
    outcome = await make().send(sample_message("sms", PHONE, receipt_url=URL, expires_at=NOW + 300_000))

    [request] = server.requests
    assert (outcome.verdict, outcome.reference, request.path) == ("accepted", None, "/sms/json")
    assert b64decode(request.headers["authorization"].removeprefix("Basic ")) == b"abcd1234:Zx9Qw8Er7Ty6Ui5O"
    assert form(request) == {
        "from": "12025550100",
        "to": "12025550142",
        "text": "Your order has shipped.",
        "type": "text",
        "client-ref": SMS.id,
        "callback": URL,
        "ttl": "300000",
    }


@pytest.mark.parametrize(("text", "kind"), [("é€{", "text"), ("It’s", "unicode"), ("`", "unicode")])
async def test_only_text_outside_gsm_goes_as_unicode(make, server, text, kind):
    await make().send(sample_message("sms", PHONE, content=Content(text=text)))
    assert (form(server.requests[0])["type"], form(server.requests[0])["text"]) == (kind, text)


async def test_what_vonage_would_refuse_the_message_for_is_fitted_or_left_out(make, server):
    await make().send(sample_message("sms", PHONE, receipt_url=URL + "x" * 100, expires_at=NOW + 1))
    assert form(server.requests[0])["ttl"] == "20000"
    assert "callback" not in form(server.requests[0])


@pytest.mark.parametrize(
    ("verdict", "codes"),
    [
        ("gone", [33]),
        ("rejected", [2, 3, 6, 7, 12, 22]),
        ("restricted", [29]),
        ("deferred", [15]),
        ("misconfigured", [4, 8, 9, 11, 14, 23, 32]),
        ("throttled", [1, 10]),
        ("temporary", [5]),
    ],
)
async def test_errors_inside_a_200_are_sorted(make, server, verdict, codes):
    vonage = make()
    for code in codes:
        server.answer = statuses(code, code)
        assert (await vonage.send(SMS)).verdict == verdict


@pytest.mark.parametrize(("codes", "verdict"), [((0, 0), "accepted"), ((0, 1), "unsure"), ((), "unsure")])
async def test_a_message_is_accepted_only_with_all_its_segments(make, server, codes, verdict):
    server.answer = statuses(*codes)
    assert (await make().send(SMS)).verdict == verdict


@pytest.mark.parametrize(
    ("status", "codes", "events"),
    [
        ("accepted", [0], []),
        ("buffered", [2], []),
        ("unknown", [1], []),
        ("failed", [3, 4], ["bounced"]),
        ("failed", [2, 7, 8], ["deferred"]),
        ("rejected", [1, 5, 6, 10, 11, 12, 13, 14, 15, 99, 777], ["failed"]),
        ("expired", [0], ["failed"]),
    ],
)
async def test_reports_are_sorted_by_code(make, status, codes, events):
    for code in codes:
        receipts = await make().receipts(posted(sign(report(status, code))))
        assert [(each.event, each.delivery) for each in receipts] == [(event, SMS.id) for event in events]


async def test_a_report_of_an_opt_out_fails_the_message_and_stops_the_number(make):
    failure, opt_out = await make().receipts(posted(sign(report("rejected", 9))))
    assert (failure.event, failure.delivery) == ("failed", SMS.id)
    assert (opt_out.event, opt_out.delivery, opt_out.address) == ("unsubscribed", None, PHONE)


async def test_a_report_may_come_as_a_query_a_form_or_json(make):
    fields = sign(report("delivered"))
    for callback in [
        Callback(url=f"{URL}?{urlencode(fields)}", headers={}, body=b""),
        posted(fields),
        Callback(url=URL, headers={}, body=json.dumps(fields | {"timestamp": NOW // 1000}).encode()),
    ]:
        assert await make().receipts(callback) == [Receipt(event="delivered", delivery=SMS.id, address=PHONE, at=NOW)]


@pytest.mark.parametrize(
    ("fields", "events"),
    [
        ({"text": "stop", "keyword": "STOP"}, ["unsubscribed"]),
        ({"text": "Unstop", "keyword": "UNSTOP"}, ["resubscribed"]),
        ({"text": "Stop by at six", "keyword": "STOP"}, []),
        ({"text": "end.", "concat": "true", "concat-part": "2"}, []),
    ],
)
async def test_a_reply_is_about_the_number_alone(make, fields, events):
    receipts = await make().receipts(posted(sign(fields)))
    assert [(each.event, each.address, each.delivery) for each in receipts] == [(e, PHONE, None) for e in events]


@pytest.mark.parametrize(
    ("method", "signature"),  # Made by Auth.sign_params of vonage-http-client.
    [
        ("md5", "b10b76bf580e49165f1fa53b13623070"),
        ("sha1", "a6ac2a66d973c347160b4ab432b821fbd8b38fb9"),
        ("sha256", "8f5696038c483bcc70dde57ba757f910a3f5deb27258e62a9d506e69c0541d95"),
    ],
)
async def test_the_signatures_of_vonages_sdk_verify(make, method, signature):
    callback = posted({"msisdn": "12025550142", "text": "Stop & =", "timestamp": "1800000000", "sig": signature})
    [receipt] = await make(signature_method=method).receipts(callback)
    assert receipt.event == "unsubscribed"
    with pytest.raises(Unauthorized, match="signature_method"):
        await make().receipts(callback)


async def test_a_retry_is_taken_but_a_stale_or_forged_report_is_not(make):
    fields = report("delivered")
    assert await make().receipts(posted(sign(fields, at=NOW - 23 * HOUR)))
    for refused in [
        posted(sign(fields, at=NOW - DAY - HOUR)),
        posted(sign(fields, at=NOW + HOUR)),
        posted(sign(fields, at=None)),
        posted(sign(fields, secret="other")),
        posted(sign(fields) | {"status": "failed"}),
        posted(fields),
        Callback(url=URL, headers={}, body=b'{"sig": [\xff'),
    ]:
        with pytest.raises(Unauthorized):
            await make().receipts(refused)


async def test_without_a_signature_secret_no_receipt_is_asked_for_or_taken(make, server):
    vonage = make(signature_secret=None)
    await vonage.send(SMS)
    assert "callback" not in form(server.requests[0])
    with pytest.raises(Unauthorized, match="signature_secret"):
        await vonage.receipts(posted(sign(report("delivered"), secret="")))
