import asyncio
import json
from urllib.parse import parse_qs

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tidings.config import ConfigError
from tidings.model.templates import Content
from tidings.model.time import DAY, HOUR, MINUTE
from tidings.providers.conformance import Answer, HttpFarSide, Subject, make_provider, sample_message
from tidings.providers.conformance.http_server import HANG_UP, SILENCE

KEY = rsa.generate_private_key(65537, 2048)
PEM = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
ACCESS = "ya29.c0ffee-0123456789"


def account(url):
    document = {
        "type": "service_account",
        "project_id": "shop-1",
        "client_email": "push@shop-1.example.com",
        "private_key_id": "k1",
        "private_key": PEM,
        "token_uri": f"{url}/token",
    }
    return {"service_account": json.dumps(document), "endpoint": url}


def push(to="device-1", **fields):
    return sample_message("push", to, platform="fcm", **fields)


def refusal(status, code, message="Something is wrong."):
    details = [{"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": code}]
    return Answer(status, {"error": {"code": status, "message": message, "details": details if code else []}})


def bearers(server):
    return [each.headers["authorization"].removeprefix(f"Bearer {ACCESS}-") for each in server.requests]


SUBJECT = Subject(
    type="fcm",
    far_side=lambda: HttpFarSide(
        {
            "accepted": Answer(200, {"name": "projects/shop-1/messages/1"}),
            "gone": refusal(404, "UNREGISTERED"),
            "rejected": refusal(400, "INVALID_ARGUMENT"),
            "throttled": refusal(429, "QUOTA_EXCEEDED"),
            "bad_credentials": refusal(401, None),
            "server_error": refusal(503, "UNAVAILABLE"),
            "unknown_error": refusal(404, "SOMETHING_NEW"),
        },
        routes={"/token": Answer(200, {"access_token": ACCESS, "expires_in": 3599})},
    ),
    options=account,
    message=push(),
    credentials=[ACCESS, PEM.splitlines()[3]],
)


@pytest.fixture
def fcm(provider, server):
    server.routes["/token"] = lambda _: Answer(
        200, {"access_token": f"{ACCESS}-{len(server.routed)}", "expires_in": 3600}
    )
    return provider("fcm", **account(server.address))


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_a_push_carries_its_content_lifetime_priority_and_collapse_key(fcm, server, still_clock):
    content = Content(title="Shipped", text="Olá", data={"order": 1042, "to": "a", "aps": {"badge": 1}})
    await fcm.send(push(content=content, expires_at=still_clock.now() + MINUTE, collapse_key="order"))

    [request] = server.requests
    assert request.path == "/v1/projects/shop-1/messages:send"
    assert request.json()["message"] == {
        "token": "device-1",
        "notification": {"title": "Shipped", "body": "Olá"},
        "data": {"order": "1042", "to": "a"},
        "android": {"priority": "high", "ttl": "60s", "collapse_key": "order", "notification": {"tag": "order"}},
        "webpush": {"headers": {"TTL": "60"}, "notification": {"tag": "order"}},
        "apns": {
            "headers": {
                "apns-push-type": "alert",
                "apns-priority": "10",
                "apns-expiration": str(still_clock.now() // 1000 + 60),
                "apns-collapse-id": "order",
            },
            "payload": {"aps": {"badge": 1}},
        },
    }


async def test_bulk_and_silent_pushes_save_the_battery_and_lifetimes_are_capped(fcm, server, still_clock):
    await fcm.send(push(priority="bulk", expires_at=still_clock.now() + 90 * DAY))
    await fcm.send(push(content=Content(data={"sync": True})))

    bulk, silent = (each.json()["message"] for each in server.requests)
    assert bulk["android"] == {"priority": "normal", "ttl": "2419200s", "notification": {"tag": push().id}}
    assert (silent["data"], silent["android"], "notification" in silent) == (
        {"sync": "true"},
        {"priority": "normal"},
        False,
    )
    assert silent["apns"]["headers"]["apns-priority"] == "5"


async def test_long_text_is_shortened_and_oversized_data_is_refused(fcm, server):
    await fcm.send(push(content=Content(text="😀" * 1100)))
    refused = await fcm.send(push(content=Content(text="Hi", data={"blob": "x" * 4096})))

    [request] = server.requests
    assert 4090 < len(request.body) <= 4096
    assert refused.verdict == "rejected"


async def test_only_the_unregistered_token_is_dropped(fcm, server):
    answers = {
        "first": refusal(400, "INVALID_ARGUMENT", "Invalid data key"),
        "second": refusal(404, "UNREGISTERED"),
    }
    server.answer = lambda request: answers[request.json()["message"]["token"]]

    assert [(await fcm.send(push(token))).verdict for token in answers] == ["rejected", "gone"]


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (
            refusal(400, "INVALID_ARGUMENT", "The registration token is not a valid FCM registration token"),
            "gone",
        ),
        (refusal(404, None), "misconfigured"),
        (Answer(404, "<html>UNREGISTERED</html>"), "misconfigured"),
        (refusal(403, "SENDER_ID_MISMATCH"), "deferred"),
        (refusal(401, "THIRD_PARTY_AUTH_ERROR"), "restricted"),
        (refusal(429, "QUOTA_EXCEEDED", "Device message rate exceeded"), "deferred"),
        (refusal(500, "INTERNAL"), "temporary"),
    ],
)
async def test_each_error_says_whose_fault_it_is(fcm, server, answer, verdict):
    server.answer = answer

    assert (await fcm.send(push())).verdict == verdict


async def test_another_projects_token_says_nothing_against_an_account_that_works(fcm, server):
    await fcm.send(push())
    server.answer = refusal(403, "SENDER_ID_MISMATCH")

    assert (await fcm.send(push())).verdict == "restricted"


async def test_a_quota_is_waited_out_for_a_minute_unless_fcm_says_otherwise(fcm, server):
    server.answer = refusal(429, "QUOTA_EXCEEDED")
    assert (await fcm.send(push())).retry_after == MINUTE
    server.answer = Answer(429, headers={"Retry-After": "5"})
    assert (await fcm.send(push())).retry_after == 5000


async def test_one_signed_request_fetches_the_token_for_all_callers(fcm, server, still_clock):
    await asyncio.gather(*(fcm.send(push()) for _ in range(50)))

    [fetch] = server.routed
    form = parse_qs(fetch.body.decode())
    claims = jwt.decode(form["assertion"][0], KEY.public_key(), ["RS256"], audience=f"{server.address}/token")
    assert form["grant_type"] == ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
    assert (claims["iss"], claims["exp"] - claims["iat"]) == ("push@shop-1.example.com", 3600)
    assert claims["scope"] == "https://www.googleapis.com/auth/firebase.messaging"
    assert bearers(server) == ["1"] * 50

    still_clock.instant += HOUR
    await asyncio.gather(*(fcm.send(push()) for _ in range(50)))
    assert bearers(server)[50:] == ["2"] * 50


async def test_no_push_waits_while_a_good_token_is_being_renewed(fcm, server, still_clock):
    await fcm.send(push())
    asked = asyncio.Event()
    server.routes["/token"] = lambda _: asked.set() or SILENCE
    still_clock.instant += 56 * MINUTE

    assert (await fcm.send(push())).verdict == "accepted"
    await asked.wait()
    assert (await fcm.send(push())).verdict == "accepted"
    assert (bearers(server), len(server.routed)) == (["1"] * 3, 2)


async def test_a_revoked_token_is_replaced_once_and_the_push_is_not_resent(fcm, server):
    server.answer = lambda request: refusal(401, None) if request.headers["authorization"].endswith("-1") else Answer()

    refused = await asyncio.gather(*(fcm.send(push()) for _ in range(5)))
    accepted = await asyncio.gather(*(fcm.send(push()) for _ in range(5)))

    assert [each.verdict for each in refused + accepted] == ["misconfigured"] * 5 + ["accepted"] * 5
    assert bearers(server) == ["1"] * 5 + ["2"] * 5


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (Answer(400, {"error": "invalid_grant"}), "misconfigured"),
        (Answer(503), "unreachable"),
        (Answer(200, f'{{"access_token": "{ACCESS}'), "unreachable"),
        (HANG_UP, "unreachable"),
    ],
)
async def test_without_a_token_nothing_was_sent(fcm, server, answer, verdict):
    server.routes["/token"] = answer

    outcomes = await asyncio.gather(*(fcm.send(push()) for _ in range(5)))

    assert {each.verdict for each in outcomes} == {verdict}
    assert ACCESS not in outcomes[0].detail
    assert (len(server.routed), server.requests) == (1, [])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"project_info": {}}', "google-services.json"),
        ("{", "not a service account"),
        ('{"project_id": "a", "client_email": "b", "private_key": "c"}', "`private_key` is damaged"),
    ],
)
def test_the_wrong_file_is_named(tmp_path, text, complaint):
    (tmp_path / "key.json").write_text(text)

    with pytest.raises(ConfigError, match=complaint):
        make_provider("fcm", {"service_account_file": str(tmp_path / "key.json")})
