"""A provider may quote the message back. A key that can only read must learn no secret from that."""

import base64
import json
from urllib.parse import quote

import pytest

from tests.receipts.support import report
from tests.reliability.support import delivery, listen

CODE = "314159"
ENCODINGS = {
    "plain": str,
    "json": lambda text: json.dumps(text).replace("/", "\\/"),
    "url": lambda text: quote(text, safe=""),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
}


@pytest.fixture
async def tidings(world):
    _, webhooks = await listen(world, "*")
    node = await world.start(kinds={"login": {"sensitive": True}}, webhooks=webhooks)
    await node.add_user()
    await node.add_template("code", "login", sms={"text": "Código de acesso é{{ code }}"})
    await node.add_template("offer", "marketing", sms={"text": "{{ unsubscribe_url }}"})
    return node


async def all_that_is_shown(tidings, id):
    pages = [await tidings.read(id), *[await tidings.get(f"/v1/{each}") for each in ("providers", "alerts")]]
    return json.dumps([pages, [call.data for call in tidings.world.gateways[1].calls]])


def refusing(status, encode):
    return lambda data: (status, {}, f"Invalid body: {encode(data['content']['text'])}")


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
async def test_an_error_that_quotes_a_login_code_does_not_show_it(tidings, gateway, encode):
    for status, request in [
        (400, {"template": "code", "data": {"code": CODE}}),
        (401, {"kind": "login", "content": {"sms": {"text": f"Your code is {CODE}"}}}),
    ]:
        gateway.answer = refusing(status, encode)
        shown = await all_that_is_shown(tidings, await tidings.send(user="ada", **request))

        assert f"HTTP {status}: Invalid body" in shown
        assert CODE not in shown
        assert encode(gateway.calls[-1].data["content"]["text"]) not in shown


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
async def test_an_error_that_quotes_the_unsubscribe_link_does_not_show_it(tidings, gateway, encode):
    gateway.answer = refusing(400, encode)
    shown = await all_that_is_shown(tidings, await tidings.send(user="ada", template="offer"))

    assert "HTTP 400: Invalid body" in shown
    assert encode(gateway.calls[0].data["unsubscribe_url"])[-24:-4] not in shown


async def test_a_receipt_for_a_sensitive_message_keeps_only_its_codes(tidings):
    id = await tidings.send(user="ada", template="code", data={"code": CODE})
    said = f'smtp; 550 5.7.1 "{CODE} is your code" looks like spam'
    await report(tidings, "failed", id=(await delivery(tidings, id))["id"], detail=said)

    shown = await all_that_is_shown(tidings, id)
    assert "550 5.7.1" in shown
    assert CODE not in shown


@pytest.mark.parametrize("encoding", ["plain", "json", "url"])
async def test_a_receipt_that_quotes_the_unsubscribe_link_does_not_show_it(tidings, gateway, encoding):
    id = await tidings.send(user="ada", template="offer")
    dlv, link = (await delivery(tidings, id))["id"], gateway.taken[0]["unsubscribe_url"]
    await report(tidings, "failed", id=dlv, detail=f"Blocked link {ENCODINGS[encoding](link)} in body")

    shown = await all_that_is_shown(tidings, id)
    assert "in body" in shown
    assert link[-20:] not in shown


@pytest.mark.parametrize(
    ("code", "encode", "secret"),
    [
        ("KXQ-WZP", str, "WZP"),
        ("KXQ WZP", ENCODINGS["url"], "WZP"),
        (CODE, lambda text: f"{text[:-3]}... is refused", "é314"),
        (CODE, lambda text: f"'{text[:-1]}' is refused", "31415"),
        ("٣١٤١٥٩", ENCODINGS["json"], "u0664"),
        ("٣١٤١٥٩", ENCODINGS["url"], "%D9%A4"),
    ],
    ids=["short parts", "short parts in a URL", "cut with dots", "cut", "digits in JSON", "digits in a URL"],
)
async def test_no_part_of_a_code_is_shown(tidings, gateway, code, encode, secret):
    gateway.answer = refusing(400, encode)
    id = await tidings.send(user="ada", template="code", data={"code": code})

    said = (await tidings.read(id))["timeline"][-1]["detail"]
    assert "HTTP 400: Invalid body" in said
    assert secret not in said
