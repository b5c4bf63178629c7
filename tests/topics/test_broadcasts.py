import pytest

from tests.reliability.support import items
from tests.sending.test_faults import break_on
from tests.support.harness import problem
from tests.topics.support import SMS, add_people, followed_by, set_lane, state, subscribe, texts_by_user
from tidings.features.topics import feeder
from tidings.pipeline.route import router
from tidings.service import Duties

TOMORROW = "2027-01-14T12:00:00Z"


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(feeder, "BATCH", 4)
    monkeypatch.setattr(feeder, "WINDOW", 6)


async def test_a_comment_reaches_its_watchers_but_the_author_one_who_muted_and_one_who_left(tidings, gateway):
    author, muter, leaver, *others = await followed_by(tidings, "issue-7", 40)
    await tidings.put(f"/v1/users/{muter}/preferences", preferences=[{"topic": "project-1", "enabled": False}])
    await tidings.add_template("comment", kind="orders", sms={"text": "{{ user.name }}: {{ words }}"})
    await set_lane(tidings, "pause")

    request = {"topics": ["issue-7"], "about": ["project-1"], "except": [author]}
    id = await tidings.send(template="comment", data={"words": "Done"}, **request)
    assert await state(tidings, id) == ("running", {"queued": 38, "skipped": 1})
    await subscribe(tidings, "issue-7", remove=[leaver])
    await set_lane(tidings, "resume")

    assert await state(tidings, id) == ("finished", {"sent": 37, "skipped": 2})
    assert texts_by_user(gateway) == {each: [f"{each.upper()}: Done"] for each in others}
    skipped = await items(tidings, "/v1/notifications", broadcast=id, status="skipped")
    reasons = {each["user"]: each["deliveries"][0]["reason"] for each in skipped}
    assert reasons == {muter: "muted", leaver: "unsubscribed"}
    assert len(await items(tidings, "/v1/notifications", topic="project-1")) == 39


@pytest.mark.usefixtures("small_batches")
async def test_one_who_follows_several_of_its_topics_gets_it_once(tidings, gateway):
    people = await add_people(tidings, 15)
    await subscribe(tidings, "a", people[:10])
    await subscribe(tidings, "b", people[::2])

    id = await tidings.send(topics=["a", "b", "empty"], content=SMS)

    assert await state(tidings, id) == ("finished", {"sent": 13})
    assert texts_by_user(gateway) == {each: ["news"] for each in {*people[:10], *people[::2]}}


async def test_a_send_to_an_empty_topic_is_accepted_and_its_repeat_is_the_same_broadcast(tidings):
    request = {"topics": ["empty"], "content": SMS, "idempotency_key": "k"}
    id = await tidings.send(**request)

    assert await state(tidings, id) == ("finished", {})
    assert await tidings.post("/v1/notifications", **request) == {"id": id, "status": "finished", "duplicate": True}
    assert [each["id"] for each in await items(tidings, "/v1/broadcasts", topic="empty")] == [id]
    assert "/v1/broadcasts" in problem(await tidings.api.get(f"/v1/notifications/{id}"), 404)


@pytest.mark.usefixtures("small_batches")
async def test_broadcasts_keep_their_order_and_reach_nobody_twice_across_restarts_and_nodes(world, gateway):
    tidings = await world.start(Duties(roles=["api"]))
    people = await followed_by(tidings, "a", 30)
    await subscribe(tidings, "b", people[-2:])
    await set_lane(tidings, "pause")
    ids = [await tidings.send(topics=[*topics], content={"sms": {"text": topics}}) for topics in ("a", "ab", "b")]
    [late] = await add_people(tidings, 1, "z")
    await subscribe(tidings, "a", [late])
    assert await state(tidings, ids[0]) == ("running", {"pending": 30})

    node = await world.start()
    assert await state(tidings, ids[0]) == ("running", {"pending": 22, "queued": 8})
    await node.stop()
    for _ in range(2):
        await world.start()
    await set_lane(tidings, "resume")
    await world.advance("10s", step="1s")

    assert [(await state(tidings, id))[1] for id in ids] == [{"sent": 30}, {"sent": 30}, {"sent": 2}]
    assert texts_by_user(gateway) == {each: ["a", "ab", "b"][: 2 + (each in people[-2:])] for each in people}


async def test_it_keeps_its_kinds_priority(tidings, gateway):
    await followed_by(tidings, "a", 2)
    await set_lane(tidings, "pause", priority="bulk")
    slow = await tidings.send(topics=["a"], content=SMS, kind="marketing")
    urgent = await tidings.send(topics=["a"], content=SMS, kind="login")

    assert await state(tidings, slow) == ("running", {"queued": 2})
    assert await state(tidings, urgent) == ("finished", {"sent": 2})


async def test_a_subscriber_for_whom_it_cannot_be_rendered_fails_alone(tidings, gateway):
    a, _ = await followed_by(tidings, "a", 2)
    await tidings.add_user(a, attributes={"plan": "pro"})
    await tidings.add_template("plan", sms={"text": "{{ words }} {{ user.attributes.plan }}"})

    refused = await tidings.api.post("/v1/notifications", json={"topics": ["a"], "template": "plan"})
    id = await tidings.send(topics=["a"], template="plan", data={"words": "On"})

    assert "words" in problem(refused, 422)
    assert await state(tidings, id) == ("finished", {"sent": 1, "failed": 1})
    assert gateway.texts == ["On pro"]


async def test_a_subscriber_who_meets_a_fault_of_ours_fails_alone(world, tidings, gateway, monkeypatch):
    await tidings.add_user("poison")
    await subscribe(tidings, "a", ["poison", *await add_people(tidings, 3)])
    break_on(monkeypatch, router, "route", ValueError)

    id = await tidings.send(topics=["a"], content=SMS)
    await world.advance("2s", step="1s")

    assert await state(tidings, id) == ("finished", {"sent": 3, "failed": 1})


async def test_a_recipient_counts_once_however_many_deliveries_they_have(tidings, gateway):
    await followed_by(tidings, "a", 3)
    gateway.answer = lambda data: 400 if data["channel"] == "sms" or data["user"] == "u0000" else 200

    id = await tidings.send(topics=["a"], content=SMS | {"email": {"subject": "s", "text": "t"}})

    status, counts = await state(tidings, id)
    shown = [each["status"] for each in await items(tidings, "/v1/notifications", broadcast=id)]
    assert (status, counts) == ("finished", {each: shown.count(each) for each in shown})
    assert len(shown) == 3


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("by_key", [False, True])
async def test_a_cancel_stops_those_that_wait_and_those_not_fed_yet(world, tidings, gateway, by_key):
    await followed_by(tidings, "a", 20)
    await set_lane(tidings, "pause")
    id = await tidings.send(topics=["a"], content=SMS, cancel_key="k")
    after = await tidings.send(topics=["a"], content={"sms": {"text": "after"}})
    await world.settle()

    if by_key:
        assert await tidings.post("/v1/notifications/cancel", cancel_key="k") == {"cancelled": 1}
    else:
        assert (await tidings.post(f"/v1/broadcasts/{id}/cancel"))["status"] == "cancelled"
    await set_lane(tidings, "resume")
    await world.advance("10s", step="1s")

    assert await state(tidings, id) == ("cancelled", {"cancelled": 20})
    assert await state(tidings, after) == ("finished", {"sent": 20})
    assert set(gateway.texts) == {"after"}


async def test_one_for_later_reaches_those_who_follow_by_then_and_holds_up_no_other(world, tidings, gateway):
    [a] = await followed_by(tidings, "a", 1)
    replaced = await tidings.send(topics=["a"], content=SMS, send_at=TOMORROW, cancel_key="k")
    later = {"content": {"sms": {"text": "later"}}, "send_at": TOMORROW, "cancel_key": "k", "replace": True}
    id = await tidings.send(topics=["a"], **later)
    await tidings.send(topics=["a"], content={"sms": {"text": "now"}})
    await subscribe(tidings, "a", ["ada"])
    await world.advance("1d")

    assert texts_by_user(gateway) == {a: ["now", "later"], "ada": ["later"]}
    assert await state(tidings, replaced) == ("cancelled", {"cancelled": 1})
    assert await state(tidings, id) == ("finished", {"sent": 2})


async def test_a_workflow_gives_each_subscriber_a_run_that_stops_when_they_leave(world, tidings, gateway):
    a, b, c = await followed_by(tidings, "a", 3)
    for name in ("first", "second"):
        await tidings.add_template(name, sms={"text": name})
    steps = [{"name": "first", "template": "first"}, {"name": "second", "template": "second", "after": "1h"}]
    await tidings.put("/v1/workflows/both", steps=steps)

    id = await tidings.send(topics=["a"], workflow="both", **{"except": [c]})
    assert await state(tidings, id) == ("running", {"scheduled": 2})
    await subscribe(tidings, "a", remove=[b])
    await world.advance("1h")

    assert await state(tidings, id) == ("finished", {"sent": 2})
    assert texts_by_user(gateway) == {a: ["first", "second"], b: ["first"]}
    assert {each["user"] for each in await items(tidings, "/v1/runs", broadcast=id)} == {a, b}

    again = await tidings.send(topics=["a"], workflow="both")
    await world.settle()
    await tidings.post(f"/v1/broadcasts/{again}/cancel")
    await world.advance("1h")
    assert {each["status"] for each in await items(tidings, "/v1/runs", broadcast=again)} == {"cancelled"}
    assert gateway.texts.count("second") == 1


async def test_a_schedule_can_broadcast(world, tidings, gateway):
    await followed_by(tidings, "a", 2)
    await tidings.put("/v1/schedules/daily", cron="0 13 * * *", send={"topics": ["a"], "content": SMS})
    await world.advance("1h")

    assert await state(tidings, (await tidings.get("/v1/schedules/daily"))["last_id"]) == ("finished", {"sent": 2})


async def test_explain_shows_what_the_first_subscriber_would_get(tidings, gateway):
    a, _ = await followed_by(tidings, "a", 2)
    found = await tidings.post("/v1/notifications/explain", topics=["a"], content=SMS, **{"except": [a]})

    assert [each["to"] for each in found["deliveries"]] == ["+12025550001"]
    assert (await items(tidings, "/v1/broadcasts"), gateway.calls) == ([], [])


async def test_it_is_pruned_after_the_retention_but_not_while_it_has_work(world):
    tidings = await world.start(store={"retention": "1d"})
    await followed_by(tidings, "a", 1)
    done = await tidings.send(topics=["a"], content=SMS, kind="login")
    await set_lane(tidings, "pause")
    waiting = await tidings.send(topics=["a"], content=SMS)
    await world.advance("2d", step="1d")

    problem(await tidings.api.get(f"/v1/broadcasts/{done}"), 404)
    assert await state(tidings, waiting) == ("running", {"queued": 1})


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"topics": ["a"], "user": "ada"}, "`user`"),
        ({"topics": ["a"], "to": {"sms": "+12025550142"}}, "`to`"),
        ({"topics": []}, "topics"),
        ({"topics": ["a", "b/c"]}, "`topics[1]`"),
        ({"topics": [str(each) for each in range(51)]}, "50"),
        ({"topics": ["a"], "except": ["x"] * 1001}, "1000"),
        ({"user": "ada", "except": ["x"]}, "`except`"),
        ({"topics": ["a"], "tenant": "acme"}, "`tenant`"),
    ],
)
async def test_a_bad_broadcast_names_its_field(tidings, fields, named):
    assert named in problem(await tidings.api.post("/v1/notifications", json={"content": SMS, **fields}), 422)
