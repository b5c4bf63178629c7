"""Who of a mail's `cc` and `bcc` gets a copy."""

import pytest

from tests.campaigns.support import draft
from tests.receipts.support import report
from tests.support.gateway import DROP
from tests.support.harness import problem

BOSS, ARCHIVE = "Boss <boss@example.com>", "archive@example.com"
LINK = "{% if unsubscribe_url %}{{ unsubscribe_url }}{% else %}no link{% endif %}"
INVOICE = {
    "subject": "Invoice",
    "text": LINK,
    "cc": ["{{ boss | default('') }}"],
    "bcc": ["{{ archive | default('') }}"],
}
LITERAL = {"subject": "Invoice", "text": "no link", "cc": [BOSS], "bcc": [ARCHIVE]}
REQUESTS = {
    "template": {"template": "invoice", "data": {"boss": BOSS, "archive": ARCHIVE}},
    "literal": {"kind": "marketing", "content": {"email": LITERAL}},
}


async def start(world, **config):
    node = await world.start(**config)
    await node.add_user()
    await node.add_template("invoice", "marketing", email=INVOICE)
    return node


async def left_out(node, id):
    return [each["detail"] for each in (await node.read(id))["timeline"] if each["event"] == "copy_skipped"]


@pytest.fixture(params=REQUESTS)
def invoice(request):
    return {"user": "ada", **REQUESTS[request.param]}


async def test_a_mail_with_copies_has_them_and_no_link(world, gateway, invoice):
    node = await start(world)

    assert await left_out(node, await node.send(**invoice)) == []

    [sent] = gateway.taken
    assert sent["content"] == LITERAL
    assert not sent.get("unsubscribe_url")


async def test_a_copy_that_renders_empty_is_left_out_and_the_link_is_back(world, gateway):
    node = await start(world)
    await node.read(await node.send(user="ada", template="invoice"))

    [sent] = gateway.taken
    assert sent["content"] == {"subject": "Invoice", "text": sent["unsubscribe_url"]}


async def test_a_suppressed_copy_is_left_out_and_named_once(world, gateway, invoice):
    node = await start(world)
    await node.post("/v1/suppressions", channel="email", address="Boss@example.com", reason="bounced")
    gateway.answer = 503
    id = await node.send(**invoice)
    await world.settle()
    gateway.answer = 200
    await world.advance("2m")

    assert await left_out(node, id) == ["No copy goes to boss@example.com. The address is suppressed: bounced."]
    assert [(each["content"].get("cc"), each["content"]["bcc"]) for each in gateway.taken] == [(None, [ARCHIVE])]


async def test_a_no_holds_for_a_copy(world, gateway, invoice):
    node = await start(world)
    await node.add_user("boss", email="boss@example.com")
    await node.put(
        "/v1/users/boss/preferences", preferences=[{"kind": "marketing", "channel": "email", "enabled": False}]
    )

    [why] = await left_out(node, await node.send(**invoice))

    assert "has turned off marketing" in why
    assert "cc" not in gateway.taken[0]["content"]


async def test_the_allowed_list_holds_for_a_copy(world, gateway, invoice):
    node = await start(world, recipients={"allow": ["ada@*", "boss@*"]})

    [why] = await left_out(node, await node.send(**invoice))

    assert "recipients.allow" in why
    assert (gateway.taken[0]["content"]["cc"], gateway.taken[0]["content"].get("bcc")) == ([BOSS], None)


async def test_a_sensitive_kind_takes_no_copies(world):
    node = await start(world, kinds={"login": {"sensitive": True}})
    await node.add_template("any", email=INVOICE)

    replies = [
        await node.api.put("/v1/templates/code", json={"kind": "login", "channels": {"email": INVOICE}}),
        await node.api.post("/v1/notifications", json={"user": "ada", "kind": "login", "template": "any"}),
        await node.api.post("/v1/notifications", json={"user": "ada", "kind": "login", "content": {"email": LITERAL}}),
    ]

    assert all("Remove `cc` and `bcc`" in problem(each, 422) for each in replies)


async def test_a_campaigns_test_copies_nobody(world, gateway):
    node = await start(world)
    campaign = await draft(node, "email\nann@example.com\n", template={"email": LITERAL})

    await node.post(f"/v1/campaigns/{campaign.id}/test", to={"email": "me@example.com"})

    await world.settle()
    assert [each["content"] for each in gateway.taken] == [{"subject": "Invoice", "text": "no link"}]


async def test_a_copy_that_is_suppressed_between_attempts_is_left_out_and_still_owns_its_bounce(world, gateway):
    node = await start(world)
    gateway.answer = DROP
    id = await node.send(user="ada", content={"email": LITERAL | {"bcc": None}})
    await world.settle()
    await node.post("/v1/suppressions", channel="email", address="boss@example.com", reason="complained", scope="all")
    gateway.answer = 200
    await world.advance("2m")

    await report(node, "bounced", id=gateway.calls[-1].data["id"], to="boss@example.com")

    assert [each.data["content"].get("cc") for each in gateway.calls] == [[BOSS], None]
    assert await node.fate(id) == ("sent", None)


async def test_a_suppression_holds_however_the_copys_domain_is_spelt(world, gateway):
    node = await start(world)
    await node.post("/v1/suppressions", channel="email", address="zoe@bücher.de", reason="bounced")

    id = await node.send(user="ada", content={"email": LITERAL | {"cc": ["Zoe@xn--bcher-kva.de"]}})

    assert len(await left_out(node, id)) == 1
