"""A single send gets the same answer whether or not it skips ASGI."""

import asyncio
import json
from contextlib import asynccontextmanager, closing

import pytest

from tests.support.clock import until
from tests.support.harness import problem
from tidings.api.http import routing, shortcut
from tidings.pipeline.accept.intake import Intake
from tidings.store.queries import keys


def request(key, text="hi", *headers, **fields):
    body = json.dumps({"user": "ada", "content": {"sms": {"text": text}}} | fields)
    lines = ["POST /v1/notifications HTTP/1.1", "host: x", f"authorization: Bearer {key}", *headers]
    return "\r\n".join([*lines, f"content-length: {len(body)}", "", body]).encode()


@asynccontextmanager
async def connection(node):
    reader, writer = await asyncio.open_connection("127.0.0.1", node.service.runtime.settings.server.port)
    with closing(writer):
        yield reader, writer


async def reply(reader):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = dict(line.split(": ") for line in lines)
    del headers["date"]
    return int(first.split()[1]), headers, json.loads(await reader.readexactly(int(headers["content-length"])))


async def ask(node, data):
    async with connection(node) as (reader, writer):
        writer.write(data)
        return await reply(reader)


@pytest.fixture
def routed(monkeypatch):
    """The paths of the requests that reached a route."""
    paths, respond = [], routing.Endpoint.respond
    monkeypatch.setattr(routing.Endpoint, "respond", lambda self, call: paths.append(self.path) or respond(self, call))
    return paths


async def test_both_ways_give_the_same_answers(world, routed):
    tidings = await world.start(queue={"refuse_bulk_at": 1})
    await tidings.add_user()
    await tidings.post("/v1/lanes/sms/bulk/pause")
    await tidings.text("fills the lane", kind="marketing")
    await ask(tidings, request(tidings.key, "first", "idempotency-key: é"))
    await world.settle()
    cases = {
        202: ("first", {"idempotency_key": "é"}),
        409: ("second", {"idempotency_key": "é"}),
        422: ("hi", {"user": "nobody"}),
        429: ("hi", {"kind": "marketing"}),
    }
    for status, (text, fields) in cases.items():
        routed.clear()
        short = await ask(tidings, request(tidings.key, text, **fields))
        assert routed == []
        assert await ask(tidings, request(tidings.key, text, "a: 1", "a: 2", **fields)) == short
        assert (short[0], routed) == (status, ["/v1/notifications"])


async def test_a_key_that_is_known_still_needs_its_scope_and_must_not_be_revoked(tidings):
    reader, sender = [await tidings.client(await tidings.create_key(scope)) for scope in ("read", "send")]
    body = {"user": "ada", "content": {"sms": {"text": "hi"}}}
    for _ in range(2):
        assert "scope" in problem(await reader.post("/v1/notifications", json=body), 403)
        assert (await sender.post("/v1/notifications", json=body)).status_code == 202

    [key] = [each for each in (await tidings.get("/v1/keys"))["items"] if each["scope"] == "send"]
    await tidings.api.delete(f"/v1/keys/{key['id']}")
    assert "revoked" in problem(await sender.post("/v1/notifications", json=body), 401)


async def test_a_key_in_steady_use_keeps_to_the_shortcut_until_another_process_revokes_it(world, tidings, routed):
    key, db = await tidings.create_key("send"), tidings.service.runtime.db

    async def send_a_little_later():
        world.clock.advance("900ms")
        status, _, _ = await ask(tidings, request(key))
        await until(lambda: not any("Gate._renew" in repr(task) for task in asyncio.all_tasks()))
        return status

    assert [await send_a_little_later() for _ in range(4)] == [202] * 4
    assert routed.count("/v1/notifications") == 1

    await db.write(lambda tx: keys.revoke(tx, keys.find(tx, key).id, tx.now))
    assert [await send_a_little_later() for _ in range(2)] == [202, 401]


async def test_pipelined_requests_are_answered_in_order(world, tidings, gateway):
    sends = [request(tidings.key, "one"), request(tidings.key, "bad", unknown=1), request(tidings.key, "two")]
    async with connection(tidings) as (reader, writer):
        writer.write(b"".join(sends))
        assert [(await reply(reader))[0] for _ in sends] == [202, 422, 202]
        writer.write(request(tidings.key, "three"))
        assert (await reply(reader))[0] == 202

    await world.settle()
    assert gateway.texts == ["one", "two", "three"]


async def test_a_body_that_lingers_is_left_to_the_route_whole(world, tidings, gateway, routed):
    data = request(tidings.key, "slowly")
    async with connection(tidings) as (reader, writer):
        writer.write(data[:-9])
        await until(lambda: routed)
        writer.write(data[-9:])
        assert (await reply(reader))[0] == 202

    await world.settle()
    assert gateway.texts == ["slowly"]


async def test_a_stop_waits_for_a_send_that_is_being_stored(tidings, routed, monkeypatch):
    arrived, go_on, accept = asyncio.Event(), asyncio.Event(), Intake._accept

    async def held(self, priority, requests):
        arrived.set()
        await go_on.wait()
        return await accept(self, priority, requests)

    monkeypatch.setattr(Intake, "_accept", held)
    await tidings.stop()
    tidings = await tidings.world.start()
    await tidings.get("/v1/lanes")
    async with connection(tidings) as (reader, writer), connection(tidings) as (idle, _):
        writer.write(request(tidings.key))
        await arrived.wait()
        stopping = asyncio.create_task(tidings.stop())
        assert await idle.read() == b""
        go_on.set()
        status, headers, _ = await reply(reader)
        await stopping
    assert (status, headers["connection"], routed) == (202, "close", ["/v1/lanes"])


@pytest.mark.parametrize(
    ("header", "is_short"),
    [
        ("Connection: Keep-Alive", True),
        ("X-Note: a: b", True),
        ("connection: close", False),
        ("proxy-connection: close", False),
        ("x-note:unspaced", False),
        ("x-note: padded ", False),
        ("x-note: é", False),
        ("x-note: " + "x" * 9000, False),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_only_a_plain_head_takes_the_shortcut(tidings, routed, header, is_short):
    await tidings.get("/v1/lanes")
    status, _, _ = await ask(tidings, request(tidings.key, "hi", header))
    assert (status, "/v1/notifications" not in routed) == (202, is_short)


@pytest.mark.parametrize(
    "header", ["Transfer-Encoding: chunked", "Content-Length: 3", "content-length : 3", "a: b\nc: d", "a: \x00"]
)
async def test_a_head_that_could_be_read_in_two_ways_is_refused(world, tidings, gateway, header):
    async with connection(tidings) as (reader, writer):
        writer.write(request(tidings.key, "hi", header))
        assert (await reader.read()).startswith(b"HTTP/1.1 400")
    await world.settle()
    assert gateway.texts == []


async def test_a_send_within_the_body_of_another_request_is_not_a_request(world, tidings, gateway, monkeypatch):
    arrived, receive = [], shortcut.Shortcut.data_received
    monkeypatch.setattr(shortcut.Shortcut, "data_received", lambda self, data: arrived.append(receive(self, data)))
    inner = request(tidings.key, "inner")
    async with connection(tidings) as (reader, writer):
        writer.write(b"GET /healthz HTTP/1.1\r\nhost: x\r\ncontent-length: %d\r\n\r\n" % len(inner))
        assert (await reply(reader))[0] == 200
        writer.write(inner)
        await until(lambda: len(arrived) == 2)
        writer.write(request(tidings.key, "outer"))
        assert (await reply(reader))[0] == 202

    await world.settle()
    assert gateway.texts == ["outer"]


async def test_a_body_that_follows_its_head_keeps_to_the_shortcut(tidings, routed, monkeypatch):
    monkeypatch.setattr(shortcut, "BODY_SECONDS", 60)
    pieces, take = [], shortcut.Shortcut._take
    monkeypatch.setattr(shortcut.Shortcut, "_take", lambda *args, **how: pieces.append(args) or take(*args, **how))
    head, end, body = request(tidings.key).partition(b"\r\n\r\n")
    async with connection(tidings) as (reader, writer):
        writer.write(head + end)
        await until(lambda: pieces)
        writer.write(body)
        assert ((await reply(reader))[0], routed) == (202, [])
