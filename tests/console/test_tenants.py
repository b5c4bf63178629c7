import re

import pytest

from tests.console.support import Operator, field_of, words_of


@pytest.fixture
async def tidings(world):
    tidings = await world.start(
        server={"encryption_key": "k" * 32, "allow_private": ["127.0.0.1"]},
        channels={"sms": {"retry": []}, "chat": {"providers": []}},
    )
    await tidings.add_user()
    await tidings.add_user("bo", phone="+12025550143")
    await tidings.add_template("comment", "orders", sms={"text": "From {{ tenant.name }}"})
    for id in ("acme", "globex"):
        await tidings.put(f"/v1/tenants/{id}", name=id.title(), daily_limit=100)
        await tidings.post(f"/v1/topics/task:9/subscribers?tenant={id}", add=["ada", "bo"])
    return tidings


async def test_a_tenant_shows_its_use_and_the_health_of_its_providers(tidings, world, operator):
    own = await world.gateway()
    own.answer = (503, {}, "Out of order")
    await tidings.put("/v1/tenants/acme/providers/own", **own.provider(channels=["sms"]))
    await tidings.read(await tidings.send(tenant="acme", user="ada", template="comment"))

    page = await operator.read("/console/tenants", id=" acme ")

    assert all(each in page for each in ("1 of 100", "own failing", "Out of order", "task:9 2 subscribers", "sms dead"))
    assert own.provider()["secret"] not in page
    assert "globex Globex 0 of 100" in await operator.read("/console/tenants")
    assert 'href="/console/tenants/acme"' in (await operator.client.get("/console/activity")).text
    for path in ("tenants?id=acne", "tenants/acne", "topics?tenant=acne", "users/ada?tenant=acne", "broadcasts/brd_x"):
        assert (await operator.client.get(f"/console/{path}")).status_code == 404, path


async def test_a_broadcast_is_found_from_its_topic_and_cancelled_once(tidings, world, operator):
    await tidings.put("/v1/users/bo/preferences", preferences=[{"topic": "task:9", "tenant": "acme", "enabled": False}])
    send = {"tenant": "acme", "topics": ["task:9"], "template": "comment"}
    sent, later = await tidings.send(**send), await tidings.send(**send, send_at="2030-01-01T00:00:00Z")
    await tidings.send(**send | {"tenant": "globex"})
    await tidings.put("/v1/schedules/weekly", cron="@weekly", timezone="UTC", send=send)
    await world.settle()

    topic = await operator.client.get("/console/topics/task:9", params={"tenant": "acme"})
    assert (re.findall(r"brd_\w+", topic.text), "2 subscribers" in words_of(topic)) == ([later, sent], True)
    assert "brd_" not in (await operator.client.get("/console/topics/task:9")).text
    page = await operator.read("/console/notifications", q=sent)
    assert all(each in page for each in ("finished", "sent 1 skipped 1", "muted by the user"))
    assert "comment to task:9 in acme" in await operator.read("/console/schedules")
    assert await operator.says(f"/console/broadcasts/{later}/cancel") == ("good", "The broadcast is cancelled.")
    assert (await operator.says(f"/console/broadcasts/{later}/cancel"))[0] == "warn"


async def test_a_broadcast_of_a_workflow_leads_to_its_runs(tidings, world, operator):
    await tidings.put("/v1/workflows/w", steps=[{"name": "one", "template": "comment", "after": "1h"}])
    id = await tidings.send(tenant="acme", topics=["task:9"], workflow="w")
    await world.settle()

    first, _ = re.findall(r"run_\w+", (await operator.client.get(f"/console/broadcasts/{id}")).text)

    assert "Tenant acme Broadcast Open" in await operator.read(f"/console/runs/{first}")


@pytest.mark.parametrize("how", ["all", "cause"])
async def test_a_filtered_page_shows_and_replays_only_what_matches(tidings, gateway, world, operator, how):
    gateway.answer = 503
    ids = [await tidings.send(tenant=id, user="ada", template="comment", about=["x"]) for id in ("acme", "globex")]
    await world.settle()
    gateway.answer, filters = 200, {"tenant": "acme", "topic": "x", "template": "comment"}

    found, letters = [
        await operator.client.get(f"/console/{at}", params=filters) for at in ("notifications", "dead-letters")
    ]
    [form] = [each for each in letters.text.split("<form") if f'name="{how}"' in each.partition("</form>")[0]]
    await operator.post(
        "/console/dead-letters", **dict(re.findall(r'name="(\w+)" value="([^"]*)"', form.partition("</form>")[0]))
    )
    await world.settle()

    assert re.findall(r"ntf_\w+", found.text + letters.text) == [ids[0]] * 2
    assert gateway.texts == ["From Acme"]
    assert "No notification matches" in await operator.read("/console/notifications", topic="y")
    story = await operator.read(f"/console/notifications/{ids[0]}")
    assert all(each in story for each in ("Tenant acme About x", "From Acme"))


async def test_a_user_is_shown_as_each_tenant_knows_them(tidings, operator):
    off = {"tenant": "acme", "enabled": False}
    await tidings.put(
        "/v1/users/ada/preferences", preferences=[off | {"kind": "orders", "channel": "sms"}, off | {"topic": "task:9"}]
    )

    acme, globex = [
        await operator.read("/console/users/ada", tenant=id, template="comment") for id in ("acme", "globex")
    ]

    assert all(
        each in acme
        for each in ("Off: orders on sms, in acme", "Muted: the topic task:9", "sms to +12025550142 skipped")
    )
    assert all(each in globex for each in ("From Globex", "would leave at once", "Follows task:9 in globex Devices"))
    # Only some tenants have chat, so its column would put every switch under the wrong heading.
    assert "chat" not in acme


async def test_a_campaign_to_a_topic_keeps_its_tenant_when_it_is_renewed(tidings, operator):
    chosen = {"topic": "task:9", "tenant": "acme"}
    assert "2 of 2 users match" in await operator.read("/console/segment", count="yes", **chosen)
    audience = await operator.post("/console/segment", **chosen)
    draft = await operator.post(audience.url.path, template="comment", tenant=field_of(audience, "tenant"))
    await tidings.add_template("comment", "orders", sms={"text": "Again from {{ tenant.name }}"})

    renewed = words_of(await operator.post(f"{draft.url.path}/renew"))

    assert all(each in renewed for each in ("Tenant acme", "Again from Acme"))


async def test_the_editor_makes_up_a_tenant_for_its_preview(tidings, operator):
    await tidings.add_template("signed", "orders", sms={"text": "From {{ tenant.name }}, {{ tenant.data.city }}."})

    assert "From [tenant.name], [tenant.data.city]." in await operator.read("/console/templates/signed")


async def test_a_key_that_only_sends_sees_its_broadcast_but_not_who_got_it(tidings, world):
    id = await tidings.send(tenant="acme", topics=["task:9"], template="comment")
    await world.settle()
    backend = await Operator.sign_in(tidings, await tidings.create_key("send"))

    assert "ntf_" not in (page := await backend.client.get(f"/console/broadcasts/{id}")).text
    assert "sent 2" in words_of(page)
    for path in ("tenants", "tenants/acme", "topics", "topics/task:9", "broadcasts"):
        assert (await backend.client.get(f"/console/{path}")).status_code == 403, path
