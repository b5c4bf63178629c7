import asyncio
import base64
from collections import Counter

from standardwebhooks import Webhook

from tests.support.clock import until
from tests.support.gateway import HANG, SECRET
from tests.support.harness import ok, problem
from tidings.model.time import Clock

SHIPPED = {
    "email": {"subject": "Order {{ order }} shipped", "text": "Hello {{ user.name }}"},
    "sms": {"text": "Order {{ order }} shipped"},
    "push": {"title": "Shipped", "text": "Order {{ order }}"},
}
REQUEST = {"user": "ada", "template": "shipped", "data": {"order": 1042}}


async def test_fifty_concurrent_requests_with_one_key_give_four_deliveries_each_sent_once(tidings, gateway):
    await tidings.add_template("shipped", "orders", **SHIPPED)
    await tidings.post("/v1/users/ada/devices", token="phone", platform="apns")
    await tidings.post("/v1/users/ada/devices", token="tablet", platform="fcm")
    headers = {"Idempotency-Key": "order-1042"}

    posts = [tidings.api.post("/v1/notifications", json=REQUEST, headers=headers) for _ in range(50)]
    replies = await asyncio.gather(*posts)

    assert {reply.status_code for reply in replies} == {202}
    assert Counter(reply.json()["duplicate"] for reply in replies) == {False: 1, True: 49}
    [id] = {reply.json()["id"] for reply in replies}
    notification = await tidings.read(id)
    assert notification["status"] == "sent"
    assert sorted(data["to"] for data in gateway.taken) == ["+12025550142", "ada@example.com", "phone", "tablet"]
    assert {data["id"] for data in gateway.taken} == {each["id"] for each in notification["deliveries"]}

    other = await tidings.api.post("/v1/notifications", json=REQUEST | {"data": {"order": 7}}, headers=headers)
    assert "idempotency_key" in problem(other, 409)


async def test_a_crowd_that_keeps_asking_gets_its_own_answers_and_each_is_sent_once(tidings, gateway):
    await tidings.add_template("shipped", "orders", sms=SHIPPED["sms"])

    async def ask_in_turn(orders):
        return {await tidings.send(**REQUEST | {"data": {"order": order}}): order for order in orders}

    answers = await asyncio.gather(*(ask_in_turn(range(first, 200, 50)) for first in range(50)))

    orders = {id: order for each in answers for id, order in each.items()}
    deliveries = {(await tidings.read(id))["deliveries"][0]["id"]: order for id, order in orders.items()}
    assert len(gateway.taken) == 200
    assert {data["id"]: data["content"]["text"] for data in gateway.taken} == {
        id: f"Order {order} shipped" for id, order in deliveries.items()
    }


async def test_a_repeat_is_known_in_any_spelling_and_after_its_template_is_gone(tidings, world):
    await tidings.add_template("shipped", sms={"text": "{{ a }}{{ b }}"})
    request = {"user": "ada", "template": "shipped", "data": {"a": 1, "b": 2}}
    first = ok(await tidings.api.post("/v1/notifications", json=request, headers={"Idempotency-Key": "k"}))
    await tidings.api.delete("/v1/templates/shipped")
    await world.settle()

    repeat = await tidings.post("/v1/notifications", **request | {"data": {"b": 2, "a": 1}, "idempotency_key": "k"})

    assert repeat == first | {"status": "sent", "duplicate": True}


async def test_a_key_is_free_again_after_a_day(tidings, world, gateway):
    first = await tidings.text("one", idempotency_key="k")
    await world.advance("23h")
    assert await tidings.text("one", idempotency_key="k") == first
    await world.advance("1h")

    second = await tidings.text("two", idempotency_key="k")

    assert await tidings.fate(second) == ("sent", None)
    assert gateway.texts == ["one", "two"]


async def test_a_refused_request_stores_nothing_not_even_its_key_or_its_user(tidings):
    await tidings.add_template("shipped", **SHIPPED)
    request = {"user": {"id": "bo", "name": "Bo"}, "template": "shipped", "idempotency_key": "k"}

    assert "order" in problem(await tidings.api.post("/v1/notifications", json=request), 422)

    problem(await tidings.api.get("/v1/users/bo"), 404)
    assert (await tidings.get("/v1/notifications"))["items"] == []
    assert not (await tidings.post("/v1/notifications", **request, data={"order": 1}))["duplicate"]


async def test_the_call_is_signed_as_a_standard_webhook(world, gateway):
    world.clock.set(Clock().now())  # The library checks the timestamp against the real time.
    tidings = await world.start()
    await tidings.add_user()

    notification = await tidings.read(await tidings.text("Grüße"))

    [call], [delivery] = gateway.calls, notification["deliveries"]
    data = Webhook(SECRET).verify(call.body, call.headers)["data"]
    assert call.headers["webhook-id"] == data["id"] == delivery["id"]
    assert (data["notification"], data["user"], data["content"]) == (notification["id"], "ada", {"text": "Grüße"})


async def test_sending_is_recorded_before_the_call_and_the_result_after_it(tidings, gateway):
    gateway.answer = HANG
    id = await tidings.text("hello")
    assert await tidings.fate(id) == ("sending", None)

    gateway.release()

    notification = await tidings.read(id)
    steps = [(entry["event"], entry["provider"]) for entry in notification["timeline"]]
    assert steps == [("accepted", None), ("queued", None), ("sending", "main"), ("sent", "main")]
    assert notification["deliveries"][0]["attempts"] == 1


async def test_a_graceful_stop_finishes_the_calls_in_flight(tidings, gateway, world):
    gateway.answer = HANG
    id = await tidings.text("hello")
    await world.settle()

    stopping = asyncio.create_task(tidings.stop())
    await until(tidings.service.stopping.is_set)
    gateway.release()
    await stopping

    assert await (await world.start()).fate(id) == ("sent", None)
    assert len(gateway.calls) == 1


async def test_one_bad_item_never_fails_its_batch(tidings, gateway, world):
    good = {"user": "ada", "content": {"sms": {"text": "hi"}}, "idempotency_key": "k"}
    items = [good, {"usr": "ada"}, 7, good | {"user": "bo", "idempotency_key": None}, {"user": "a\0"}, good]

    results = (await tidings.post("/v1/notifications/batch", notifications=items))["results"]

    codes = [result["error"]["code"] if "error" in result else result["duplicate"] for result in results]
    assert codes == [False, "invalid", "invalid", "unknown_user", "nul_character", True]
    await world.settle()
    assert gateway.texts == ["hi"]


async def test_a_full_batch_leaves_in_array_order_and_its_header_makes_a_repeat_harmless(tidings, gateway, world):
    users = [{"id": n, "phone": "+12025550142"} for n in range(50)]
    body = {"notifications": [{"user": users[n % 50], "content": {"sms": {"text": str(n)}}} for n in range(1000)]}

    first, again = [
        ok(await tidings.api.post("/v1/notifications/batch", json=body, headers={"Idempotency-Key": "b"}))["results"]
        for _ in range(2)
    ]

    assert [(each["id"], each["duplicate"]) for each in again] == [(each["id"], True) for each in first]
    await world.settle()
    by_user = sorted(gateway.taken, key=lambda data: int(data["user"]))
    assert [int(data["content"]["text"]) for data in by_user] == sorted(range(1000), key=lambda n: n % 50)


async def test_to_narrows_the_send_and_is_never_saved(tidings, gateway):
    await tidings.add_template("shipped", **SHIPPED)

    await tidings.read(await tidings.send(**REQUEST, to={"email": "new@example.com"}))
    guest = await tidings.read(await tidings.text("code", user=None, to={"sms": "+1 202 555 0199"}))

    assert [(data["user"], data["to"]) for data in gateway.taken] == [
        ("ada", "new@example.com"),
        (None, "+12025550199"),
    ]
    assert guest["user"] is None
    assert (await tidings.get("/v1/users/ada"))["email"] == "ada@example.com"


async def test_a_channel_without_an_address_is_skipped_and_the_others_go(tidings):
    await tidings.add_template("shipped", **SHIPPED)
    await tidings.put("/v1/users/ada", phone=None)

    notification = await tidings.read(await tidings.send(**REQUEST))

    fates = {each["channel"]: (each["status"], each["reason"]) for each in notification["deliveries"]}
    assert fates == {"email": ("sent", None), "sms": ("skipped", "no_address"), "push": ("skipped", "no_address")}
    assert notification["status"] == "sent"


async def test_a_new_channel_is_configuration_alone(world, gateway):
    tidings = await world.start(channels={"pager": {"providers": ["main"]}})
    await tidings.add_user(addresses={"pager": "ops-7"})
    await tidings.add_template("down", pager={"text": "{{ host }} is down"}, chat={"text": "not configured"})

    await tidings.read(await tidings.send(user="ada", template="down", data={"host": "db1"}))

    assert [(data["channel"], data["to"]) for data in gateway.taken] == [("pager", "ops-7")]
    assert gateway.texts == ["db1 is down"]


async def test_content_is_never_rendered_and_its_html_is_sanitised(tidings, gateway):
    email = {"subject": "{{ 1 + 1 }}", "html": "<p onclick='x()'>Hi</p><script>x()</script>"}

    await tidings.read(await tidings.send(user="ada", content={"email": email}))

    assert gateway.taken[0]["content"] == {"subject": "{{ 1 + 1 }}", "html": "<p>Hi</p>", "text": "Hi"}


async def test_the_timeline_says_what_was_removed_from_literal_html(tidings):
    async def told(html):
        content = {"email": {"subject": "Hi", "html": html}, "sms": {"text": "Hi"}}
        notification = await tidings.read(await tidings.send(user="ada", content=content))
        channels = {each["id"]: each["channel"] for each in notification["deliveries"]}
        return [
            (channels[each["delivery"]], each["detail"])
            for each in notification["timeline"]
            if each["event"] == "sanitised"
        ]

    assert await told("<p onclick='x()'>Hi</p><script>x()</script><script></script>") == [
        ("email", "Literal HTML may not run or submit, so these were removed: event handlers, `<script>`.")
    ]
    assert await told("<style>p { color: red }</style><p>Hi</p>") == []


async def test_attachments_go_with_the_email_alone_up_to_their_limit(tidings, gateway):
    def request(size):
        file = {"filename": "a.pdf", "content_type": "application/pdf", "content_base64": encoded(size)}
        return {
            "user": "ada",
            "content": {"email": {"subject": "s", "text": "t"}, "sms": {"text": "t"}},
            "attachments": [file],
        }

    def encoded(size):
        return base64.b64encode(b"x" * size).decode()

    await tidings.read(await tidings.send(**request(10 * 2**20)))

    files = {data["channel"]: data.get("attachments") for data in gateway.taken}
    assert not files["sms"]
    assert [file["content_base64"] for file in files["email"]] == [encoded(10 * 2**20)]
    assert "10 MB" in problem(await tidings.api.post("/v1/notifications", json=request(10 * 2**20 + 1)), 413)
