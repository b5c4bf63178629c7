"""What a repeated idempotency key answers, and what a batch's items may rely on."""

import pytest

from tests.support.harness import ok, problem
from tidings.pipeline.accept import drafts


def text(words="hi", user="ada", **fields):
    return {"user": user, "content": {"sms": {"text": words}}, **fields}


async def results(node, *requests):
    return (await node.post("/v1/notifications/batch", notifications=requests))["results"]


def codes(found):
    return [each["error"]["code"] if "error" in each else each["status"] for each in found]


async def test_a_repeat_gives_the_status_that_the_first_has_now(world, tidings, gateway):
    gateway.answer = lambda data: 400 if data["content"]["text"] == "refused" else 200
    await tidings.post("/v1/lanes/sms/bulk/pause")
    await tidings.add_user("bob", name="Bob")
    later = "2027-01-14T00:00:00Z"
    sends = {
        "cancelled": text(send_at=later),
        "scheduled": text(send_at=later),
        "sent": text(),
        "failed": text("refused"),
        "skipped": text(user="bob"),
        "queued": text(kind="marketing"),
    }
    sends = {status: send | {"idempotency_key": status} for status, send in sends.items()}
    ids = await tidings.send_batch(sends.values())
    await tidings.post(f"/v1/notifications/{ids[0]}/cancel")
    await world.settle()

    expected = [{"id": id, "status": status, "duplicate": True} for id, status in zip(ids, sends, strict=True)]
    assert [await tidings.post("/v1/notifications", **send) for send in sends.values()] == expected
    assert await results(tidings, *sends.values()) == expected


async def test_a_repeat_of_what_has_passed_retention_does_not_claim_to_be_queued(world, gateway):
    tidings = await world.start(store={"retention": "1h"})
    await tidings.add_user()
    id = await tidings.text("hi", idempotency_key="k")
    await world.advance("3h", step="1h")

    problem(await tidings.api.get(f"/v1/notifications/{id}"), 404)
    repeat = await tidings.post("/v1/notifications", **text(idempotency_key="k"))
    assert (repeat, gateway.texts) == ({"id": id, "status": "unknown", "duplicate": True}, ["hi"])


@pytest.mark.parametrize("others", [0, 20], ids=["alone", "in a flood"])
async def test_a_key_holds_for_as_long_as_its_notification_is_pending(world, tidings, gateway, others):
    await tidings.post("/v1/lanes/sms/bulk/pause")
    sends = [text(send_at="2027-01-18T12:00:00Z", idempotency_key="a"), text(kind="marketing", idempotency_key="b")]
    flood = [text("other", idempotency_key=f"other-{index}") for index in range(others)]
    ids = (await tidings.send_batch(sends + flood))[:2]
    await world.advance("4d", step="1d")

    again = await results(tidings, *sends)
    assert ([each["id"] for each in again], codes(again)) == (ids, ["scheduled", "queued"])
    problem(await tidings.api.post("/v1/notifications", json=text("another", idempotency_key="a")), 409)

    await tidings.post("/v1/lanes/sms/bulk/resume")
    await world.advance("1d")
    assert gateway.texts.count("hi") == 2
    reused = [text("another", idempotency_key="a"), *flood]
    first = await tidings.send_batch(reused)
    assert first[0] not in ids
    assert await tidings.send_batch(reused) == first


@pytest.mark.parametrize("is_html", [False, True], ids=["drafted by the writer", "drafted ahead"])
@pytest.mark.parametrize(
    ("fault", "code"), [({"idempotency_key": "used"}, "idempotency_conflict"), ({"kind": "marketing"}, "overloaded")]
)
async def test_a_refused_item_defines_no_user_for_the_items_after_it(world, gateway, fault, code, is_html):
    tidings = await world.start(queue={"refuse_bulk_at": 1})
    await tidings.add_user()
    await tidings.post("/v1/lanes/sms/bulk/pause")
    await tidings.text("fills the lane", kind="marketing", idempotency_key="used")
    last = {"user": "ada", "content": {"email": {"subject": "s", "html" if is_html else "text": "last"}}}

    found = await results(tidings, text(user={"id": "new", "phone": "+12025550143"}, **fault), text(user="new"), last)

    assert codes(found) == [code, "unknown_user", "queued"]
    await world.settle()
    assert gateway.texts == ["last"]


async def test_an_item_is_checked_against_the_user_as_saved_not_as_a_refused_item_had_them(world, tidings, gateway):
    await tidings.add_template("plan", sms={"text": "{{ user.attributes.plan }}"})
    await tidings.text("first", idempotency_key="used")
    refused = text(user={"id": "ada", "attributes": {"plan": "gold"}}, idempotency_key="used")
    untidy = {"user": {"id": "ada", "phone": "+1 202 555 0142", "attributes": {"plan": "tin"}}, "template": "plan"}
    untidy["idempotency_key"] = "untidy"

    found = await results(tidings, refused, {"user": "ada", "template": "plan"}, untidy)

    assert codes(found) == ["idempotency_conflict", "missing_variable", "queued"]
    assert ok(await tidings.api.post("/v1/notifications", json=untidy))["duplicate"]
    await world.settle()
    assert gateway.texts == ["first", "tin"]


async def test_a_repeat_is_not_rendered_again_so_a_caller_who_timed_out_gets_an_answer(tidings, monkeypatch):
    await tidings.add_template("price", "orders", sms={"text": "{{ price | money('USD') }}"})
    requests = [{"user": "ada", "template": "price", "data": {"price": n}, "idempotency_key": f"k{n}"} for n in (1, 2)]
    first, rendered = await tidings.send_batch(requests[:1]), []
    monkeypatch.setattr(drafts, "try_rendering", lambda _, notification, *__: rendered.append(notification.data))

    ids = await tidings.send_batch(requests)

    assert (ids[:1], rendered) == (first, [{"price": 2}])
