import asyncio

import pytest

from tests.enduser.support import client_for, inbox_of, notify, stream_of
from tests.support.clock import until
from tests.support.harness import ok, problem
from tidings.service import Duties

APP = "https://app.example.com"


@pytest.fixture
async def tidings(world):
    node = await world.start(channels={"inbox": {}}, server={"cors_origins": [APP]})
    await node.add_user()
    return node


@pytest.fixture
async def me(tidings):
    return await client_for(tidings)


async def test_the_inbox_lists_newest_first_a_page_at_a_time(tidings, me):
    for title in "abc":
        await notify(tidings, title, text="Body", url="/orders/1")
    earliest = (await tidings.get("/v1/notifications"))["items"][-1]

    first = await inbox_of(me, limit=2)
    rest = await inbox_of(me, cursor=first["next"])

    assert [item["title"] for item in first["items"] + rest["items"]] == ["c", "b", "a"]
    assert (first["unread"], rest["next"]) == (3, None)
    [oldest] = rest["items"]
    assert oldest.pop("id").startswith("itm_")
    assert oldest == {
        "title": "a",
        "text": "Body",
        "url": "/orders/1",
        "read": False,
        "archived": False,
        "tenant": None,
        "notification": earliest["id"],
        "created_at": "2027-01-13T12:00:00Z",
    }


async def test_two_tabs_agree_on_the_count_while_both_mark_and_a_fourth_item_arrives(tidings, me):
    for title in "123":
        await notify(tidings, title)
    third, _, first = (await inbox_of(me))["items"]
    async with stream_of(me, unread=True) as left, stream_of(me, unread=True) as right:
        assert [(await tab.next("unread"))["unread"] for tab in (left, right)] == [3, 3]

        replies = await asyncio.gather(*(me.post("/v1/me/inbox/read", json={"ids": [first["id"]]}) for _ in "ab"))
        assert [ok(reply)["unread"] for reply in replies] == [2, 2]
        assert [(await tab.next("unread"))["unread"] for tab in (left, right)] == [2, 2]

        await asyncio.gather(me.post("/v1/me/inbox/read", json={"up_to": third["id"]}), notify(tidings, "4"))
        fourth = (await inbox_of(me))["items"][0]
        for tab in (left, right):
            while await tab.next("unread") != {"unread": 1, "ids": [fourth["id"]]}:
                pass
    assert [item["read"] for item in (await inbox_of(me))["items"]] == [False, True, True, True]


async def test_a_stream_that_drops_resumes_with_each_item_once(tidings, me):
    async with stream_of(me) as dropped:
        await notify(tidings, "1")
        assert await dropped.titles(1) == ["1"]
    await notify(tidings, "2")
    await notify(tidings, "3")

    making = asyncio.create_task(notify(tidings, "4"))
    async with stream_of(me, dropped.last_id) as resumed:
        await making
        await notify(tidings, "end")
        assert await resumed.titles(4) == ["2", "3", "4", "end"]


async def test_a_stream_that_drops_before_its_first_item_misses_nothing(tidings, me):
    await notify(tidings, "old")
    async with stream_of(me) as dropped:
        pass
    await notify(tidings, "missed")

    async with stream_of(me, dropped.last_id) as resumed:
        assert await resumed.titles(1) == ["missed"]


async def test_a_long_backlog_is_replayed_whole(tidings, world, me):
    titles = [str(number) for number in range(230)]
    await tidings.send_batch({"user": "ada", "content": {"inbox": {"title": title}}} for title in titles)
    await world.settle()

    async with stream_of(me, "0") as stream:
        assert await stream.titles(230) == titles


async def test_a_stream_hears_of_what_another_node_did(tidings, world, me):
    other = await world.start(Duties(roles=["api"]), channels={"inbox": {}})
    async with stream_of(await client_for(other), unread=True) as stream:
        await stream.next("unread")
        await notify(tidings, "hello")
        await world.advance("1s")
        item = await stream.next()
        assert (item["title"], (await stream.next("unread"))["unread"]) == ("hello", 1)

        await me.post("/v1/me/inbox/read", json={"ids": [item["id"]]})
        await world.advance("1s")
        assert (await stream.next("unread"))["unread"] == 0


async def test_a_quiet_stream_is_kept_alive_until_its_token_expires(tidings, world):
    me = await client_for(tidings, expires_in="1m")
    async with stream_of(me) as stream:
        await stream.block()
        await world.advance("20s")
        assert await stream.block() == {"": "still here"}
        await world.advance("40s")
        assert await stream.next() is None
    assert "expired" in problem(await me.get("/v1/me/inbox"), 401)


async def test_streams_end_when_the_service_stops_and_are_forgotten_when_the_client_leaves(tidings, me):
    async with stream_of(me):
        assert len(tidings.service.inbox_watch.followers) == 1
    await until(lambda: not tidings.service.inbox_watch.followers)

    async with stream_of(me) as stream:
        tidings.service.wind_down()
        assert await stream.next() is None


async def test_an_id_is_not_used_again_once_its_item_is_gone(tidings, me):
    await notify(tidings, "old")
    [old] = (await inbox_of(me))["items"]
    assert (await tidings.api.delete("/v1/users/ada")).is_success
    await tidings.add_user()
    me = await client_for(tidings)
    await notify(tidings, "new")

    assert len((await inbox_of(me))["items"]) == 1
    async with stream_of(me, old["id"]) as stream:
        assert await stream.titles(1) == ["new"]


async def test_nobody_reads_or_changes_anothers_items_or_devices(tidings, me):
    await tidings.add_user("bob", name="Bob")
    bob = await client_for(tidings, "bob")
    await notify(tidings, "hers")
    [item] = (await inbox_of(me))["items"]
    device = ok(await me.post("/v1/me/devices", json={"token": "phone", "platform": "fcm"}))

    ok(await bob.post("/v1/me/inbox/read", json={"ids": [item["id"]]}))
    ok(await bob.post("/v1/me/inbox/read", json={"up_to": item["id"]}))
    problem(await bob.delete(f"/v1/me/devices/{device['id']}"), 404)
    await notify(tidings, "his", "bob")

    assert (await inbox_of(me))["items"] == [item]
    assert [each["title"] for each in (await inbox_of(bob))["items"]] == ["his"]
    async with stream_of(bob, "0") as stream:
        assert await stream.titles(1) == ["his"]
    assert ok(await me.get("/v1/me/devices"))["items"] == [device]
    ok(await me.delete(f"/v1/me/devices/{device['id']}"))


async def test_a_user_token_is_good_for_its_own_routes_alone(tidings, me):
    problem(await me.get("/v1/users/ada"), 403)
    problem(await me.post("/v1/users/ada/tokens"), 403)
    problem(await tidings.api.get("/v1/me/inbox"), 403)
    assert "`id`" in problem(await tidings.api.post(f"/v1/users/{'x' * 256}/tokens"), 422)
    assert "expires_in" in problem(await tidings.api.post("/v1/users/ada/tokens", json={"expires_in": "2d"}), 422)
    assert ok(await tidings.api.post("/v1/users/ada/tokens"))["expires_at"] == "2027-01-13T13:00:00Z"


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "preferences", {"preferences": [{"kind": "orders", "channel": "sms", "enabled": False}]}),
        ("POST", "devices", {"token": "phone", "platform": "fcm"}),
    ],
)
async def test_a_stranger_has_an_empty_inbox_and_becomes_a_user_only_by_saving_something(tidings, method, path, body):
    stranger = await client_for(tidings, "new")

    assert (await inbox_of(stranger))["items"] == ok(await stranger.get("/v1/me/devices"))["items"] == []
    assert ok(await stranger.get("/v1/me/preferences"))["preferences"] == []
    problem(await tidings.api.get("/v1/users/new"), 404)
    ok(await stranger.request(method, f"/v1/me/{path}", json=body))
    assert len((await tidings.get(f"/v1/users/new/{path}"))["items" if path == "devices" else path]) == 1


async def test_the_owner_is_the_same_for_each_of_her_tokens_until_they_are_revoked(tidings, world):
    async def owner(user):
        world.clock.advance("1s")
        return (await inbox_of(await client_for(tidings, user)))["owner"]

    hers = await owner("ada")
    assert hers == await owner("ada") != await owner("bob")
    ok(await tidings.api.delete("/v1/users/ada/tokens"))
    assert hers != await owner("ada")


async def test_her_own_preferences_are_recorded_as_hers(tidings, me):
    off = {"kind": "orders", "channel": "sms", "enabled": False}
    ok(await me.put("/v1/me/preferences", json={"preferences": [off]}))

    assert [each["source"] for each in ok(await me.get("/v1/me/preferences"))["preferences"]] == ["user"]
    assert await tidings.fate(await tidings.text("Shipped", kind="orders")) == ("skipped", "opted_out")


async def test_bad_ids_are_refused_by_name(me):
    assert "up_to" in problem(await me.post("/v1/me/inbox/read", json={}), 422)
    assert "`ids`" in problem(await me.post("/v1/me/inbox/read", json={"ids": ["7"]}), 422)
    assert "Last-Event-ID" in problem(await me.get("/v1/me/inbox/stream", headers={"Last-Event-ID": "x"}), 422)


async def test_only_configured_origins_may_call_and_only_the_users_routes(tidings):
    stranger = await tidings.client()

    async def allowed(method, path, origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "GET"}
        return (await stranger.request(method, path, headers=headers)).headers.get("access-control-allow-origin")

    assert await allowed("OPTIONS", "/v1/me/inbox", APP) == APP
    assert await allowed("GET", "/v1/me/inbox", APP) == APP  # A page must be able to see the 401, to renew.
    assert await allowed("OPTIONS", "/v1/me/inbox", "https://other.example.com") is None
    assert await allowed("OPTIONS", "/v1/users/ada", APP) is None
