from urllib.parse import parse_qsl

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.serialize import create_serializer
from botocore.session import Session

from tests.providers.test_ses import KEYS, aws_config  # noqa: F401 (it keeps botocore away from this machine's own)
from tidings.model.templates import Content
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

PHONE, XMLNS = "+12025550142", 'xmlns="http://sns.amazonaws.com/doc/2010-03-31/"'
OPTIONS = KEYS | {"region": "eu-west-1"}
SENT = Answer(
    200, f"<PublishResponse {XMLNS}><PublishResult><MessageId>m1</MessageId></PublishResult></PublishResponse>"
)


def text(sender=None, **fields):
    return sample_message("sms", PHONE, content=Content(text="Olá & 😀 +1", sender=sender), **fields)


def error(status, code, message="No."):
    inside = f"<Error><Type>Sender</Type><Code>{code}</Code><Message>{message}</Message></Error>"
    return Answer(status, f"<ErrorResponse {XMLNS}>\n  {inside}<RequestId>r1</RequestId></ErrorResponse>")


SUBJECT = Subject(
    type="sns",
    far_side=lambda: HttpFarSide(
        {
            "accepted": SENT,
            "rejected": error(400, "InvalidParameter", "Invalid parameter: PhoneNumber Reason: not valid"),
            "throttled": error(400, "Throttling"),
            "bad_credentials": error(403, "InvalidClientTokenId"),
            "server_error": error(500, "InternalError"),
            "unknown_error": error(400, "SomethingNew"),
        }
    ),
    options=lambda url: OPTIONS | {"endpoint": url},
    message=text(),
    credentials=[KEYS["secret_access_key"]],
    without=["gone"],
)


@pytest.fixture
def sns(provider, server):
    server.answer = SENT
    return provider("sns", **OPTIONS, endpoint=server.address, **{"from": "Shop"})


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_the_form_is_what_amazons_own_sdk_would_write(sns, server):
    publish = Session().get_service_model("sns").operation_model("Publish")
    for message, kind, sender in [
        (text(), "Transactional", {"AWS.SNS.SMS.SenderID": "Shop"}),
        (text("+12025550100", priority="bulk"), "Promotional", {"AWS.MM.SMS.OriginationNumber": "+12025550100"}),
    ]:
        await sns.send(message)

        attributes = {"AWS.SNS.SMS.SMSType": kind} | sender
        typed = {name: {"DataType": "String", "StringValue": value} for name, value in attributes.items()}
        asked = {"PhoneNumber": PHONE, "Message": message.content.text, "MessageAttributes": typed}
        theirs = create_serializer("query").serialize_to_request(asked, publish)["body"]
        assert dict(parse_qsl(server.requests[-1].body.decode())) == theirs


async def test_the_signature_covers_the_request_as_it_arrived(sns, server):
    await sns.send(text())

    [request] = server.requests
    headers = {name: request.headers[name] for name in ("content-type", "host", "x-amz-date")}
    arrived = AWSRequest("POST", server.address + request.path, headers, request.body)
    arrived.context["timestamp"] = headers["x-amz-date"]
    auth = SigV4Auth(Credentials(*KEYS.values()), "sns", "eu-west-1")
    expected = auth.signature(auth.string_to_sign(arrived, auth.canonical_request(arrived)), arrived)
    assert request.headers["authorization"].endswith(f"Signature={expected}")


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (error(400, "InvalidParameter", "Invalid parameter: AWS.MM.SMS.OriginationNumber"), "deferred"),
        (error(400, "ExpiredToken"), "misconfigured"),
        (error(403, "AuthorizationError"), "misconfigured"),
    ],
)
async def test_each_error_is_put_down_to_whom_it_concerns(sns, server, answer, verdict):
    server.answer = answer

    assert (await sns.send(text())).verdict == verdict
