import asyncio
import json

import pytest

from tests.support.harness import problem

TEXT = {"sms": {"text": "hi"}}


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


REFUSALS = [
    ({"user": "ada", "tempalte": "x"}, "Unknown field `tempalte`. Did you mean `template`?"),
    ({"user": {"id": "a", "emial": "x"}, "content": TEXT}, "`user.emial`. Did you mean `email`?"),
    ({"user": "ada", "template": "shiped"}, "Did you mean `shipped`?"),
    ({"user": "ada", "template": "shipped", "data": {"order": None}}, "order"),
    ({"user": "ada", "template": "shipped", "kind": "login", "data": {"order": 1}}, "template's kind is 'orders'"),
    ({"user": "ada", "template": "shipped", "data": {"order": 1, "count": 2}}, "`data.count`"),
    ({"user": "ada", "template": "shipped", "content": TEXT}, "not both"),
    ({"user": "ada"}, "`template`"),
    ({"content": TEXT}, "`user`"),
    ({"user": "nobody", "content": TEXT}, "no user 'nobody'"),
    ({"user": "", "content": TEXT}, "1 to 255"),
    ({"user": {"id": "a/b"}, "content": TEXT}, "`user.id`"),
    ({"user": {"name": "Bo"}, "content": TEXT}, "`user.id` is missing"),
    ({"user": "ada", "content": TEXT, "priority": "blk"}, "Did you mean `bulk`?"),
    ({"user": "ada", "content": TEXT, "kind": "order"}, "Did you mean `orders`?"),
    ({"user": "ada", "content": TEXT, "channels": ["smss"]}, "Did you mean `sms`?"),
    ({"user": "ada", "content": TEXT, "channels": ["email"]}, "No channel is left"),
    ({"user": "ada", "content": TEXT, "send_at": "2027-02-01T09:00:00"}, "`send_at` has no offset"),
    ({"user": "ada", "content": TEXT, "send_at": "9999-02-01T09:00:00Z"}, "ten years"),
    ({"user": "ada", "content": TEXT, "expires_in": "soon"}, "`expires_in`"),
    ({"user": "ada", "content": TEXT, "expires_in": -5}, "`expires_in`"),
    ({"user": "ada", "content": TEXT, "data": nested(40)}, "`data` is nested too deeply"),
    ({"user": "ada", "content": TEXT, "data": {"a": "x\0"}}, "`data` holds a NUL"),
    ({"user": {"id": "a", "name": "x\0"}, "content": TEXT}, "`user` holds a NUL"),
    ({"to": {"sms": "555"}, "content": TEXT}, "`to.sms`"),
    ({"to": {"email": "ada@"}, "content": {"email": {"subject": "s", "text": "t"}}}, "`to.email`"),
    ({"user": "ada", "content": {"email": {"text": "t"}}}, "subject"),
    ({"user": "ada", "content": TEXT, "attachments": [{"filename": "a", "content_base64": "eA=="}]}, "by email"),
    ({"user": "ada", "content": TEXT, "attachments": [{"filename": "a", "content_base64": "!"}]}, "content_base64"),
    ([], "`body`"),
]


async def test_each_refusal_names_the_field_and_the_fix_and_stores_nothing(tidings):
    await tidings.add_template("shipped", "orders", sms={"text": "{{ order }}"})

    for request, words in REFUSALS:
        assert words in problem(await tidings.api.post("/v1/notifications", json=request), 422), request

    assert (await tidings.get("/v1/notifications"))["items"] == []
    assert [user["id"] for user in (await tidings.get("/v1/users"))["items"]] == ["ada"]


@pytest.mark.parametrize("body", [b"", b"{", b'{"user": "\xff"}', b'{"user": "\\ud800"}'])
async def test_what_is_not_json_is_malformed(tidings, body):
    assert "JSON" in problem(await tidings.api.post("/v1/notifications", content=body), 400)


async def test_text_that_only_looks_like_a_nul_escape_is_kept(tidings, gateway):
    await tidings.read(await tidings.text("C:\\u0000"))

    assert gateway.texts == ["C:\\u0000"]


async def test_input_past_a_limit_is_refused_with_the_limit(tidings):
    async def post(path="/v1/notifications", **arguments):
        return await tidings.api.post(path, **arguments)

    deep = b'{"data": {"a": ' + b"[" * 50_000 + b"]" * 50_000 + b"}}"
    large = {"user": "ada", "content": TEXT, "data": {"a": "x" * 300_000}}

    assert "32 levels" in problem(await post(content=deep), 422)
    assert "256 KB" in problem(await post(json=large), 413)
    assert "1000" in problem(await post("/v1/notifications/batch", json={"notifications": [{}] * 1001}), 422)


async def test_a_body_that_claims_two_gigabytes_is_refused_unread(tidings):
    reader, writer = await asyncio.open_connection("127.0.0.1", tidings.api.base_url.port)
    head = f"POST /v1/notifications HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {tidings.key}\r\n"
    writer.write(f"{head}Content-Length: {2**31}\r\n\r\n".encode())

    reply = await reader.read()

    writer.close()
    assert reply.startswith(b"HTTP/1.1 413")
    assert b"16 MB" in reply


async def test_unknown_routes_methods_and_parameters_are_problems_too(tidings):
    assert "openapi.json" in problem(await tidings.api.get("/v1/nothing"), 404)
    assert "POST" in problem(await tidings.api.put("/v1/notifications"), 405)
    assert "`status`" in problem(await tidings.api.get("/v1/notifications?staus=sent"), 422)
    assert "`cursor`" in problem(await tidings.api.get("/v1/notifications?cursor=zzz"), 422)
    assert "`limit`" in problem(await tidings.api.get("/v1/notifications?limit=0"), 422)
    assert "NUL" in problem(await tidings.api.get("/v1/users/a%00"), 422)
    problem(await tidings.api.get("/v1/notifications/ntf_ffffffffffffffff"), 404)


async def test_a_query_on_a_route_that_takes_none_is_refused_and_nothing_is_sent(tidings):
    body = {"user": "ada", "content": {"sms": {"text": "hi"}}}

    assert "no query" in problem(await tidings.api.post("/v1/notifications?dry_run=1", json=body), 422)
    assert (await tidings.get("/v1/notifications"))["items"] == []
