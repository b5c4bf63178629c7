"""Heads that ask for another protocol, or that name no host or two."""

import asyncio
import json

import pytest

from tests.sending.test_shortcut import ask, connection, reply, request

# As Java's HttpClient and `curl --http2` send them.
H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA")


def chunked(data):
    head, _, body = data.partition(b"\r\n\r\n")
    head = head.rpartition(b"\r\n")[0]
    return b"%s\r\ntransfer-encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (head, len(body), body)


@pytest.mark.parametrize("framed", [bytes, chunked])
async def test_an_offer_to_upgrade_is_ignored_and_the_connection_goes_on(world, tidings, gateway, framed):
    one, two, three = (framed(request(tidings.key, text, *H2C)) for text in ("one", "two", "three"))
    async with connection(tidings) as (reader, writer):
        writer.write(
            one + two + b"GET /healthz HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n"
        )
        assert [(await reply(reader))[0] for _ in range(3)] == [202, 202, 200]
        head, end, body = three.partition(b"\r\n\r\n")
        writer.write(head + b"\r\nexpect: 100-continue" + end)
        assert b" 100 " in await reader.readuntil(end)
        writer.write(body)
        assert (await reply(reader))[0] == 202
        writer.write(request(tidings.key, "four"))
        assert (await reply(reader))[0] == 202

    await world.settle()
    assert gateway.texts == ["one", "two", "three", "four"]


async def test_an_offer_to_upgrade_may_also_ask_to_close(tidings):
    status, headers, _ = await ask(tidings, request(tidings.key, "hi", "connection: upgrade, close", "upgrade: h2c"))
    assert (status, headers["connection"]) == (202, "close")


async def test_curl_can_send_when_it_would_like_http2(tidings):
    body = json.dumps({"user": "ada", "content": {"sms": {"text": "hi"}}})
    options = ("-s", "--http2", "--noproxy", "*", "-H", f"Authorization: Bearer {tidings.key}", "-d", body)
    curl = await asyncio.create_subprocess_exec(
        "curl", *options, f"{tidings.url}/v1/notifications", stdout=asyncio.subprocess.PIPE
    )
    assert json.loads((await curl.communicate())[0])["status"] == "queued"


@pytest.mark.parametrize("hosts", [b"", b"host: x\r\nHost: y\r\n", b"host: x\r\nhost: x\r\n"])
async def test_a_request_must_name_one_host(world, tidings, gateway, hosts):
    sends = [request(tidings.key), request(tidings.key, "hi", *H2C)]
    for data in (*sends, b"GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n"):
        async with connection(tidings) as (reader, writer):
            writer.write(data.replace(b"host: x\r\n", hosts))
            first = await reader.readline()
            assert first.startswith(b"HTTP/1.1 400")
            assert b"one Host header" in await reader.read()

    await world.settle()
    assert gateway.texts == []


async def test_a_health_check_in_the_older_http_needs_no_host(tidings):
    assert (await ask(tidings, b"GET /healthz HTTP/1.0\r\n\r\n"))[0] == 200


async def test_a_tunnel_is_refused(tidings):
    async with connection(tidings) as (reader, writer):
        writer.write(b"CONNECT / HTTP/1.1\r\nhost: x\r\n\r\n")
        assert (await reader.readline()).startswith(b"HTTP/1.1 400")
