import asyncio
import socket
import struct

import pytest

from tests.providers.http2 import Certificates, nginx
from tidings.model.problems import Invalid
from tidings.model.time import HOUR, Duration
from tidings.providers.conformance import Answer, HttpServer
from tidings.providers.conformance.http_server import HANG_UP, SILENCE
from tidings.providers.http.replies import Reply, parse_retry_after
from tidings.providers.http.transport import MAX_REPLY, Transport


@pytest.fixture
async def transport():
    made = []

    def make(timeout=10_000, **options):
        made.append(Transport(Duration(timeout), **options))
        return made[-1]

    yield make
    for each in made:
        await each.close()


def test_a_transport_can_be_made_before_there_is_a_loop():
    early = Transport(Duration(10_000))

    async def use():
        async with HttpServer() as server:
            reply = await early.post(server.address, {}, b"")
            await early.close()
            return reply

    assert asyncio.run(use()).status == 200


async def test_calls_share_a_connection_and_nothing_else(transport, server):
    calls = transport()
    server.answer = Answer(201, "first", {"X-Id": "1"})
    first = await calls.post(f"{server.address}/a", {"x-mine": "1"}, b"\x00\xff")
    server.answer = Answer(202)
    second = await calls.get(f"{server.address}/b")

    assert (first.status, first.body, first.headers["x-id"]) == (201, b"first", "1")
    assert (second.status, second.body, "x-id" in second.headers) == (202, b"", False)
    assert [(each.method, each.path, each.body) for each in server.requests] == [
        ("POST", "/a", b"\x00\xff"),
        ("GET", "/b", b""),
    ]
    assert "x-mine" not in server.requests[1].headers
    assert server.connections == 1


async def test_bursts_keep_their_connections_and_each_call_gets_its_own_reply(transport, server):
    calls = transport()
    server.answer = lambda request: Answer(200, request.body)
    bodies = [b"%d" % number for number in range(40)]
    for _ in range(3):
        replies = await asyncio.gather(*(calls.post(server.address, {}, body) for body in bodies))
        assert [reply.body for reply in replies] == bodies
    assert server.connections <= 40


async def test_a_large_body_goes_without_asking_first(transport, server):
    assert (await transport().post(server.address, {}, bytes(3_000_000))).ok
    assert "expect" not in server.requests[0].headers


async def test_a_reused_connection_that_closes_unanswered_is_not_sent_to_again(transport, server):
    calls = transport()
    await calls.post(server.address, {}, b"first")
    server.answer = HANG_UP

    assert (await calls.post(server.address, {}, b"second")).verdict == "unsure"
    assert [each.body for each in server.requests] == [b"first", b"second"]


async def test_a_server_that_dies_holding_the_request_is_unsure_not_unreachable(transport, server):
    calls, arrived = transport(), asyncio.Event()
    await calls.post(server.address, {}, b"first")
    server.answer = lambda _: arrived.set() or SILENCE
    call = asyncio.create_task(calls.post(server.address, {}, b"second"))
    await arrived.wait()
    await server.stop()

    assert (await call).verdict == "unsure"


@pytest.mark.parametrize("tls", [False, True])
async def test_a_connection_closed_while_idle_costs_nothing(transport, tmp_path, tls):
    certificates = Certificates(tmp_path)
    calls = transport(ca_file=certificates.ca_file)
    async with HttpServer(tls=certificates.server_context() if tls else None) as server:
        for _ in range(5):
            assert (await calls.post(server.address, {}, b"x")).ok
            await server.drop_connections()
        assert len(server.requests) == 5


@pytest.mark.parametrize("http2", [False, True])
async def test_a_server_that_retires_connections_under_load_costs_nothing(transport, server, tmp_path, http2):
    certificates = Certificates(tmp_path)
    calls = transport(ca_file=certificates.ca_file, multiplex=http2)
    bodies = [b"%d" % number for number in range(400)]
    waiting, replies = list(bodies), []

    async def work(url):
        while waiting:
            replies.append(await calls.post(url, {}, waiting.pop()))

    async with nginx(certificates, server.address, http2=http2, keepalive_requests=25) as url:
        await asyncio.gather(*(work(url) for _ in range(16)))

    assert [reply for reply in replies if not isinstance(reply, Reply) or not reply.ok] == []
    assert sorted(each.body for each in server.requests) == sorted(bodies)
    assert {each.headers["x-protocol"] for each in server.requests} == {"HTTP/2.0" if http2 else "HTTP/1.1"}


@pytest.mark.parametrize("reset", [False, True])
async def test_an_http2_connection_lost_mid_request_is_not_sent_to_again(transport, server, tmp_path, reset):
    certificates, arrived, clients = Certificates(tmp_path), asyncio.Event(), []
    calls = transport(ca_file=certificates.ca_file)

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        clients.append(writer)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)

    async with (
        nginx(certificates, server.address) as url,
        await asyncio.start_server(relay, "127.0.0.1") as front,
    ):
        address = f"https://127.0.0.1:{front.sockets[0].getsockname()[1]}"
        await calls.post(address, {}, b"first")
        server.answer = lambda _: Answer() if arrived.is_set() else arrived.set() or SILENCE
        call = asyncio.create_task(calls.post(address, {}, b"second"))
        await arrived.wait()
        linger = struct.pack("ii", reset, 0)
        clients[0].get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        clients[0].transport.abort()

        assert (await call).verdict == "unsure"
    assert [each.body for each in server.requests] == [b"first", b"second"]


async def test_a_handshake_that_never_finishes_was_never_sent(transport):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        outcome = await transport(timeout=100).post(f"https://127.0.0.1:{deaf.getsockname()[1]}", {}, b"x")

    assert outcome.verdict == "unreachable"


async def test_a_cancelled_call_leaves_the_transport_usable(transport, server):
    calls, arrived = transport(), asyncio.Event()
    server.answer = lambda _: arrived.set() or SILENCE
    call = asyncio.create_task(calls.post(server.address, {}, b"x"))
    await arrived.wait()
    call.cancel()
    server.answer = Answer(200, "fine")

    assert (await calls.post(server.address, {}, b"y")).body == b"fine"


@pytest.mark.parametrize("head", [b"Content-Length: 900000\r\n", b"Connection: close\r\n"])
async def test_an_oversized_reply_is_capped_and_counts_by_its_status(transport, server, head):
    server.answer = Answer(raw=b"HTTP/1.1 202 Accepted\r\n" + head + b"\r\n" + bytes(900_000), close=True)

    reply = await transport().post(server.address, {}, b"x")

    assert (reply.status, reply.oversized) == (202, True)
    assert len(reply.body) <= MAX_REPLY


async def test_an_interim_status_is_no_answer(transport, server):
    server.answer = Answer(raw=b"HTTP/1.1 102 Processing\r\n\r\n", close=True)

    assert (await transport().post(server.address, {}, b"x")).verdict == "unsure"


async def test_redirects_are_not_followed(transport, server):
    server.answer = Answer(307, headers={"Location": f"{server.address}/elsewhere"})

    assert (await transport().post(server.address, {}, b"x")).status == 307
    assert len(server.requests) == 1


async def test_only_http_is_spoken(transport, tmp_path):
    (tmp_path / "file").write_text("private")

    assert (await transport().get((tmp_path / "file").as_uri())).verdict == "unreachable"


@pytest.mark.parametrize("value", ["a\r\nx-added: 1", "a\n", "clé", "a\x00"])
async def test_a_header_that_is_not_one_line_of_ascii_is_not_sent(transport, server, value):
    assert (await transport().post(server.address, {"authorization": value}, b"")).verdict == "misconfigured"
    assert server.connections == 0


async def test_certificates_are_verified(transport, tmp_path, monkeypatch):
    certificates = Certificates(tmp_path)
    async with HttpServer(tls=certificates.server_context()) as server:
        refused = await transport().post(server.address, {}, b"x")
        assert (refused.verdict, server.requests) == ("unreachable", [])
        assert "certificate" in refused.detail

        monkeypatch.setenv("SSL_CERT_FILE", str(certificates.ca_file))  # Where the system's store is.
        assert (await transport().post(server.address, {}, b"x")).ok


async def test_a_certificate_for_another_host_is_refused(transport, tmp_path):
    certificates = Certificates(tmp_path, host="other.example.com")
    async with HttpServer(tls=certificates.server_context()) as server:
        assert (await transport(ca_file=certificates.ca_file).post(server.address, {}, b"x")).verdict == "unreachable"


def test_a_missing_ca_file_is_named(tmp_path):
    with pytest.raises(Invalid, match="ca_file"):
        Transport(Duration(1000), ca_file=tmp_path / "none.pem")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
async def test_the_guard_stops_a_private_address_once_it_is_resolved(transport, server, host):
    url = server.address.replace("127.0.0.1", host)

    outcome = await transport(allow_private=["other.example.com"]).post(url, {}, b"x")

    assert (outcome.verdict, server.connections) == ("rejected", 0)
    assert "allow_private" in outcome.detail


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_guard_lets_a_listed_address_through(transport, server, host):
    assert (await transport(allow_private=["127.0.0.1"]).post(server.address.replace("127.0.0.1", host), {}, b"")).ok


async def test_a_listed_name_cannot_be_smuggled_in_as_a_login(transport, server):
    url = server.address.replace("//", "//listed.example.com@")

    assert (await transport(allow_private=["listed.example.com"]).post(url, {}, b"")).verdict == "rejected"
    assert server.connections == 0


async def test_a_proxy_serves_configured_urls_and_never_guarded_ones(transport, server, monkeypatch):
    async with HttpServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.address)
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.delenv("NO_PROXY", raising=False)

        await transport().post(server.address, {}, b"configured")
        await transport(allow_private=["127.0.0.1"]).post(server.address, {}, b"guarded")

    assert [each.body for each in proxy.requests] == [b"configured"]
    assert [each.body for each in server.requests] == [b"guarded"]


@pytest.mark.parametrize(
    ("value", "wait"),
    [
        ("120", 120_000),
        ("0", 0),
        ("Thu, 01 Jan 1970 00:01:00 GMT", 50_000),
        ("Thursday, 01-Jan-70 00:01:00 GMT", 50_000),
        ("Thu Jan  1 00:01:00 1970", 50_000),
        ("Thu, 01 Jan 1970 00:00:01 GMT", 0),
        ("99999999999", HOUR),
        *[(malformed, None) for malformed in (None, "", "-5", "1.5", "soon", "²", "9" * 5000)],
    ],
    ids=lambda value: str(value)[:40],
)
def test_retry_after_is_seconds_or_a_date(value, wait):
    assert parse_retry_after(value, now=10_000) == wait
