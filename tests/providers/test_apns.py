import asyncio
from itertools import pairwise
from uuid import UUID

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.providers.http2 import Certificates, OneStreamAtFirst, nghttpd, nginx
from tidings.config import ConfigError
from tidings.model.templates import Content
from tidings.model.time import MINUTE, SECOND, Duration
from tidings.providers.conformance import Answer, HttpFarSide, Subject, make_provider, sample_message
from tidings.providers.conformance.http_server import SILENCE

KEY = ec.generate_private_key(ec.SECP256R1())
PEM = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
ACCOUNT = {"team_id": "TEAM123456", "key_id": "KEY1234567", "topic": "com.example.shop", "key": PEM}
DEVICE = "a1b2" * 16


def push(to=DEVICE, **fields):
    return sample_message("push", to, platform="apns", **fields)


def refusal(status, reason, **more):
    return Answer(status, {"reason": reason, **more})


def token_of(request):
    token = request.headers["authorization"].removeprefix("bearer ")
    claims = jwt.decode(token, KEY.public_key(), ["ES256"], options={"verify_iat": False})
    return jwt.get_unverified_header(token) | claims


SUBJECT = Subject(
    type="apns",
    far_side=lambda: HttpFarSide(
        {
            "gone": refusal(410, "Unregistered", timestamp=1),
            "rejected": refusal(413, "PayloadTooLarge"),
            "throttled": refusal(429, "TooManyRequests"),
            "bad_credentials": refusal(403, "InvalidProviderToken"),
            "server_error": refusal(503, "ServiceUnavailable"),
            "unknown_error": refusal(410, "SomethingNew"),
        }
    ),
    options=lambda url: ACCOUNT | {"endpoint": url},
    message=push(),
    credentials=[PEM.splitlines()[2]],
    verdicts={"throttled": "deferred"},
)


@pytest.fixture
def apns(provider, server):
    return provider("apns", endpoint=server.address, **ACCOUNT)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_a_server_that_speaks_only_http2_takes_the_push(provider, tmp_path):
    (devices := tmp_path / "files/3/device").mkdir(parents=True)
    (devices / DEVICE).touch()
    certificates = Certificates(tmp_path)
    async with nghttpd(certificates, tmp_path / "files") as url:
        apns = provider("apns", endpoint=url, ca_file=str(certificates.ca_file), **ACCOUNT)

        assert (await apns.send(push())).verdict == "accepted"
        assert (await apns.send(push("ffff"))).verdict == "misconfigured"


async def test_pushes_share_one_http2_connection(provider, server, tmp_path):
    certificates = Certificates(tmp_path)
    server.answer = lambda request: refusal(410, "Unregistered") if request.path.endswith("/07") else Answer()
    async with nginx(certificates, server.address) as url:
        apns = provider("apns", endpoint=url, ca_file=str(certificates.ca_file), **ACCOUNT)
        outcomes = await asyncio.gather(*(apns.send(push(f"{number:02}")) for number in range(30)))

    assert [each.verdict for each in outcomes] == ["accepted"] * 7 + ["gone"] + ["accepted"] * 22
    assert {each.headers["x-protocol"] for each in server.requests} == {"HTTP/2.0"}
    assert len({each.headers["x-connection"] for each in server.requests}) == 1


async def test_a_crowd_of_pushes_waits_for_a_new_connection_to_allow_more_than_one(provider, tmp_path):
    certificates = Certificates(tmp_path)
    async with OneStreamAtFirst(certificates) as apple:
        apns = provider("apns", endpoint=apple.address, ca_file=str(certificates.ca_file), **ACCOUNT)
        outcomes = await asyncio.gather(*(apns.send(push()) for _ in range(100)))
        apple.drop_connections()
        await apple.closed.wait()
        outcomes += await asyncio.gather(*(apns.send(push()) for _ in range(100)))

    assert {each.verdict for each in outcomes} == {"accepted"}
    assert (apple.answered, apple.refused, apple.connections) == (200, 0, 2)


async def test_pushes_that_waited_in_vain_for_the_first_were_never_sent(tmp_path, server):
    certificates, server.answer = Certificates(tmp_path), SILENCE
    async with nginx(certificates, server.address) as url:
        options = ACCOUNT | {"endpoint": url, "ca_file": str(certificates.ca_file)}
        apns = make_provider("apns", options, timeout=Duration(2 * SECOND))
        outcomes = await asyncio.gather(*(apns.send(push()) for _ in range(5)))
        await apns.close()

    assert sorted(each.verdict for each in outcomes) == ["unreachable"] * 4 + ["unsure"]
    assert len(server.requests) == 1


async def test_a_push_carries_its_content_lifetime_priority_and_collapse_key(apns, server, still_clock):
    content = Content(title="Shipped", text="Olá", data={"order": 1042, "aps": {"badge": 3}})
    message = push(content=content, expires_at=still_clock.now() + MINUTE, collapse_key="order-1042")
    await apns.send(message)
    await apns.send(message)

    first, again = server.requests
    assert first.path == f"/3/device/{DEVICE}"
    assert first.json() == {"aps": {"badge": 3, "alert": {"title": "Shipped", "body": "Olá"}}, "order": 1042}
    assert {name: value for name, value in first.headers.items() if name.startswith("apns-")} == {
        "apns-topic": "com.example.shop",
        "apns-push-type": "alert",
        "apns-priority": "10",
        "apns-expiration": str(still_clock.now() // 1000 + 60),
        "apns-collapse-id": "order-1042",
        "apns-id": str(UUID(again.headers["apns-id"])),
    }
    assert token_of(first).items() >= {"kid": "KEY1234567", "iss": "TEAM123456"}.items()


async def test_bulk_and_silent_pushes_save_the_battery(apns, server):
    await apns.send(push(priority="bulk"))
    await apns.send(push(priority="transactional", content=Content(data={"sync": True})))

    bulk, silent = server.requests
    assert (bulk.headers["apns-priority"], bulk.headers["apns-push-type"]) == ("5", "alert")
    assert (silent.headers["apns-priority"], silent.headers["apns-push-type"]) == ("5", "background")
    assert silent.json() == {"aps": {"content-available": 1}, "sync": True}


@pytest.mark.parametrize("aps", [{"badge": 0}, {"sound": "default"}, {"alert": {"loc-key": "SHIPPED"}}])
async def test_a_badge_or_a_sound_alone_is_an_alert(apns, server, aps):
    await apns.send(push(content=Content(data={"aps": aps})))
    await apns.send(push(content=Content(data={"aps": aps, "sync": True})))

    alone, with_data = server.requests
    assert {(each.headers["apns-push-type"], each.headers["apns-priority"]) for each in server.requests} == {
        ("alert", "10")
    }
    assert alone.json() == {"aps": aps}
    assert with_data.json() == {"aps": aps | {"content-available": 1}, "sync": True}


@pytest.mark.parametrize("key", ["k" * 65, "pedido-nº1", "a\r\nb: c"])
async def test_a_collapse_key_that_no_header_can_carry_is_hashed(apns, server, key):
    assert (await apns.send(push(collapse_key=key))).verdict == "accepted"
    assert len(server.requests[0].headers["apns-collapse-id"]) == 32


async def test_long_text_is_shortened_and_oversized_data_is_refused(apns, server):
    await apns.send(push(content=Content(text="😀" * 1100)))
    refused = await apns.send(push(content=Content(text="Hi", data={"blob": "x" * 4096})))

    [request] = server.requests
    assert 4090 < len(request.body) <= 4096
    assert set(request.json()["aps"]["alert"]["body"]) == {"😀", "…"}
    assert refused.verdict == "rejected"


async def test_over_three_hours_the_token_is_renewed_in_time_and_no_more_often_than_allowed(apns, server, still_clock):
    for _ in range(180):
        await apns.send(push())
        assert still_clock.now() // 1000 - token_of(server.requests[-1])["iat"] < 55 * 60
        still_clock.instant += MINUTE

    issued = sorted({token_of(each)["iat"] for each in server.requests})
    assert len({each.headers["authorization"] for each in server.requests}) == len(issued)
    assert min(later - earlier for earlier, later in pairwise(issued)) >= 20 * 60


async def test_a_token_that_apple_calls_expired_is_renewed_but_not_within_twenty_minutes(apns, server, still_clock):
    server.answer = refusal(403, "ExpiredProviderToken")
    for minutes in (0, 19, 2, 0, 1):
        still_clock.instant += minutes * MINUTE
        assert (await apns.send(push())).verdict == "misconfigured"

    tokens = [each.headers["authorization"] for each in server.requests]
    assert [tokens.index(each) for each in tokens] == [0, 0, 0, 3, 3]


@pytest.mark.parametrize(
    ("status", "reason", "verdict"),
    [
        (410, "ExpiredToken", "gone"),
        (400, "BadDeviceToken", "restricted"),
        (400, "DeviceTokenNotForTopic", "restricted"),
        (400, "BadCollapseId", "rejected"),
        (400, "BadTopic", "misconfigured"),
        (400, "TopicDisallowed", "misconfigured"),
        (403, "BadEnvironmentKeyIdInToken", "misconfigured"),
        (404, "BadPath", "misconfigured"),
        (429, "TooManyProviderTokenUpdates", "misconfigured"),
        (400, "IdleTimeout", "temporary"),
        (503, "Shutdown", "temporary"),
    ],
)
async def test_each_reason_says_whose_fault_it_is(apns, server, status, reason, verdict):
    server.answer = refusal(status, reason)

    outcome = await apns.send(push())

    assert outcome.verdict == verdict
    assert reason in outcome.detail


async def test_a_dead_token_comes_with_the_time_it_died(apns, server):
    server.answer = refusal(410, "Unregistered", timestamp=1_800_000_000_000)

    assert (await apns.send(push())).gone_since == 1_800_000_000_000


async def test_an_echo_of_our_token_is_hidden(apns, server):
    server.answer = lambda request: Answer(403, request.headers["authorization"])

    assert (await apns.send(push())).detail == "HTTP 403: bearer [hidden]"


async def test_a_device_token_cannot_change_the_path(apns, server):
    assert (await apns.send(push("../../other"))).verdict == "rejected"
    assert server.requests == []


async def test_the_key_may_be_a_file_or_one_line_and_sandbox_chooses_the_host(provider, tmp_path):
    (tmp_path / "key.p8").write_text(PEM)

    from_file = provider("apns", **ACCOUNT | {"key": None, "key_file": str(tmp_path / "key.p8")})
    one_line = provider("apns", **ACCOUNT | {"key": PEM.replace("\n", "\\n"), "sandbox": True})

    assert from_file.endpoint == "https://api.push.apple.com"
    assert one_line.endpoint == "https://api.sandbox.push.apple.com"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"key": PEM[:100]}, "not an APNs signing key"),
        ({"key": None}, "either `key_file` or `key`"),
        ({"key": None, "key_file": PEM}, "`key_file` cannot be read"),
    ],
)
def test_a_bad_key_is_named_and_not_repeated(change, complaint):
    with pytest.raises(ConfigError, match=complaint) as refused:
        make_provider("apns", ACCOUNT | change)
    assert PEM[30:60] not in refused.value.detail
