"""Sending through SES. Its receipts are in test_sns.py."""

import asyncio
import email
import email.policy
import json
import os
import re
import sys
from base64 import b64decode
from datetime import UTC, datetime, timedelta

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.session import Session
from botocore.validate import validate_parameters

from tidings.config import ConfigError
from tidings.model.templates import Content
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

KEYS = {"access_key_id": "AKIDEXAMPLE", "secret_access_key": "s3cret/access+key/0123456789"}
OPTIONS = {"region": "eu-west-1", "from": "Café <hello@example.com>"}
TOKEN = "session-t0ken-0123456789"
MAIL = sample_message("email", "ada@example.com")
SENT = Answer(200, {"MessageId": "0102-abc"})


def error(name, status=400, message="No."):
    return Answer(status, {"message": message}, {"x-amzn-ErrorType": f"{name}:http://internal.example/"})


def unverified(identities):
    text = f"Email address is not verified. The following identities failed the check in region EU-WEST-1: {identities}"
    return error("MessageRejected", message=text)


def denied(identity):
    text = f"Not authorized to perform `ses:SendRawEmail' on resource `arn:aws:ses:eu-west-1:1:identity/{identity}'"
    return error("AccessDeniedException", 403, text)


SUBJECT = Subject(
    type="ses",
    far_side=lambda: HttpFarSide(
        {
            "accepted": SENT,
            "rejected": error("MessageRejected"),
            "throttled": error("TooManyRequestsException", 429),
            "bad_credentials": error("UnrecognizedClientException", 403),
            "unknown_error": error("NewException"),
        }
    ),
    options=lambda url: OPTIONS | KEYS | {"endpoint": url, "session_token": TOKEN},
    message=MAIL,
    credentials=[KEYS["secret_access_key"], TOKEN],
    without=["gone"],
)


def is_signed(request, *keys):
    """Works the signature out again from what arrived, as AWS does."""
    scope, names, given = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        request.headers["authorization"],
    ).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    arrived = AWSRequest("POST", f"http://{headers['host']}{request.path}", headers, request.body)
    arrived.context["timestamp"] = headers["x-amz-date"]
    auth = SigV4Auth(Credentials(*keys), "ses", "eu-west-1")
    expected = auth.signature(auth.string_to_sign(arrived, auth.canonical_request(arrived)), arrived)
    return (scope, given) == (auth.scope(arrived), expected)


@pytest.fixture(autouse=True)
def aws_config(monkeypatch, tmp_path):
    """Keeps botocore away from this machine's own credentials, and from any metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    return tmp_path / "AWS_CONFIG_FILE"


@pytest.fixture
def make(provider, server):
    server.answer = SENT
    return lambda keys=KEYS, **options: provider("ses", **OPTIONS | keys | {"endpoint": server.address} | options)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_a_send_fits_botocores_model_and_its_signature(make, server):
    content = Content(subject="注文", text="Olá")
    message = sample_message("email", MAIL.to, name="Zoë", content=content, unsubscribe_url="https://n.example/u")
    await make(session_token=TOKEN, configuration_set="events").send(message)

    [request] = server.requests
    operation, sent = Session().get_service_model("sesv2").operation_model("SendEmail"), request.json()
    validate_parameters(sent, operation.input_shape)
    assert request.path == operation.http["requestUri"]
    assert request.headers["x-amz-security-token"] == TOKEN
    assert is_signed(request, *KEYS.values())
    assert not is_signed(request, KEYS["access_key_id"], "another secret")
    assert sent["FromEmailAddress"] == "=?utf-8?b?Q2Fmw6k=?= <hello@example.com>"
    assert (sent["Destination"], sent["ConfigurationSetName"]) == ({"ToAddresses": [MAIL.to]}, "events")
    assert sent["EmailTags"] == [{"Name": "tidings_delivery", "Value": MAIL.id}]
    mail = email.message_from_bytes(b64decode(sent["Content"]["Raw"]["Data"]), policy=email.policy.default)
    assert (mail["To"], mail["Subject"], mail.get_content()) == ("Zoë <ada@example.com>", "注文", "Olá")
    assert mail["List-Unsubscribe"] == "<https://n.example/u>"


async def test_amazons_id_is_kept_only_where_no_configuration_set_echoes_ours(make):
    assert (await make().send(MAIL)).reference == "0102-abc"
    assert (await make(configuration_set="events").send(MAIL)).reference is None


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (error("BadRequestException"), "rejected"),
        (error("MessageRejected", message="Email address is not verified."), "misconfigured"),
        (unverified("Ada@example.com"), "restricted"),
        (unverified("hello@example.com"), "misconfigured"),
        (unverified("ada@example.com, Café <hello@example.com>"), "misconfigured"),
        (unverified("nevada@example.com"), "misconfigured"),
        (denied("ada@example.com"), "restricted"),
        (denied("example.com"), "misconfigured"),
        (error("AccountSuspendedException"), "misconfigured"),
        (error("SendingPausedException"), "misconfigured"),
        (error("MailFromDomainNotVerifiedException"), "misconfigured"),
        (error("NotFoundException", 404), "misconfigured"),
        (error("AccessDeniedException", 403), "misconfigured"),
        (error("ExpiredTokenException"), "misconfigured"),
        (error("LimitExceededException"), "throttled"),
        (Answer(400, {"__type": "com.amazon#ThrottlingException", "Message": "Rate exceeded"}), "throttled"),
        (error("InternalFailure", 500), "temporary"),
    ],
)
async def test_errors_are_sorted_by_name(make, server, answer, verdict):
    server.answer = answer
    assert (await make().send(MAIL)).verdict == verdict


async def test_a_spent_daily_quota_is_not_asked_again_at_once(make, server):
    server.answer = error("TooManyRequestsException", 429, "Daily message quota exceeded.")
    outcome = await make().send(MAIL)
    assert (outcome.verdict, outcome.retry_after) == ("throttled", 600_000)


async def test_an_international_address_is_rejected_with_the_cause(make, server):
    outcome = await make().send(sample_message("email", "zoë@example.com"))
    assert (outcome.verdict, server.requests) == ("rejected", [])
    assert "SMTPUTF8" in outcome.detail


async def test_credentials_that_are_missing_are_named_and_found_once_they_exist(make, server, monkeypatch):
    ses = make(keys={})
    outcome = await ses.send(MAIL)
    assert (outcome.verdict, server.requests) == ("misconfigured", [])
    assert "`access_key_id`" in outcome.detail

    for name, value in (KEYS | {"session_token": TOKEN}).items():
        monkeypatch.setenv(f"AWS_{name.upper()}", value)
    server.answer = error("InvalidSignatureException", 403, f"x-amz-security-token:{TOKEN}")
    outcome = await ses.send(MAIL)
    assert is_signed(server.requests[0], *KEYS.values())
    assert outcome.detail.endswith("x-amz-security-token:[hidden]")


async def test_a_profiles_credentials_are_renewed_once_for_all_callers(make, server, aws_config, tmp_path):
    issued, calls = tmp_path / "issued.json", tmp_path / "calls"
    script = f"open(r'{calls}', 'a').write('x'); print(open(r'{issued}').read())"
    aws_config.write_text(f'[profile shop]\ncredential_process = "{sys.executable}" -S -c "{script}"\n')

    def issue(key, minutes):
        expiry = (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()
        issued.write_text(json.dumps({"Version": 1, "AccessKeyId": key, "SecretAccessKey": "s", "Expiration": expiry}))

    ses = make(keys={}, profile="shop")
    issue("OLD", minutes=5)
    await ses.send(MAIL)
    issue("NEW", minutes=60)
    calls.write_text("")
    await asyncio.gather(*(ses.send(MAIL) for _ in range(10)))
    await ses.send(MAIL)

    assert is_signed(server.requests[0], "OLD", "s")
    assert [is_signed(request, "NEW", "s") for request in server.requests[1:]] == [True] * 11
    assert calls.read_text() == "x"


@pytest.mark.parametrize("region", ["eu-west-1", "us-gov-west-1", "cn-north-1", "eusc-de-east-1"])
async def test_the_region_decides_the_endpoint_as_in_botocore(make, region):
    theirs = Session().create_client("sesv2", region, aws_access_key_id="A", aws_secret_access_key="s")
    assert make(endpoint=None, region=region).endpoint == theirs.meta.endpoint_url


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"region": "Ireland"}, "region"),
        ({"secret_access_key": None}, "`secret_access_key`"),
        ({"topic_arn": "bounces"}, "topic_arn"),
        ({"from": "Shop"}, "`from`"),
    ],
)
async def test_a_bad_option_is_named(make, options, named):
    with pytest.raises(ConfigError, match=named):
        make(**options)
