import asyncio
from urllib.parse import parse_qsl, urldefrag, urlencode

import pytest
from twilio.request_validator import RequestValidator
from twilio.rest import Client

from tidings.config import ConfigError
from tidings.model.messages import Receipt
from tidings.model.problems import Unauthorized
from tidings.model.templates import Content
from tidings.providers import Callback
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

TOKEN, PHONE, URL = (
    "0f1e2d3c4b5a69788796a5b4c3d2e1f0",
    "+12025550142",
    "https://notify.example.com/v1/receipts/t",
)
OPTIONS = {"account_sid": "AC" + "1" * 32, "auth_token": TOKEN, "from": "+12025550100"}
SMS = sample_message("sms", PHONE, content=Content(text="Olá & 😀 +1"), receipt_url=URL)
CREATED = Answer(201, {"sid": "SM1", "status": "queued"})


def error(code, status=400):
    return Answer(status, {"code": code, "message": "No.", "status": status})


SUBJECT = Subject(
    type="twilio",
    far_side=lambda: HttpFarSide(
        {
            "accepted": CREATED,
            "gone": error(21211),
            "rejected": error(21617),
            "throttled": error(20429, 429),
            "bad_credentials": error(20003, 401),
            "unknown_error": error(29999),
        }
    ),
    options=lambda url: OPTIONS | {"endpoint": url},
    message=SMS,
    credentials=[TOKEN],
)


def signed(fields, url=f"{URL}?delivery={SMS.id}", key=TOKEN, signed_url=None, algorithm=None):
    headers = {"x-twilio-signature": RequestValidator(key).compute_signature(signed_url or url, fields, algorithm)}
    if algorithm:
        headers["x-twilio-webhooks-signature-settings"] = f"key=k1,algorithm={algorithm}"
    return Callback(url=url, headers=headers, body=urlencode(fields).encode())


def report(status, code=""):
    return {"MessageSid": "SM1", "MessageStatus": status, "ErrorCode": str(code), "To": PHONE, "Néw": "a b&c"}


def form(request):
    return dict(parse_qsl(request.body.decode()))


@pytest.fixture
def make(provider, server):
    server.answer = CREATED
    return lambda **options: provider("twilio", **OPTIONS | {"endpoint": server.address} | options)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


@pytest.mark.parametrize("key", [{}, {"api_key": "SK1", "api_secret": "s3cret"}])
async def test_a_send_is_what_twilios_sdk_would_send(make, server, still_clock, key):
    message = sample_message("sms", PHONE, content=SMS.content, expires_at=still_clock.now() + 300_000)
    await make(messaging_service_sid="MG1", **key).send(message)
    sdk = Client(*(key.values() or (OPTIONS["account_sid"], TOKEN)), account_sid=OPTIONS["account_sid"])
    sdk.api.base_url, sdk.http_client.session.trust_env = server.address, False
    fields = {"from_": OPTIONS["from"], "messaging_service_sid": "MG1", "validity_period": 300}
    await asyncio.to_thread(sdk.messages.create, to=PHONE, body=SMS.content.text, **fields)
    sdk.http_client.session.close()

    ours, theirs = server.requests
    assert (ours.path, form(ours)) == (theirs.path, form(theirs))
    assert ours.headers["authorization"] == theirs.headers["authorization"]


@pytest.mark.parametrize(("left", "seconds"), [(-1000, "5"), (10**9, "36000")])
async def test_validity_stays_within_twilios_range(make, server, still_clock, left, seconds):
    await make().send(sample_message("sms", PHONE, expires_at=still_clock.now() + left))
    assert form(server.requests[0])["ValidityPeriod"] == seconds


async def test_our_id_comes_back_through_the_callbacks_url(make, server):
    twilio = make()
    assert (await twilio.send(SMS)).reference is None
    url = urldefrag(form(server.requests[0])["StatusCallback"]).url
    assert await twilio.receipts(signed(report("delivered"), url)) == [
        Receipt(event="delivered", delivery=SMS.id, address=PHONE)
    ]


async def test_without_a_public_url_twilios_id_is_the_link(make, server):
    twilio = make()
    assert (await twilio.send(sample_message("sms", PHONE))).reference == "SM1"
    assert "StatusCallback" not in form(server.requests[0])
    assert await twilio.receipts(signed(report("delivered"), URL)) == [
        Receipt(event="delivered", reference="SM1", address=PHONE)
    ]


@pytest.mark.parametrize(
    ("verdict", "codes"),
    [
        ("gone", [21211, 21610, 21614, 21635]),
        ("rejected", [21602, 21617, 30004, 30007]),
        ("restricted", [21268, 21408, 21608, 21612, 572002]),
        ("misconfigured", [10001, 20003, 21212, 21606, 21659, 21663, 21704, 21705, 21709, 30002, 30034, 30037]),
        ("deferred", [21703]),
        ("throttled", [20429, 21611, 30001, 63038]),
    ],
)
async def test_errors_are_sorted_by_code(make, server, verdict, codes):
    twilio = make()
    for code in codes:
        server.answer = error(code)
        outcome = await twilio.send(SMS)
        assert (outcome.verdict, outcome.detail) == (verdict, f"HTTP 400: error {code}: No.")


@pytest.mark.parametrize("code", [21606, 21659])
async def test_a_short_code_that_cannot_reach_one_country_may_reach_the_next(make, server, code):
    server.answer = error(code)
    assert (await make(**{"from": "12345"}).send(SMS)).verdict == "deferred"


@pytest.mark.parametrize(
    ("status", "code", "events"),
    [
        ("queued", "", []),
        ("sent", "", []),
        ("failed", 21211, ["bounced"]),
        ("undelivered", 30005, ["soft_bounced"]),
        ("undelivered", 30006, ["soft_bounced"]),
        ("undelivered", 30003, ["deferred"]),
        ("undelivered", 30008, ["deferred"]),
        ("failed", 30001, ["deferred"]),
        ("undelivered", 30034, ["deferred"]),
        ("failed", 21704, ["deferred"]),
        ("undelivered", 30022, ["deferred"]),
        ("undelivered", 30007, ["failed"]),
        ("undelivered", 39999, ["failed"]),
        ("canceled", "", ["failed"]),
    ],
)
async def test_reports_are_sorted_by_code(make, status, code, events):
    receipts = await make().receipts(signed(report(status, code)))
    assert [(each.event, each.delivery) for each in receipts] == [(event, SMS.id) for event in events]


async def test_a_report_of_an_opt_out_fails_the_message_and_stops_the_number(make):
    failure, opt_out = await make().receipts(signed(report("failed", 21610)))
    assert (failure.event, failure.delivery) == ("failed", SMS.id)
    assert (opt_out.event, opt_out.delivery, opt_out.address) == ("unsubscribed", None, PHONE)


@pytest.mark.parametrize(
    ("fields", "events"),
    [
        ({"Body": "STOP"}, ["unsubscribed"]),
        ({"Body": " Stop. \n"}, ["unsubscribed"]),
        ({"Body": "opt-out"}, ["unsubscribed"]),
        ({"Body": "baja", "OptOutType": "STOP"}, ["unsubscribed"]),
        ({"Body": "start"}, ["resubscribed"]),
        ({"Body": "yes", "OptOutType": "START"}, ["resubscribed"]),
        ({"Body": "yes"}, []),
        ({"Body": "help", "OptOutType": "HELP"}, []),
        ({"Body": "Auto-reply: I am driving, and will answer when I stop"}, []),
        ({"Body": "STOP", "From": f"messenger:{PHONE}"}, []),
    ],
)
async def test_a_reply_is_about_the_number_alone(make, fields, events):
    inbound = {"MessageSid": "SM2", "SmsStatus": "received", "From": PHONE, "To": OPTIONS["from"]}
    receipts = await make().receipts(signed(inbound | fields, URL))
    assert [(each.event, each.address, each.delivery, each.reference) for each in receipts] == [
        (event, PHONE, None, None) for event in events
    ]


@pytest.mark.parametrize(
    ("url", "signed_url"),
    [
        ("https://n.example/r", "https://n.example:443/r"),
        ("https://n.example:8443/r", "https://n.example/r"),
        ("https://n.example/r", "https://n.example/r#rc=3&rp=all"),
    ],
)
async def test_the_url_may_be_signed_with_or_without_its_port_and_fragment(make, url, signed_url):
    assert await make().receipts(signed(report("delivered"), url, signed_url=signed_url))


async def test_a_shared_key_signs_with_sha256(make):
    callback = signed(report("delivered"), key="shared", algorithm="HMAC_SHA256")
    assert await make(signing_secret="shared").receipts(callback)
    with pytest.raises(Unauthorized, match="signing_secret"):
        await make().receipts(callback)


async def test_forged_callbacks_are_refused(make):
    good = signed(report("delivered"))
    for forged in [
        signed(report("delivered"), key="other"),
        Callback(url=good.url + "2", headers=good.headers, body=good.body),
        Callback(url=good.url, headers=good.headers, body=good.body + b"&MessageStatus=failed"),
        Callback(url=good.url, headers={}, body=good.body),
        Callback(url=good.url, headers={"x-twilio-signature": "é"}, body=b"\xff=%ff"),
        Callback(url=good.url, headers=good.headers, body=b"a=1&" * 10_000),
    ]:
        with pytest.raises(Unauthorized):
            await make().receipts(forged)


async def test_with_only_an_api_key_no_receipt_is_asked_for_or_taken(make, server):
    twilio = make(auth_token=None, api_key="SK1", api_secret="s3cret")
    await twilio.send(SMS)
    assert "StatusCallback" not in form(server.requests[0])
    with pytest.raises(Unauthorized, match="auth_token"):
        await twilio.receipts(signed(report("delivered"), key=""))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"from": None}, "`from`"),
        ({"auth_token": None}, "`auth_token`"),
        ({"account_sid": "SK1"}, "account_sid"),
    ],
)
async def test_a_bad_option_is_named(make, options, named):
    with pytest.raises(ConfigError, match=named):
        make(**options)
