"""One user in two workspaces."""

import pytest

from tests.campaigns.support import people, started
from tests.consent.support import MAIL, OPTED_OUT, SENT, click, link_from, mail
from tests.enduser.support import client_for, inbox_of, stream_of
from tests.operating.support import places_holding
from tests.reliability.support import items
from tests.support.harness import ok, problem
from tests.topics.support import SMS, state, subscribe

TENANTS = ("acme", "globex")


@pytest.fixture
async def tidings(world):
    node = await world.start(channels={"inbox": {}}, kinds={"news": {"consent": "opt_in"}})
    await node.add_user()
    for id in TENANTS:
        await node.put(f"/v1/tenants/{id}", name=id.title(), data={"logo": f"{id}.png"})
    return node


async def choose(node, kind, enabled, tenant=None, channel="*"):
    node.world.clock.advance("1s")
    choice = {"kind": kind, "channel": channel, "enabled": enabled, "tenant": tenant}
    await node.put("/v1/users/ada/preferences", preferences=[choice])


async def fates(node, kind="orders"):
    """In acme, in globex, and with no tenant."""
    return [await mail(node, kind, user="ada", tenant=each) for each in (*TENANTS, None)]


async def test_she_has_one_phone_different_choices_and_two_bells(world, tidings, gateway):
    acme, globex = [await client_for(tidings, tenant=each) for each in TENANTS]
    ok(await acme.post("/v1/me/devices", json={"token": "phone", "platform": "apns"}))
    await tidings.add_template(
        "hi", "orders", push={"title": "{{ tenant.name }}"}, inbox={"title": "{{ tenant.name }}"}
    )

    async with stream_of(globex) as stream:
        for each in TENANTS:
            await tidings.send(user="ada", template="hi", tenant=each)
        assert await stream.titles(1) == ["Globex"]
    await world.settle()
    off = {"preferences": [{"kind": "orders", "channel": "push", "enabled": False}]}
    ok(await acme.put("/v1/me/preferences", json=off))
    for each in TENANTS:
        await tidings.send(user="ada", template="hi", tenant=each)
    await world.settle()
    newest = (await inbox_of(globex))["items"][0]["id"]
    ok(await globex.post("/v1/me/inbox/read", json={"up_to": newest}))

    pushed = sorted((each["to"], each["content"]["title"], each["tenant"]) for each in gateway.taken)
    assert pushed == [("phone", "Acme", "acme"), *[("phone", "Globex", "globex")] * 2]
    bells = [await inbox_of(each) for each in (acme, globex, await client_for(tidings))]
    shown = [([item["title"] for item in each["items"]], each["unread"]) for each in bells]
    assert shown == [(["Acme"] * 2, 2), (["Globex"] * 2, 0), ([], 0)]
    assert len({each["owner"] for each in bells}) == 3
    assert ok(await globex.get("/v1/me/preferences"))["preferences"] == []


async def test_a_token_cannot_choose_for_another_tenant(tidings):
    choice = {"kind": "orders", "channel": "*", "enabled": False, "tenant": "globex"}
    for me in (await client_for(tidings, tenant="acme"), await client_for(tidings)):
        assert "tenant" in problem(await me.put("/v1/me/preferences", json={"preferences": [choice]}), 403)
    assert "`tenant`" in problem(await tidings.api.post("/v1/users/ada/tokens", json={"tenant": "acne"}), 422)
    assert await fates(tidings) == [SENT] * 3


async def test_a_cancel_for_a_mistyped_tenant_is_refused(tidings):
    reply = await tidings.api.post("/v1/notifications/cancel", json={"cancel_key": "k", "tenant": "acne"})
    assert "`tenant`" in problem(reply, 422)


async def test_her_choice_for_a_tenant_decides_then_her_global_one_then_its_default(tidings):
    await tidings.put("/v1/tenants/acme", preferences=[{"kind": "orders", "channel": "email", "enabled": False}])
    assert await fates(tidings) == [OPTED_OUT, SENT, SENT]
    await choose(tidings, "orders", True)
    assert await fates(tidings) == [SENT, SENT, SENT]
    await choose(tidings, "orders", True, "globex")
    await choose(tidings, "orders", False)
    assert await fates(tidings) == [OPTED_OUT, SENT, OPTED_OUT]
    await choose(tidings, "*", False)
    assert await fates(tidings) == [OPTED_OUT] * 3
    await choose(tidings, "orders", True, "acme")
    assert await fates(tidings) == [SENT, OPTED_OUT, OPTED_OUT]


async def test_a_default_gives_no_consent(tidings):
    await tidings.put("/v1/tenants/acme", preferences=[{"kind": "news", "channel": "*", "enabled": True}])
    await choose(tidings, "news", True, "globex")
    assert [status for status, _ in await fates(tidings, "news")] == ["skipped", "sent", "skipped"]


@pytest.mark.parametrize("recipient", [{"user": "ada"}, {"to": {"email": "guest@example.com"}}])
async def test_a_link_shows_and_stops_its_own_tenant_alone(tidings, recipient):
    link = await link_from(tidings, "orders", tenant="acme", **recipient)
    assert "Acme" in (await tidings.api.get(link)).text

    await click(tidings, link)

    found = [await mail(tidings, "orders", tenant=each, **recipient) for each in (*TENANTS, None)]
    assert [status for status, _ in found] == ["skipped", "sent", "sent"]


async def test_messages_have_their_tenants_branding_and_sender(tidings, gateway):
    await tidings.put("/v1/tenants/acme", name="Acme", data={"logo": "a.png"}, **{"from": "Acme <hi@acme.example>"})
    await tidings.add_template("hi", email={"subject": "{{ tenant.name }}", "text": "{{ tenant.data.logo }}"})

    await tidings.read(await tidings.send(user="ada", template="hi", tenant="acme"))
    own = {"tenant": {"name": "Given", "data": {"logo": "g.png"}}}
    await tidings.read(await tidings.send(user="ada", template="hi", tenant="globex", data=own))

    branded, given = (each["content"] for each in gateway.taken)
    assert (branded["subject"], branded["text"], branded["from"]) == ("Acme", "a.png", "Acme <hi@acme.example>")
    assert (given["subject"], given["text"], given.get("from")) == ("Given", "g.png", None)
    assert "tenant" in problem(await tidings.api.post("/v1/notifications", json={"user": "ada", "template": "hi"}), 422)


async def test_campaigns_and_workflows_belong_to_their_tenant(world, tidings, gateway):
    await tidings.add_template("hi", sms={"text": "{{ tenant.name }}"})
    await tidings.put(
        "/v1/workflows/w", steps=[{"name": "a", "template": "hi", "if": "tenant.data.logo == 'acme.png'"}]
    )
    for each in TENANTS:
        await tidings.send(user="ada", workflow="w", tenant=each)
    await started(tidings, people(2), tenant="globex")
    await world.settle()

    assert [each["tenant"] for each in gateway.taken] == ["acme", "globex", "globex"]
    for path, counts in {"runs": [1, 1], "campaigns": [0, 1], "notifications": [1, 2]}.items():
        assert [len(await items(tidings, f"/v1/{path}", tenant=each)) for each in TENANTS] == counts


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ({"data": {"logo": "x" * 17_000}}, 413, "`data`"),
        ({"from": "nobody"}, 422, "`from`"),
        ({"preferences": [{"kind": "", "channel": "*", "enabled": False}]}, 422, "kind"),
        ({"daily_limit": -1}, 422, "daily_limit"),
        ({"preferences": [{"kind": "login", "channel": "*", "enabled": False}]}, 422, "`preferences[0]`"),
        ({"preferences": [{"kind": "order", "channel": "*", "enabled": False}]}, 422, "`preferences[0].kind`"),
    ],
)
async def test_a_bad_tenant_names_its_field_and_changes_nothing(tidings, body, status, named):
    assert named in problem(await tidings.api.put("/v1/tenants/acme", json=body), status)
    assert (await tidings.get("/v1/tenants/acme"))["name"] == "Acme"


async def test_deleting_a_tenant_cancels_and_erases_what_is_its_own_and_nothing_else(world, tidings, gateway):
    await tidings.add_template("hi", sms={"text": "later"})
    await tidings.put("/v1/workflows/w", steps=[{"name": "a", "template": "hi", "after": "1h"}])
    for id in TENANTS:
        await subscribe(tidings, "p1", ["ada"], tenant=id)
        await tidings.send(user="ada", tenant=id, content={"inbox": {"title": f"{id} secret"}})
        await state(tidings, await tidings.send(topics=["p1"], tenant=id, content=MAIL))
        await choose(tidings, "marketing", False, id)
        await tidings.post("/v1/suppressions", channel="email", address="x@example.com", tenant=id)
        await tidings.text("later", tenant=id, send_at="2027-01-13T13:00:00Z")
        await tidings.send(topics=["p1"], tenant=id, content=SMS, send_at="2027-01-13T13:00:00Z")
        await tidings.send(user="ada", workflow="w", tenant=id)
        await tidings.put(f"/v1/schedules/{id}", cron="0 13 * * *", send={"user": "ada", "tenant": id, "content": SMS})
        await started(tidings, people(1), tenant=id, send_at="2027-01-13T13:00:00Z")
    del gateway.calls[:]
    bells = [await client_for(tidings, tenant=id, expires_in="1d") for id in TENANTS]

    ok(await tidings.api.delete("/v1/tenants/acme"))
    await world.advance("2h")

    assert [each["tenant"] for each in gateway.taken] == ["globex"] * 5
    problem(await tidings.api.get("/v1/tenants/acme"), 404)
    problem(await tidings.api.delete("/v1/tenants/acme"), 404)
    assert await places_holding(tidings, "acme secret", "acme.png") == set()
    await tidings.put("/v1/tenants/acme")
    assert [(await each.get("/v1/me/inbox")).status_code for each in bells] == [401, 200]
    for path in ("notifications", "broadcasts", "runs", "schedules", "campaigns", "topics", "suppressions"):
        assert [bool(await items(tidings, f"/v1/{path}", tenant=id)) for id in TENANTS] == [False, True], path
    assert [each["tenant"] for each in (await tidings.get("/v1/users/ada/preferences"))["preferences"]] == ["globex"]
    assert (await inbox_of(await client_for(tidings, tenant="acme")))["items"] == []


async def test_old_bulk_is_shed_in_every_tenant(world):
    tidings = await world.start(queue={"shed_bulk_after": "1h"})
    await tidings.add_user()
    await tidings.put("/v1/tenants/acme")
    await tidings.post("/v1/lanes/sms/bulk/pause")
    ids = [await tidings.text("offer", kind="marketing", tenant=each) for each in ("acme", None)]
    await world.advance("61m")

    assert [await tidings.fate(id) for id in ids] == [("skipped", "shed")] * 2
