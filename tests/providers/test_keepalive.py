"""The lean client for cleartext gateways. The conformance suite covers its errors, through the `http` provider."""

import asyncio

import pytest

from tidings.model.time import Duration
from tidings.providers.conformance import Answer
from tidings.providers.conformance.http_server import HANG_UP
from tidings.providers.http import keepalive


@pytest.fixture
async def post(server):
    url = f"{server.address}/send?to=all"
    client = keepalive.KeepAlive(url, Duration(10_000))
    yield lambda body=b"", **headers: client.post(url, headers, body)
    await client.close()


async def test_bursts_keep_their_connections_and_each_call_gets_its_own_reply(post, server):
    server.answer = lambda request: Answer(200, request.body)
    bodies = [b"%d" % number for number in range(40)]

    for _ in range(3):
        assert [reply.body for reply in await asyncio.gather(*map(post, bodies))] == bodies
    assert server.connections == len(bodies)
    assert {request.path for request in server.requests} == {"/send?to=all"}


async def test_a_call_on_a_kept_connection_that_closes_unanswered_is_not_made_again(post, server):
    await post()
    server.answer = HANG_UP

    assert (await post()).verdict == "unsure"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "raw",
    [
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 429 Slow\r\nRetry-After: 7\r\nContent-Length: 2\r\n\r\nno",
        b"HTTP/1.1 429 Slow\r\nRetry-After: 7\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nn\r\n1\r\no\r\n0\r\n\r\n",
        b"HTTP/1.0 429 Slow\r\nRetry-After: 7\r\n\r\nno",
    ],
    ids=["interim", "chunked", "until closed"],
)
async def test_a_reply_is_read_however_it_is_framed(post, server, raw):
    server.answer = Answer(raw=raw, close=True)
    reply = await post()

    assert (reply.status, reply.headers["retry-after"], reply.body) == (429, "7", b"no")


async def test_a_header_cannot_carry_another(post, server):
    assert (await post(key="a\r\nx-other: b")).verdict == "misconfigured"
    assert server.requests == []


def test_tls_a_password_and_a_proxy_are_left_to_libcurl(monkeypatch):
    monkeypatch.setattr("os.environ", {})
    assert keepalive.suits("http://gateway.example.com/send")
    assert not keepalive.suits("https://gateway.example.com/send")
    assert not keepalive.suits("http://me:secret@gateway.example.com/send")
    monkeypatch.setattr("os.environ", {"http_proxy": "http://proxy.example.com"})
    assert not keepalive.suits("http://gateway.example.com/send")


async def test_a_configured_host_replaces_ours():
    heads = []

    async def answer(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        await keepalive.KeepAlive(url, Duration(10_000)).post(url, {"host": "gateway.internal"}, b"")

    assert [line for line in heads[0].split(b"\r\n") if line.startswith(b"host")] == [b"host: gateway.internal"]


async def test_a_call_whose_connection_closes_before_it_is_written_is_not_unsure(post, server, monkeypatch):
    await post()
    monkeypatch.setattr(keepalive.KeepAlive, "_write", lambda self: None)  # Holds the moment open.
    call = asyncio.create_task(post())
    await asyncio.sleep(0)
    await server.drop_connections()

    assert (await call).verdict == "unreachable"
