"""The fields of a push, a text or a chat message that are not its words."""

import pytest

from tests.support.harness import problem
from tidings.providers.conformance import Answer, HttpServer
from tidings.testing.outbox import open_outbox

on_one_store = pytest.mark.store("sqlite")

PUSH = {
    "title": "Shipped",
    "subtitle": "Order {{ order }}",
    "url": "shop://orders/{{ order }}",
    "image": "{{ picture | default('') }}",
    "badge": "{{ unread }}",
    "actions": [
        {"action": "track", "title": "Track", "url": "/track/{{ order }}"},
        {"action": "pay", "title": "{% if due %}Pay{% endif %}"},
    ],
}
NAME = """<!channel> & "Bo's" @here"""
ESCAPED = """&lt;!channel&gt; &amp; "Bo's" @here"""


def section(text):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


def test_the_outbox_shows_them_rendered_and_leaves_out_what_came_out_empty():
    with open_outbox() as outbox:
        client = outbox.client
        client.put_user("ada", phone="+12025550142")
        assert client.add_device("ada", platform="fcm", token="t", app="shop").app == "shop"
        client.put_template("shipped", channels={"push": PUSH, "sms": {"text": "Hi", "from": "{{ sender }}"}})
        client.send(user="ada", template="shipped", data={"order": 7, "unread": 0, "sender": "+1 (202) 555-0100"})
        push, sms = outbox.one("push"), outbox.one("sms").content

    content = push.content
    assert (push.app, content.subtitle, content.url) == ("shop", "Order 7", "shop://orders/7")
    assert (content.image, content.badge, sms.sender) == (None, 0, "+12025550100")
    assert content.actions == [{"action": "track", "title": "Track", "url": "/track/7"}]


@on_one_store
async def test_a_mistake_is_refused_on_saving_and_on_sending(world):
    tidings = await world.start(channels={name: {"providers": ["main"]} for name in ("chat", "whatsapp")})
    for channel, content, words in [
        ("push", {"text": "a", "badge": -1}, "badge` must be a whole number"),
        ("push", {"text": "a", "image": "a.jpg"}, "image` must be a URL"),
        ("push", {"text": "a", "actions": [{"action": "a", "titel": "b"}]}, "Did you mean"),
        ("push", {"text": "a", "actions": [{"title": "b"}]}, "actions[0].action` is missing"),
        ("push", {"sound": " ", "url": "/a"}, "has no `title` or"),
        ("sms", {"text": "a", "from": "The Long Tea Shop"}, "up to 11"),
        ("sms", {"from": "Shop"}, "has no `text`"),
        ("chat", {"blocks": [section("a")]}, "has no `text`"),
        ("chat", {"text": "a", "blocks": [{"type": "markdown", "text": "a"}]}, "Use a `section`"),
        ("chat", {"text": "a", "blocks": [{"type": "{{ kind }}"}]}, "cannot hold Jinja"),
        ("whatsapp", {"content_sid": "order_shipped"}, "must be HX"),
        ("whatsapp", {"text": "a", "content_variables": {"1": "a"}}, "Name that in `content_sid`"),
    ]:
        saved = await tidings.api.put("/v1/templates/t", json={"channels": {channel: content}})
        sent = await tidings.api.post("/v1/notifications", json={"user": {"id": "a"}, "content": {channel: content}})
        assert (words in problem(saved, 422), words in problem(sent, 422)) == (True, True), saved.text


@on_one_store
async def test_data_that_makes_no_badge_is_refused_while_the_sender_listens(tidings):
    await tidings.add_template("count", push={"badge": "{{ unread }}"})
    request = {"user": "ada", "template": "count", "data": {"unread": "many"}}

    assert "whole number" in problem(await tidings.api.post("/v1/notifications", json=request), 422)


@pytest.fixture
async def slack(world):
    server = HttpServer(lambda _: Answer(200, {"ok": True, "ts": f"1800000000.{len(server.requests):06}"}))
    return await world.stack.enter_async_context(server)


async def with_slack(world, slack):
    providers = {"slack": {"type": "slack", "token": "xoxb-made-up", "endpoint": slack.address}}
    return await world.start(providers=providers, channels={"chat": {"providers": ["slack"]}})


@on_one_store
async def test_in_blocks_a_templates_markup_works_and_a_users_does_not(world, slack):
    tidings = await with_slack(world, slack)
    header = {"type": "header", "text": {"type": "plain_text", "text": "{{ name }}"}}
    button = {"type": "button", "text": {"type": "plain_text", "text": "Open"}, "url": "{{ link }}"}
    blocks = [header, section("<@U01> <{{ link }}|Open> for {{ name }}") | {"accessory": button}]
    await tidings.add_template("hello", chat={"text": "{{ name }}", "blocks": blocks})
    data = {"name": NAME, "link": "https://shop.example.com/?a=1&b=2"}

    await tidings.read(await tidings.send(to={"chat": "C01"}, template="hello", data=data))
    await tidings.read(
        await tidings.send(to={"chat": "C01"}, content={"chat": {"text": "a", "blocks": [section(NAME)]}})
    )

    rendered, literal = (each.json() for each in slack.requests)
    title, body = rendered["blocks"]
    markup = f"<@U01> <https://shop.example.com/?a=1&amp;b=2|Open> for {ESCAPED}"
    assert (rendered["text"], title["text"]["text"], body["accessory"]["url"]) == (ESCAPED, NAME, data["link"])
    assert body["text"] == {"type": "mrkdwn", "text": markup, "verbatim": True}
    assert literal["blocks"][0]["text"] == {"type": "mrkdwn", "text": ESCAPED, "verbatim": True}


@on_one_store
async def test_a_value_in_the_place_of_a_link_cannot_become_a_mention(world, slack):
    tidings = await with_slack(world, slack)
    await tidings.add_template("hello", chat={"text": "Hi", "blocks": [section("<@{{ id }}> <{{ link }}|Open>")]})

    await tidings.read(await tidings.send(to={"chat": "C01"}, template="hello", data={"id": "U01", "link": "!here"}))

    assert slack.requests[0].json()["blocks"][0]["text"]["text"] == "<@U01> &lt;!here|Open>"


async def test_messages_with_one_thread_go_under_the_first_even_after_a_restart(world, slack):
    tidings = await with_slack(world, slack)
    await tidings.add_template("news", chat={"text": "News", "thread": "{{ thread }}"})

    def news(thread, to="C01"):
        return {"to": {"chat": to}, "template": "news", "data": {"thread": thread}}

    await tidings.send_batch([news("order-1"), news("order-1"), news("order-2"), news("")])
    await world.settle()
    await tidings.stop()
    tidings = await with_slack(world, slack)
    for request in (news("order-1"), news("order-2"), news("order-1", "C02"), news("1700000000.000123")):
        await tidings.read(await tidings.send(**request))

    first, third = "1800000000.000001", "1800000000.000003"
    threads = [each.json().get("thread_ts") for each in slack.requests]
    assert threads == [None, first, None, None, first, third, None, "1700000000.000123"]
