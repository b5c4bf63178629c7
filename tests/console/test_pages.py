import re

import pytest

from tests.console.support import ORDER, Operator, field_of, words_of
from tidings.store.queries import counters


async def test_search_finds_a_notification_by_any_of_its_names(tidings, operator):
    await tidings.add_user("bob", phone="+12025550143")
    await tidings.text("Not hers", user="bob")
    id = await tidings.text("Hers", idempotency_key="order-7")
    [delivery] = (await tidings.read(id))["deliveries"]

    for typed in ("ada", "+1 (202) 555-0142", " order-7 "):
        response = await operator.client.get("/console/notifications", params={"q": typed})
        assert re.findall(r"ntf_\w+", response.text) == [id], typed
    assert "Hers" in await operator.read("/console/notifications", q=delivery["id"])
    assert "Ada" in await operator.read("/console/notifications", q="ADA@example.com")
    assert "No notification matches" in await operator.read("/console/notifications", q="nobody")


async def test_search_pages_through_matches_of_different_sorts_once_each(tidings, world, operator):
    await tidings.add_user("a+b@example.com", email="a+b@example.com", phone="+12025550143")
    mail = {"content": {"email": {"subject": "Hi", "text": "Hi"}}}
    by_user, by_address = {"user": "a+b@example.com"}, {"to": {"email": "a+b@example.com"}}
    ids = await tidings.send_batch(
        [by_user | mail, by_address | mail, by_user | {"content": {"sms": {"text": "Hi"}}}] * 20
    )
    await world.settle()

    first = await operator.client.get("/console/notifications", params={"q": "a+b@example.com"})
    onward = re.search(r'href="([^"]+)">Next page', first.text)[1].replace("&amp;", "&")
    second = await operator.client.get(f"/console/notifications{onward}")

    assert re.findall(r"ntf_\w+", first.text + second.text) == ids[::-1]
    assert "+12025550143" in await operator.read(re.search(r'href="(/console/users/[^"]+)"', first.text)[1])


async def test_a_sensitive_message_is_never_shown_even_while_it_waits(world):
    tidings = await world.start(kinds={"login": {"sensitive": True}})
    await tidings.add_user()
    await tidings.post("/v1/providers/main/pause")
    await tidings.read(id := await tidings.text("Your code is 492817", kind="login"))

    response = await (await Operator.sign_in(tidings)).client.get(f"/console/notifications/{id}")

    assert "never shown" in response.text
    assert "492817" not in response.text


async def test_the_charts_count_each_departure_once_and_forget_old_minutes(tidings, world, gateway, operator):
    await tidings.post("/v1/providers/main/pause")
    await tidings.text("Waits")
    await world.advance("4s")
    await tidings.post("/v1/providers/main/resume")
    await world.advance("2m")
    await tidings.read(await tidings.text("At once", kind="login"))
    gateway.answer = 422
    await tidings.read(await tidings.text("Rejected"))

    overview = await operator.read("/")
    assert all(figure in overview for figure in ("Sent 2 ", "Failed 1 ", "Mean wait 2 s", "default 4 s"))

    await world.advance("2h")
    assert "Sent 0 " in await operator.read("/")
    assert await tidings.service.runtime.db.read(lambda tx: counters.under(tx, "minute")) == {}


async def test_a_users_page_says_what_a_send_would_do_and_lifts_a_suppression(tidings, gateway, operator):
    await tidings.add_template("shipped", "orders", **ORDER)
    blocked = await tidings.post("/v1/suppressions", channel="sms", address="+12025550142", reason="bounced")
    asked = {"template": "shipped", "data_for": "shipped"}

    page = await operator.read("/console/users/ada", **asked, data='{"order": 7}')

    assert all(words in page for words in ("would leave at once", "Order 7 has shipped", "suppressed: bounced"))
    assert "must be a JSON object" in await operator.read("/console/users/ada", **asked, data="{order}")
    await operator.post(f"/console/suppressions/{blocked['id']}/lift", back="/console/users/ada")
    assert "suppressed" not in await operator.read("/console/users/ada", template="shipped")
    assert gateway.calls == []


async def test_replaying_a_cause_takes_all_of_it_in_order_and_no_other(world, gateway, monkeypatch):
    tidings = await world.start(channels={"sms": {"retry": []}}, providers={"main": {"breaker": {"failures": 99}}})
    await tidings.add_user()
    gateway.answer = lambda data: 500 if data["content"]["text"] == "other" else 503
    for text in ("1", "2", "other", "3", "4", "5"):
        await tidings.read(await tidings.text(text))
    gateway.answer = 200
    monkeypatch.setattr("tidings.console.dead_letters.GROUPED", 2)
    operator = await Operator.sign_in(tidings)

    page = await operator.client.get("/console/dead-letters")
    cause = {name: field_of(page, name) for name in ("channel", "provider", "cause")}
    assert "Replayed 5 deliveries." in words_of(await operator.post("/console/dead-letters", **cause))

    await world.settle()
    assert gateway.texts == ["1", "2", "3", "4", "5"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("notifications/ntf_x", 404),
        ("notifications?cursor=%25", 422),
        ("notifications?delivery_status=x", 422),
        ("notifications?q=%00", 422),
        ("users/nobody", 404),
        ("templates/none", 404),
        ("campaigns/cmp_x", 404),
        ("campains", 404),
        ("campaigns/cmp_x/start", 404),
        ("editor?draft=gone", 404),
        ("outbox?id=dlv_0000000000000001", 404),
    ],
)
async def test_a_bad_address_gets_a_page_that_says_why(operator, path, status):
    response = await operator.client.get(f"/console/{path}")

    assert response.status_code == status
    assert 'role="alert"' in response.text
