"""Bad requests against a real process whose memory is capped, while ordinary sends go on."""

import asyncio
import json
import resource
from contextlib import closing, suppress

from tests.support.harness import ok
from tests.support.process import process

MEMORY = 768 * 2**20  # Of writable mappings, threads' stacks included.
LOOPS = "{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}x"
DOUBLES = "{% set n = namespace(s='xx') %}{% for a in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}{{ n.s }}"
RECURSES = "{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}"


async def raw(tidings, first, trickle=b""):
    """Send `first`, then `trickle` at a byte a second, until the service hangs up. Returns its status and detail."""
    reader, writer = await asyncio.open_connection("127.0.0.1", tidings.node.port)
    with closing(writer):
        writer.write(first)
        answer = asyncio.create_task(reader.readuntil(b'"}'))
        for byte in trickle:
            if (await asyncio.wait([answer], timeout=1))[0]:
                break
            writer.write(bytes([byte]))
        head, _, body = (await answer).partition(b"\r\n\r\n")
        with suppress(ConnectionError):
            assert await reader.read() == b""
    return int(head.split()[1]), json.loads(body)["detail"]


def head(tidings, length, path="/v1/notifications"):
    lines = [f"POST {path} HTTP/1.1", "host: x", f"authorization: Bearer {tidings.site.key}", "content-type: text/csv"]
    return "\r\n".join([*lines, f"content-length: {length}", "", ""]).encode()


async def post(tidings, body):
    reply = await tidings.api.post("/v1/notifications", content=body)
    return reply.status_code, reply.json()["detail"]


async def endless(tidings, name, source):
    reply = await tidings.api.put(f"/v1/templates/{name}", json={"channels": {"sms": {"text": source}}})
    if reply.is_success:
        return await post(tidings, json.dumps({"to": {"sms": "+12025550142"}, "template": name}))
    return reply.status_code, reply.json()["detail"]


def with_data(data):
    return b'{"to": {"sms": "+12025550142"}, "content": {"sms": {"text": "bad"}}, "data": {"a": %s}}' % data


async def test_each_bad_client_is_refused_with_its_cause_while_other_sends_go_on(world, gateway):
    async with process(world) as tidings:
        resource.prlimit(tidings.node.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
        cases = {
            "claims 2 GB": (raw(tidings, head(tidings, 2 * 2**30)), 413, "limit"),
            "a file that claims 5 GB": (raw(tidings, head(tidings, 5 * 2**30, "/v1/audiences")), 413, "limit"),
            "deep": (post(tidings, with_data(b"[" * 50_000 + b"]" * 50_000)), 422, "nested"),
            "not UTF-8": (post(tidings, with_data(b'"\xff\xfe"')), 400, "UTF-8"),
            "a NUL": (post(tidings, with_data(b'"\0"')), 400, "JSON"),
            "an escaped NUL": (post(tidings, with_data(rb'"\u0000"')), 422, "NUL"),
            "loops": (endless(tidings, "loops", LOOPS), 422, "channels.sms.text"),
            "doubles": (endless(tidings, "doubles", DOUBLES), 422, "channels.sms.text"),
            "recurses": (endless(tidings, "recurses", RECURSES), 422, "channels.sms.text"),
            "a slow body": (raw(tidings, head(tidings, 100), b" " * 60), 408, "body"),
            "slow headers": (raw(tidings, b"P", head(tidings, 100)[1:60]), 408, "headers"),
            "endless headers": (raw(tidings, b"GET / HTTP/1.1\r\na: " + b"a" * 65_600), 431, "headers"),
            "not HTTP": (raw(tidings, b"\0\0\0\r\n\r\n"), 400, "HTTP"),
        }
        refusals = asyncio.gather(*(attempt for attempt, _, _ in cases.values()))
        sent = 0
        while not (await asyncio.wait([refusals], timeout=0.5))[0]:
            await tidings.reaches(await tidings.text("good", kind="login"), "sent")
            sent += 1

        for (name, (_, status, cause)), refusal in zip(cases.items(), refusals.result(), strict=True):
            assert (refusal[0], cause in refusal[1]) == (status, True), (name, refusal)
        assert gateway.texts == ["good"] * sent != []
        ok(await tidings.api.get("/readyz"))
        assert '"level": "error"' not in tidings.node.log.read_text()
