import pytest

from tidings.client import Invalid, NotFound
from tidings.testing.outbox import open_outbox

KEY = "an encryption key of 32 characters"


async def test_a_broadcast_is_sent_read_and_found_within_its_tenant(client, world, gateway):
    await client.put_tenant(7, name="Acme", from_="hi@acme.example", data={"sign": "A"})
    await client.put_template("comment", {"sms": {"text": "{{ tenant.name }} to {{ user.id }}"}}, kind="orders")
    await client.put_users([{"id": id, "phone": f"+1202555015{n}"} for n, id in enumerate(("bo", "cy"))])
    assert (await client.subscribe("task:9 ?#", ["ada", "bo", "cy"], tenant=7)).subscribers == 3
    await client.set_preferences("cy", [{"topic": "project:1", "enabled": False, "tenant": 7}])

    sent = await client.send(tenant=7, topics=["task:9 ?#"], except_=["bo"], about=["project:1"], template="comment")
    await world.settle()

    assert gateway.texts == ["Acme to ada"]
    [broadcast] = await client.list_broadcasts(topic="task:9 ?#", tenant=7)
    assert broadcast == await client.get_broadcast(sent.id)
    assert (broadcast.status, broadcast.counts.sent, broadcast.counts.skipped) == ("finished", 1, 1)
    found = await client.list_notifications(tenant=7, topic="project:1", template="comment")
    assert {(each.user, each.tenant, each.broadcast) for each in found} == {(id, "7", sent.id) for id in ("ada", "cy")}
    assert [(each.name, each.tenant) for each in await client.list_user_topics("bo")] == [("task:9 ?#", "7")]
    assert (await client.list_topics(), (await client.get_tenant(7)).sender) == ([], "hi@acme.example")


async def test_any_number_subscribe_and_one_name_is_one_user(client):
    await client.put_users({"id": n} for n in range(1001))

    assert (await client.subscribe("news", range(1001))).subscribers == 1001
    assert (await client.subscribe("news", "ada")).subscribers == 1002
    assert (await client.unsubscribe("news", range(1001))).subscribers == 1
    assert (await client.subscribe("news", [])).subscribers == 1
    assert [each.id for each in await client.list_subscribers("news")] == ["ada"]


async def test_pending_work_is_cancelled_by_its_id_or_within_its_tenant(client):
    await client.put_tenant("acme")
    await client.subscribe("news", "ada", tenant="acme")
    later = {"tenant": "acme", "content": {"sms": {"text": "Hi"}}, "send_at": "2030-01-01T00:00:00Z"}
    broadcast, _ = await client.send_batch(
        [later | {"topics": ["news"], "except_": []}, later | {"user": "ada", "cancel_key": "k"}]
    )

    assert [await client.cancel_by_key("k"), await client.cancel_by_key("k", tenant="acme")] == [0, 1]
    assert (await client.cancel_broadcast(broadcast.id)).status == "cancelled"
    await client.delete_tenant("acme")
    assert await client.list_tenants() == []
    with pytest.raises(Invalid, match="acme"):
        await client.create_user_token("ada", tenant="acme")


async def test_a_tenants_provider_is_saved_tried_and_deleted(connect, world):
    own = await world.gateway()
    tidings = await world.start(server={"encryption_key": KEY, "allow_private": ["127.0.0.1"]})
    client = connect(tidings.url, tidings.key)
    await client.put_tenant("acme")

    saved = await client.put_tenant_provider("acme", "own", own.provider(channels=["sms"]))
    trial = await client.test_tenant_provider("acme", "own", {"sms": "+12025550142"})

    assert (trial.ok, len(own.calls), await client.list_tenant_providers("acme")) == (True, 1, [saved])
    await client.delete_tenant_provider("acme", "own")
    with pytest.raises(NotFound):
        await client.delete_tenant_provider("acme", "own")


def test_the_outbox_waits_for_a_broadcast_and_tells_tenants_apart():
    with open_outbox() as outbox:
        client, mail = outbox.client, {"email": {"subject": "Hi", "text": "Hi"}}
        client.put_user("ada", email="ada@example.com")
        for tenant in ("acme", "globex"):
            client.put_tenant(tenant, from_=f"hi@{tenant}.example")
            client.subscribe("news", "ada", tenant=tenant)
            client.send(tenant=tenant, topics=["news"], content=mail)

        assert outbox.one(user="ada", tenant="globex").content.sender == "hi@globex.example"
        assert len(outbox.sent()) == 2
