"""What spares the writer in a flood changes nothing that a caller can see."""

import asyncio
import threading

import pytest

from tests.support.clock import until
from tests.support.gateway import HANG
from tests.support.harness import ok
from tidings.pipeline.accept import drafts
from tidings.service import Duties
from tidings.store.sqlite.transaction import SEGMENT_SIZE

ADA = "+12025550142"


def texts(count, prefix="n", **fields):
    return [
        {"user": "ada", "content": {"sms": {"text": f"{prefix}{n}"}}, "idempotency_key": f"{prefix}{n}"} | fields
        for n in range(count)
    ]


async def listed(node, **filters):
    ids, cursor = [], {}
    while True:
        page = await node.get("/v1/notifications", limit=30, **filters, **cursor)
        ids += [each["id"] for each in page["items"]]
        if not page["next"]:
            return ids
        cursor = {"cursor": page["next"]}


async def test_a_flood_is_not_accepted_twice_at_once_after_a_restart_or_later(world, tidings, gateway):
    ids = await tidings.send_batch(texts(40))
    assert await tidings.send_batch(texts(40)) == ids
    await world.settle()
    await tidings.stop()

    tidings = await world.start()
    for wait in ("1s", "1m"):
        await world.advance(wait)
        assert await tidings.send_batch(texts(40)) == ids
        assert await listed(tidings, idempotency_key="n7") == [ids[7]]
    assert gateway.texts == [f"n{n}" for n in range(40)]


@pytest.mark.store("sqlite")
async def test_searches_and_erasure_reach_every_segment(world, tidings):
    db, ids = tidings.service.runtime.db, []
    for segment in range(3):
        ids += await tidings.send_batch(texts(20, f"s{segment}-"))
        await world.settle()
        await db.write(lambda tx: tx.run(f"UPDATE sequence SET flooded = flooded + 2 * {SEGMENT_SIZE}"))
    assert await db.read(lambda tx: tx.value("SELECT count(DISTINCT shelf) FROM history")) == 3

    assert await listed(tidings, user="ada") == await listed(tidings, to=ADA) == ids[::-1]
    ok(await tidings.api.delete("/v1/users/ada"))
    assert await listed(tidings) == []


CHANGES = {
    "opted_out": lambda node: node.put(
        "/v1/users/ada/preferences", preferences=[{"kind": "*", "channel": "*", "enabled": False}]
    ),
    "suppressed": lambda node: node.post("/v1/suppressions", channel="sms", address=ADA),
    "no_address": lambda node: node.put("/v1/users/ada", phone=None),
}


@pytest.mark.parametrize("reason", CHANGES)
@pytest.mark.parametrize("by", ["this process", "another"])
async def test_a_change_between_routing_and_claiming_has_the_last_word(world, tidings, gateway, reason, by):
    other = tidings if by == "this process" else await world.start(Duties(roles=["api"]))
    await tidings.post("/v1/lanes/sms/default/pause")
    [id] = await tidings.send_batch(texts(1))
    assert await tidings.fate(id) == ("queued", None)

    await CHANGES[reason](other)
    await tidings.post("/v1/lanes/sms/default/resume")
    assert await tidings.fate(id) == ("skipped", reason)
    assert gateway.texts == []


async def test_deliveries_that_are_claimed_together_each_keep_their_own_address(world, tidings, gateway):
    people = [{"id": f"u{n}", "phone": f"+120255501{n:02}"} for n in range(20)]
    await tidings.post("/v1/lanes/sms/default/pause")
    ids = await tidings.send_batch({"user": user, "content": {"sms": {"text": "hi"}}} for user in people)
    await world.settle()
    await tidings.put("/v1/users/u3", phone="+12025550199")
    people[3]["phone"] = "+12025550199"
    await tidings.post("/v1/lanes/sms/default/resume")

    for id, user in zip(ids, people, strict=True):
        [delivery] = (found := await tidings.read(id))["deliveries"]
        assert (delivery["to"], delivery["status"], delivery["attempts"]) == (user["phone"], "sent", 1)
        assert [each["event"] for each in found["timeline"] if each["delivery"]] == ["queued", "sending", "sent"]


LOOPS, BLANK = "{% for n in range(3) %}{{ n }}{% endfor %}", "{{ a }}"


@pytest.mark.parametrize(
    ("was", "text", "value"),
    [(LOOPS, LOOPS, 1), (BLANK, LOOPS, 1), (BLANK, BLANK, [1, 2])],
    ids=["a loop", "edited into a loop", "a list in a blank"],
)
async def test_what_may_be_slow_to_render_does_not_hold_up_a_login_code(
    tidings, gateway, monkeypatch, was, text, value
):
    await tidings.add_template("news", "marketing", sms={"text": was})
    await tidings.send(user="ada", template="news", data={"a": 1})
    await tidings.add_template("news", "marketing", sms={"text": text})
    rendering, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(drafts, "try_rendering", lambda *_: rendering.set() or go_on.wait(60))

    slow = asyncio.create_task(tidings.send(user="ada", template="news", data={"a": value}))
    await until(rendering.is_set)
    await tidings.text("code", kind="login")
    await until(lambda: "code" in gateway.texts)
    assert not slow.done()
    go_on.set()
    await slow


async def test_a_flood_keeps_each_users_order_and_every_rule(world, tidings, gateway):
    people = [{"id": f"u{n}", "phone": f"+120255501{n:02}"} for n in range(20)]
    await tidings.post("/v1/suppressions", channel="sms", address=people[0]["phone"])
    requests = [{"user": user, "content": {"sms": {"text": str(n)}}} for n in range(3) for user in people]
    gateway.answer = HANG
    ids = await tidings.send_batch(requests)
    await world.settle()
    assert [await tidings.fate(id) for id in ids[:2] + ids[21::20]] == [
        ("skipped", "suppressed"),
        ("sending", None),
        ("queued", None),
        ("queued", None),
    ]

    gateway.answer = 200
    gateway.release()
    await world.settle()
    for user in people[1:]:
        assert [each["content"]["text"] for each in gateway.taken if each["to"] == user["phone"]] == ["0", "1", "2"]
    assert len(gateway.taken) == 57
    assert {lane["depth"] for lane in (await tidings.get("/v1/lanes"))["items"]} == {0}


@pytest.mark.store("sqlite")  # Kafka's partitions keep no order between users.
async def test_a_flood_does_not_overtake_what_is_waiting_for_a_slot(world, gateway):
    tidings = await world.start(providers={"main": gateway.provider(concurrency=1)})
    requests = [{"to": {"sms": f"+120255501{n:02}"}, "content": {"sms": {"text": str(n)}}} for n in range(40)]
    gateway.answer = HANG
    for some in (requests[:20], requests[20:]):
        await tidings.send_batch(some)
        await world.settle()

    gateway.answer = 200
    gateway.release()
    await world.settle()
    assert gateway.texts == [str(n) for n in range(40)]


async def test_values_that_only_python_takes_for_equal_are_each_stored_as_they_came(world, tidings, gateway):
    values = [1, *[True, 1.0] * 10, 1]
    await tidings.add_template("value", sms={"text": "{{ a }}"})
    await tidings.post("/v1/lanes/sms/default/pause")
    await tidings.send_batch({"user": "ada", "template": "value", "data": {"a": value}} for value in values)
    await world.settle()
    await tidings.stop()

    tidings = await world.start()
    await tidings.post("/v1/lanes/sms/default/resume")
    await world.settle()
    assert gateway.texts == [str(value) for value in values]


async def test_requests_for_one_template_share_nothing_that_any_of_them_sets(world, tidings, gateway):
    await tidings.add_template("value", sms={"text": "{{ a }}"})
    own = [{"priority": "bulk"}, {"send_at": "2035-01-01T00:00:00Z"}, {"to": {"sms": "+12025550199"}}]
    manners = [each for fields in own for each in ({}, fields)] + [{}]
    requests = [{"user": "ada", "template": "value", "data": {"a": n}} | each for n, each in enumerate(manners)]
    ids = await tidings.send_batch(requests)
    await world.settle()

    assert [n for n, id in enumerate(ids) if (await tidings.read(id))["priority"] == "bulk"] == [1]
    expected = {str(n): ADA for n in (0, 1, 2, 4, 6)} | {"5": "+12025550199"}
    assert {each["content"]["text"]: each["to"] for each in gateway.taken} == expected
