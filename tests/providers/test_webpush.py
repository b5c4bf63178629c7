import json
from base64 import b64encode, urlsafe_b64decode

import http_ece
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tidings.config import ConfigError
from tidings.model.problems import Invalid
from tidings.model.templates import Content
from tidings.model.time import HOUR, MINUTE
from tidings.model.users import WebPushKeys
from tidings.providers.conformance import Answer, HttpFarSide, HttpServer, Subject, make_provider, sample_message
from tidings.providers.push.webpush import check_subscription, make_vapid_keys
from tidings.providers.push.webpush_crypto import Subscriber, encrypt_with, parse_vapid_key


def raw(text):
    return urlsafe_b64decode(text + "==")


# The browser of RFC 8291's example, section 5.
BROWSER = ec.derive_private_key(int.from_bytes(raw("q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94")), ec.SECP256R1())
KEYS = WebPushKeys(
    p256dh="BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4",
    auth="BTBZMqHH6r4Tts7J_aSIgg",
)
VAPID = make_vapid_keys()
ACCOUNT = {"private_key": VAPID.private_key, "subject": "mailto:ops@example.com"}


def push(url, keys=KEYS, **fields):
    return sample_message("push", f"{url}/push/abc", platform="web", keys=keys, **fields)


def opened(request):
    return json.loads(http_ece.decrypt(request.body, private_key=BROWSER, auth_secret=raw(KEYS.auth)))


def claims_of(request, origin):
    token, key = request.headers["authorization"].removeprefix("vapid t=").split(", k=")
    assert key == VAPID.public_key
    public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), raw(key))
    return jwt.decode(token, public, ["ES256"], audience=origin)


SUBJECT = Subject(
    type="webpush",
    far_side=lambda: HttpFarSide({"accepted": Answer(201)}),
    options=lambda _: ACCOUNT,
    message=push,
    credentials=[VAPID.private_key],
    verdicts=dict.fromkeys(("throttled", "bad_credentials", "server_error", "unreachable"), "deferred"),
)


@pytest.fixture
def webpush(provider):
    return provider("webpush", **ACCOUNT)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


def test_encryption_matches_the_example_in_rfc_8291():
    sender, salt = (
        parse_vapid_key("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw"),
        raw("DGv6ra1nlYgDCS1FRnbzlw"),
    )

    assert encrypt_with(b"When I grow up, I want to be a watermelon", Subscriber.parse(KEYS), sender, salt) == raw(
        "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6Tlz"
        "AC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN"
    )


async def test_an_independent_library_decrypts_what_was_sent(webpush, server):
    message = push(server.address, content=Content(title="Shipped", text="Olá", data={"order": 1042}))
    await webpush.send(message)
    await webpush.send(message)

    first, second = server.requests
    assert opened(first) == {"title": "Shipped", "body": "Olá", "data": {"order": 1042}, "tag": message.id}
    assert (first.headers["content-encoding"], first.headers["ttl"]) == ("aes128gcm", "2419200")
    assert first.body[:16] != second.body[:16], "a fresh salt"
    assert first.body[21:86] != second.body[21:86], "a fresh key"


async def test_lifetime_priority_and_collapse_key_are_passed_on(webpush, server, still_clock):
    expiry = still_clock.now() + MINUTE
    await webpush.send(push(server.address, priority="transactional", expires_at=expiry, collapse_key="nº 1"))
    await webpush.send(push(server.address, priority="bulk", collapse_key="nº 1"))

    code, offer = (each.headers for each in server.requests)
    assert (code["ttl"], code["urgency"], offer["urgency"]) == ("60", "high", "low")
    assert code["topic"] == offer["topic"]
    assert len(raw(code["topic"])) == 24


async def test_each_push_service_gets_a_token_of_its_own_that_is_kept_and_renewed(webpush, server, still_clock):
    async with HttpServer() as other:
        for _ in range(30):
            for service in (server, other):
                await webpush.send(push(service.address))
                claims = claims_of(service.requests[-1], service.address)
                assert HOUR < claims["exp"] * 1000 - still_clock.now() < 24 * HOUR
                assert claims["sub"] == "mailto:ops@example.com"
            still_clock.instant += HOUR

    assert len({each.headers["authorization"] for each in server.requests}) <= 6


async def test_long_text_is_shortened_and_oversized_data_is_refused(webpush, server):
    await webpush.send(push(server.address, content=Content(text="😀" * 1100)))
    refused = await webpush.send(push(server.address, content=Content(text="Hi", data={"blob": "x" * 4000})))

    [request] = server.requests
    assert 4090 < len(request.body) <= 4096
    assert set(opened(request)["body"]) == {"😀", "…"}
    assert refused.verdict == "rejected"


@pytest.mark.parametrize(
    ("status", "verdict"), [(404, "gone"), (403, "deferred"), (504, "unsure"), (302, "rejected"), (406, "deferred")]
)
async def test_each_status_says_whose_fault_it_is(webpush, server, status, verdict):
    server.answer = Answer(status)

    assert (await webpush.send(push(server.address))).verdict == verdict


async def test_a_subscription_to_an_old_key_says_nothing_against_a_key_that_works(webpush, server):
    await webpush.send(push(server.address))
    server.answer = Answer(403)

    assert (await webpush.send(push(server.address))).verdict == "restricted"


async def test_a_private_endpoint_is_never_called(provider, server):
    outcome = await provider("webpush", allow_private=[], **ACCOUNT).send(push(server.address))

    assert (outcome.verdict, server.connections) == ("rejected", 0)


async def test_keys_in_plain_base64_work_too(webpush, server):
    keys = WebPushKeys(b64encode(raw(KEYS.p256dh)).decode(), b64encode(raw(KEYS.auth)).decode())
    await webpush.send(push(server.address, keys))

    assert opened(server.requests[0])["title"] == "Order 1042"


@pytest.mark.parametrize(
    "keys",
    [
        None,
        WebPushKeys("", KEYS.auth),
        WebPushKeys("BA" + "A" * 85, KEYS.auth),
        WebPushKeys(KEYS.p256dh, "é"),
    ],
)
async def test_broken_keys_are_refused_when_saved_and_rejected_when_used(webpush, server, keys):
    with pytest.raises(Invalid, match=r"`devices\[0\].keys`"):
        check_subscription("https://push.example.com/abc", keys, [], "devices[0].")
    assert (await webpush.send(push(server.address, keys))).verdict == "rejected"


async def test_the_private_key_may_be_pem(provider):
    pem = parse_vapid_key(VAPID.private_key).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())

    assert provider("webpush", **ACCOUNT | {"private_key": pem.decode()}).public_key == VAPID.public_key


@pytest.mark.parametrize(
    "change",
    [
        {"private_key": VAPID.public_key},
        {"public_key": make_vapid_keys().public_key},
        {"subject": "ops@example.com"},
        {"subject": "mailto:ops@localhost"},
        {"subject": "https://localhost:3000"},
    ],
    ids=["swapped keys", "another pair", "bare address", "mail at localhost", "site at localhost"],
)
def test_a_bad_setting_is_named(change):
    with pytest.raises(ConfigError, match=f"`{next(iter(change))}`"):
        make_provider("webpush", ACCOUNT | change)
