import pytest

from tests.consent.support import erase, path_of
from tests.enduser.support import client_for
from tests.support.harness import ok, problem
from tests.topics.support import SMS, add_people, followed_by, state, subscribe


async def test_subscribers_are_added_and_removed_and_doing_it_twice_changes_nothing(tidings):
    a, b, c = await add_people(tidings, 3)
    for _ in range(2):
        assert (await subscribe(tidings, "p1", [a, b, c, c]))["subscribers"] == 3
    for _ in range(2):
        assert (await subscribe(tidings, "p1", remove=[b, "nobody"]))["subscribers"] == 2

    first = await tidings.get("/v1/topics/p1/subscribers", limit=1)
    rest = await tidings.get("/v1/topics/p1/subscribers", cursor=first["next"])
    assert [each["id"] for each in first["items"] + rest["items"]] == [a, c]
    assert first["items"][0]["subscribed_at"].startswith("2027-01-13T12:00:00")
    assert (await tidings.get("/v1/topics"))["items"] == [{"name": "p1", "tenant": None, "subscribers": 2}]

    await subscribe(tidings, "p1", remove=[a, c])
    assert (await tidings.get("/v1/topics"))["items"] == []


@pytest.mark.parametrize(
    ("body", "params", "named"),
    [
        ({"add": ["ada", "nobody"]}, {}, "`add[1]`"),
        ({"add": ["ada"], "remove": ["ada"]}, {}, "both name 'ada'"),
        ({"add": ["ada"] * 1001}, {}, "1000"),
        ({"add": ["ada"]}, {"tenant": "acme"}, "`tenant`"),
    ],
)
async def test_a_bad_change_names_its_field_and_changes_nothing(tidings, body, params, named):
    reply = await tidings.api.post("/v1/topics/p1/subscribers", json=body, params=params)
    assert named in problem(reply, 422)
    assert (await tidings.get("/v1/users/ada/topics"))["items"] == []


async def test_a_user_lists_mutes_and_leaves_their_own_topics(tidings):
    for name in ("p1", "p2"):
        await subscribe(tidings, name, ["ada"])
    me = await client_for(tidings)

    ok(await me.put("/v1/me/topics/p1", json={"muted": True}))
    first = ok(await me.get("/v1/me/topics", params={"limit": 1}))
    rest = ok(await me.get("/v1/me/topics", params={"cursor": first["next"]}))
    assert [(each["name"], each["muted"]) for each in first["items"] + rest["items"]] == [("p1", True), ("p2", False)]
    assert await tidings.fate(await tidings.text("mention", about=["p1"])) == ("skipped", "muted")
    assert await tidings.fate(await tidings.text("code", about=["p1"], kind="login")) == ("sent", None)

    ok(await me.put("/v1/me/topics/p1", json={"muted": False}))
    ok(await me.delete("/v1/me/topics/p2"))
    assert await tidings.fate(await tidings.text("mention", about=["p1"])) == ("sent", None)
    assert (await tidings.get("/v1/users/ada/topics"))["items"] == [{"name": "p1", "tenant": None, "muted": False}]


async def test_a_mail_from_a_topic_offers_to_stop_following_it(tidings, gateway):
    for name in ("p1", "p2"):
        await subscribe(tidings, name, ["ada"])
    await state(tidings, await tidings.send(topics=["p0", "p1"], content={"email": {"subject": "s", "text": "t"}}))
    link = path_of(gateway.taken[0]["unsubscribe_url"])

    assert "Stop following this" in (await tidings.api.get(link)).text
    page = await tidings.api.post(link, data={"action": "stop_following"}, follow_redirects=True)

    assert "You no longer follow this." in page.text
    assert [each["name"] for each in (await tidings.get("/v1/users/ada/topics"))["items"]] == ["p2"]
    assert (await tidings.get("/v1/users/ada/preferences"))["preferences"] == []


async def test_subscriptions_are_exported_and_erased_with_their_user(tidings, gateway):
    a, b = await followed_by(tidings, "p1", 2)
    assert [each["name"] for each in (await tidings.get(f"/v1/users/{a}/export"))["topics"]] == ["p1"]
    await tidings.post("/v1/lanes/sms/default/pause")
    id = await tidings.send(topics=["p1"], content=SMS)
    await state(tidings, id)

    await erase(tidings, a)
    await tidings.post("/v1/lanes/sms/default/resume")

    assert await state(tidings, id) == ("finished", {"sent": 1, "cancelled": 1})
    assert [each["user"] for each in gateway.taken] == [b]
    assert (await tidings.get("/v1/topics"))["items"][0]["subscribers"] == 1


async def test_an_audience_is_made_of_the_subscribers_who_have_not_muted_a_topic(tidings):
    a, _, c, muter = await add_people(tidings, 4)
    await tidings.put("/v1/tenants/acme")
    await subscribe(tidings, "p1", [a, c, muter], tenant="acme")
    await tidings.put(
        f"/v1/users/{muter}/preferences", preferences=[{"topic": "p1", "tenant": "acme", "enabled": False}]
    )

    preview = await tidings.post("/v1/audiences/preview", topic="p1", tenant="acme")

    assert [each["id"] for each in preview["sample"]] == [a, c]
    assert (await tidings.post("/v1/audiences", topic="p1", tenant="acme"))["size"] == 2
    assert "no subscribers" in problem(await tidings.api.post("/v1/audiences", json={"topic": "p1"}), 422)
