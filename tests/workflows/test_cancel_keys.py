"""Cancelling and replacing by the caller's own key."""

import asyncio

import pytest

from tests.support.gateway import HANG
from tests.support.harness import problem
from tests.workflows.support import comment, run_of, start
from tidings.pipeline.route import cancel_keys


def reminder(hour, user="ada", **fields):
    content, at = {"sms": {"text": f"{user} at {hour}"}}, f"2027-01-13T{hour}:00:00Z"
    return {"user": user, "content": content, "send_at": at, "cancel_key": "visit", "replace": True} | fields


@pytest.mark.parametrize("in_one_batch", [False, True])
async def test_a_reminder_that_is_moved_twice_arrives_once(tidings, world, gateway, in_one_batch):
    await tidings.add_user("bo", phone="+12025550143")
    requests = [reminder(14), reminder(13, "bo"), reminder(16), reminder(15)]
    ids = await tidings.send_batch(requests) if in_one_batch else [await tidings.send(**each) for each in requests]
    await world.advance("5h", step="1h")

    assert gateway.texts == ["bo at 13", "ada at 15"]
    assert [(await tidings.read(id))["status"] for id in ids] == ["cancelled", "sent", "cancelled", "sent"]


async def test_a_repeat_or_a_refused_send_replaces_nothing(tidings, world, gateway):
    await tidings.send(**reminder(14, idempotency_key="first"))
    await tidings.send(**reminder(15))
    await tidings.send(**reminder(14, idempotency_key="first"))
    problem(await tidings.api.post("/v1/notifications", json=reminder(16, kind="none")), 422)
    await world.advance("5h")

    assert gateway.texts == ["ada at 15"]


async def test_guests_are_told_apart_by_their_addresses(tidings, world, gateway):
    for hour, number in ((13, "+12025550143"), (14, "+12025550144"), (15, "+1 202 555 0143")):
        await tidings.send(**reminder(hour, None, to={"sms": number}))
    await world.advance("5h", step="1h")

    assert gateway.texts == ["None at 14", "None at 15"]


async def test_a_key_that_many_share_is_cancelled_whole_and_can_be_used_again(tidings, world, gateway, monkeypatch):
    monkeypatch.setattr(cancel_keys, "BATCH", 4)
    await tidings.text("gone already", cancel_key="visit")
    await world.settle()
    await tidings.send_batch([reminder(13, replace=False)] * 9 + [reminder(14, cancel_key="other")])
    await comment(tidings, cancel_key="visit")
    sender, reader = [await tidings.client(await tidings.create_key(scope)) for scope in ("send", "read")]

    problem(await reader.post("/v1/notifications/cancel", json={"cancel_key": "visit"}), 403)
    assert (await sender.post("/v1/notifications/cancel", json={"cancel_key": "visit"})).json() == {"cancelled": 10}
    await tidings.send(**reminder(15))
    await world.advance("5h", step="1h")

    assert gateway.texts == ["gone already", "ada at 14", "ada at 15"]


async def test_a_cancel_takes_items_out_of_their_digest(world, gateway):
    tidings = await start(world, kinds={"orders": {"digest": {"template": "digest", "window": "1h"}}})
    await tidings.add_template("digest", sms={"text": "{{ items | map(attribute='data.text') | join(' ') }}"})
    for text, key in (("a", "x"), ("b", "y"), ("c", "x")):
        await tidings.send(user="ada", template="comment", channels=["sms"], data={"text": text}, cancel_key=key)

    assert await tidings.post("/v1/notifications/cancel", cancel_key="x") == {"cancelled": 2}
    await world.advance("1h")

    assert gateway.texts == ["b"]


async def test_a_cancel_reaches_a_collapse_with_all_that_it_has_folded(tidings, world, gateway):
    for text in "abc":
        await tidings.text(text, collapse_key="likes", cancel_key="k")

    assert (await tidings.post("/v1/notifications/cancel", cancel_key="k"))["cancelled"] >= 1
    await world.advance("2m")

    assert gateway.calls == []


async def test_a_call_in_flight_is_not_tried_again_after_a_cancel(tidings, world, gateway):
    gateway.answer = HANG
    id = await tidings.text("hi", cancel_key="k")
    await world.settle()

    assert await tidings.post("/v1/notifications/cancel", cancel_key="k") == {"cancelled": 0}
    gateway.release(503)
    await world.advance("1m")

    assert len(gateway.calls) == 1
    assert await tidings.fate(id) == ("cancelled", None)


@pytest.mark.parametrize("action", ["read", "cancel", "replace"])
async def test_a_race_with_a_steps_turn_on_two_nodes_has_one_outcome_on_record(world, gateway, action):
    first, second, users = await start(world), await start(world), [f"u{index}" for index in range(24)]
    await first.post("/v1/users/batch", users=[{"id": each, "email": f"{each}@example.com"} for each in users])
    requests = [{"user": each, "workflow": "comment", "data": {"text": each}, "cancel_key": each} for each in users]
    runs = dict(zip(users, await first.send_batch(requests), strict=True))
    bells = {user: (await run_of(first, id))["steps"][0]["notification"] for user, id in runs.items()}
    called_by_answer = {}

    async def act(node, user):
        if action == "read":
            await node.post(f"/v1/notifications/{bells[user]}/read")
        elif action == "cancel":
            await node.post("/v1/notifications/cancel", cancel_key=user)
            called_by_answer[user] = gateway.texts.count(user)
        else:
            await comment(node, "again", user, cancel_key=user, replace=True)

    await act(second, users[0])
    racing = [asyncio.create_task(act([first, second][index % 2], user)) for index, user in enumerate(users[1:-1])]
    await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
    world.clock.advance("15m")
    await asyncio.gather(*racing)
    await world.advance("2s", step="1s")
    await act(second, users[-1])

    mailed = {}
    for user, id in runs.items():
        run = await run_of(first, id)
        mailed[user] = run["steps"][1]["sent"]
        assert run["status"] != "running"
        assert gateway.texts.count(user) == mailed[user] == called_by_answer.get(user, mailed[user])
    assert (mailed[users[0]], mailed[users[-1]]) == (False, True)
    assert (await first.get("/v1/workflows/comment"))["counts"]["mail"]["sent"] == len(gateway.taken)
