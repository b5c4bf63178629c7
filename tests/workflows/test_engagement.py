"""Reading and clicking."""

import html
import re

import pytest

from tests.support.gateway import SECRET
from tests.support.harness import ok, problem
from tests.workflows.support import BELL, MAIL, as_user, comment, run_of, standing, start
from tidings.config import ConfigError
from tidings.pipeline.feedback import engagement

TRACKED = {"orders": {"track_clicks": True}}
SHOP = "https://shop.example.com/o?id=7&copy=1#top"


async def tracking(world, **sections):
    return await start(world, kinds=TRACKED, **sections)


async def mail_with_link(tidings, gateway):
    id = await tidings.send(user="ada", template="comment", channels=["email"], data={"text": f"See {SHOP}."})
    await tidings.world.settle()
    return id, re.fullmatch(r"See (\S+)\.", gateway.texts[-1])[1]


async def test_a_click_leads_where_the_message_did_and_is_told_of_once(world, gateway):
    hooks = await world.gateway()
    tidings = await tracking(
        world, webhooks={"app": {"url": hooks.url, "secret": SECRET, "events": ["notification.*"]}}
    )
    (id, link), visitor = await mail_with_link(tidings, gateway), await tidings.client()

    for reply in (await visitor.head(link), await visitor.get(link, headers={"Sec-Purpose": "prefetch"})):
        assert (reply.status_code, reply.headers["location"]) == (302, SHOP)
    assert (await tidings.read(id))["read_at"] is None
    for _ in range(2):
        await world.advance("1m")
        assert (await visitor.get(f"{link}?url=https://elsewhere.example.com")).headers["location"] == SHOP

    shown = await tidings.read(id)
    assert shown["read_at"] == shown["clicked_at"] == "2027-01-13T12:01:00Z"
    assert [each["event"] for each in shown["timeline"]][-2:] == ["read", "clicked"]
    told = {call.type: call.data for call in hooks.calls}
    assert (len(hooks.calls), told["notification.read"]["notification"], told["notification.clicked"]["url"]) == (
        2,
        id,
        SHOP,
    )
    assert (await visitor.get(link[:-6] + link[-6:].swapcase())).status_code == 404


async def test_a_link_outlasts_its_notification_and_an_unread_item_the_log(world, gateway):
    tidings = await tracking(world, store={"retention": "1d", "inbox_retention": "10d"})
    id, link = await mail_with_link(tidings, gateway)
    await tidings.send(user="ada", template="comment", channels=["inbox"], data={"text": "hi"})
    await world.advance("3d", step="1d")

    problem(await tidings.api.get(f"/v1/notifications/{id}"), 404)
    assert (await (await tidings.client()).get(link)).headers["location"] == SHOP
    assert ok(await (await as_user(tidings)).get("/v1/me/inbox"))["unread"] == 1
    await world.advance("9d", step="1d")
    assert ok(await (await as_user(tidings)).get("/v1/me/inbox"))["items"] == []


@pytest.mark.store("sqlite")
async def test_only_links_to_the_web_are_tracked_and_never_a_way_out(world, gateway):
    tidings = await tracking(world)
    kept = ["mailto:a@example.com", "/relative", "https://shop.example.com/unsubscribe?u=1", "{{ unsubscribe_url }}"]
    anchors = [f'<a href="{each}">x</a>' for each in kept]
    anchors += [
        '<a data-untracked href="https://example.com/private">x</a>',
        f"<A title='a > b' HREF='{html.escape(SHOP)}'>x</A>",
    ]
    mail = {"subject": "s", "html": " ".join(anchors), "text": "(https://example.com/a_(b)) {{ unsubscribe_url }}"}
    await tidings.add_template("links", "orders", email=mail, sms={"text": SHOP})
    await tidings.send(user="ada", template="links")
    await world.settle()

    sent, visitor = {data["channel"]: data for data in gateway.taken}, await tidings.client()
    *others, tracked = re.findall(r'(?i)href="([^"]*)"', sent["email"]["content"]["html"])
    assert others == [*kept[:3], sent["email"]["unsubscribe_url"], "https://example.com/private"]
    assert (await visitor.get(tracked)).headers["location"] == SHOP
    in_text, way_out = sent["email"]["content"]["text"].split()
    assert (await visitor.get(in_text[1:-1])).headers["location"] == "https://example.com/a_(b)"
    assert (way_out, sent["sms"]["content"]["text"]) == (sent["email"]["unsubscribe_url"], SHOP)


@pytest.mark.store("sqlite")
async def test_tracking_is_refused_where_it_would_leak_or_break_links(world):
    with pytest.raises(Exception, match="sensitive kind cannot have `track_clicks`"):
        await start(world, kinds={"login": {"track_clicks": True}})
    with pytest.raises(ConfigError, match="public_url"):
        await tracking(world, providers={"main": {"relays": True}}, channels={"email": None})


async def test_a_click_ends_a_wait(world, gateway):
    tidings = await tracking(world)
    thanks = {
        "name": "thanks",
        "template": "comment",
        "channels": ["sms"],
        "after": "7d",
        "sooner_if": "mail.clicked",
        "if": "mail.clicked",
    }
    await tidings.put("/v1/workflows/comment", steps=[MAIL | {"after": None, "unless": None}, thanks])
    run = await comment(tidings, SHOP)
    assert await standing(tidings, run) == ["running", "taken", "waiting"]

    await (await tidings.client()).get(gateway.texts[0])

    assert await standing(tidings, run) == ["finished", "taken", "taken"]


async def test_a_notification_is_read_by_its_backend_or_by_its_own_user_alone(tidings, world, gateway):
    runs = [await comment(tidings) for _ in range(2)]
    first, second = [(await run_of(tidings, id))["steps"][0]["notification"] for id in runs]
    ada, bo = await as_user(tidings), await as_user(tidings, "bo")

    problem(await bo.post(f"/v1/me/notifications/{first}/read"), 404)
    assert (await tidings.read(first))["read_at"] is None
    ok(await ada.post(f"/v1/me/notifications/{first}/read"))
    assert (await tidings.post(f"/v1/notifications/{second}/read"))["read_at"] == "2027-01-13T12:00:00Z"
    await world.advance("15m")

    assert (gateway.calls, ok(await ada.get("/v1/me/inbox"))["unread"]) == ([], 0)


async def test_marking_all_read_reaches_every_run(tidings, world, gateway, monkeypatch):
    monkeypatch.setattr(engagement, "BATCH", 2)
    for _ in range(5):
        await comment(tidings)
    await world.settle()
    ada = await as_user(tidings)
    newest = ok(await ada.get("/v1/me/inbox"))["items"][0]["id"]

    assert ok(await ada.post("/v1/me/inbox/read", json={"up_to": newest})) == {"unread": 0, "ids": []}
    await world.advance("15m")
    assert gateway.calls == []


async def test_items_are_archived_brought_back_and_marked_unread(tidings, world, gateway):
    await comment(tidings, "a"), await comment(tidings, "b")
    await world.settle()
    ada, bo = await as_user(tidings), await as_user(tidings, "bo")
    b, a = [item["id"] for item in ok(await ada.get("/v1/me/inbox"))["items"]]

    async def shown(**query):
        return [(item["text"], item["read"]) for item in ok(await ada.get("/v1/me/inbox", params=query))["items"]]

    ok(await bo.post("/v1/me/inbox/archive", json={"ids": [b]}))
    assert ok(await ada.post("/v1/me/inbox/archive", json={"ids": [a]})) == {"unread": 1, "ids": [b], "archived": [a]}
    assert (await shown(), await shown(archived="true")) == ([("b", False)], [("a", True)])
    ok(await ada.post("/v1/me/inbox/unarchive", json={"ids": [a]}))
    assert await shown() == [("b", False), ("a", True)]
    assert ok(await ada.post("/v1/me/inbox/unread", json={"ids": [a]}))["unread"] == 2
    await world.advance("15m")
    assert gateway.texts == ["b"]


async def test_reading_a_digest_reads_its_items(world, gateway):
    tidings = await start(world, kinds={"orders": {"digest": {"template": "digest", "window": "5m"}}})
    await tidings.add_template("digest", inbox={"title": "{{ count }} comments"})
    await tidings.put("/v1/workflows/comment", steps=[BELL, MAIL])
    run = await comment(tidings)
    await world.advance("5m")
    ada = await as_user(tidings)
    [item] = ok(await ada.get("/v1/me/inbox"))["items"]
    ok(await ada.post("/v1/me/inbox/read", json={"ids": [item["id"]]}))
    await world.advance("10m")

    assert (await tidings.read((await run_of(tidings, run))["steps"][0]["notification"]))["read_at"]
    assert await standing(tidings, run) == ["finished", "taken", "skipped condition"]
