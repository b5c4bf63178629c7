import asyncio
from collections import Counter

import pytest

from tests.support.clock import instant

SENT, CAPPED = ("sent", None), ("skipped", "capped")


async def start(world, **cap):
    digest = {"digest": {"template": "digest", "window": "1h"}} if cap.get("over") == "digest" else {}
    tidings = await world.start(kinds={"default": {"cap": cap, **digest}, "orders": {"cap": cap, **digest}})
    await tidings.add_user(phone="+12025550142", email="ada@example.com", timezone="Asia/Kolkata")
    return tidings


async def fates(tidings, count, **request):
    return [await tidings.fate(await tidings.text("hi", **request)) for _ in range(count)]


async def test_a_hundred_concurrent_sends_against_a_cap_of_three_give_three(world, gateway):
    tidings = await start(world, limit=3)

    ids = await asyncio.gather(*(tidings.text("hi", priority=("default", "bulk")[n % 2]) for n in range(100)))

    assert Counter([await tidings.fate(id) for id in ids]) == {SENT: 3, CAPPED: 97}
    assert len(gateway.calls) == 3


@pytest.mark.parametrize(("per", "next_one"), [("hour", "13T18:00"), ("day", "14T00:00"), ("week", "18T00:00")])
async def test_the_count_starts_again_with_the_local_period(world, per, next_one):
    tidings = await start(world, limit=1, per=per)
    assert await fates(tidings, 1) == [SENT]

    await world.go_to(instant(f"2027-01-{next_one}:00+05:30") - 1)
    assert await fates(tidings, 1) == [CAPPED]
    await world.advance("1ms")

    assert await fates(tidings, 2) == [SENT, CAPPED]


@pytest.mark.parametrize(("group", "other_kind"), [({}, SENT), ({"group": "all"}, CAPPED)])
async def test_kinds_share_a_count_only_in_a_group(world, group, other_kind):
    tidings = await start(world, limit=1, **group)

    assert await fates(tidings, 1) + await fates(tidings, 1, kind="orders") == [SENT, other_kind]


async def test_channels_count_apart_devices_count_once_and_transactional_not_at_all(world, gateway):
    tidings = await start(world, limit=1)
    for token in ("a", "b"):
        await tidings.post("/v1/users/ada/devices", token=token, platform="fcm")
    assert await fates(tidings, 2, priority="transactional") + await fates(tidings, 1) == [SENT] * 3

    pushes = [await tidings.send(user="ada", content={"push": {"title": "t", "text": "t"}}) for _ in range(2)]

    statuses = [[each["status"] for each in (await tidings.read(id))["deliveries"]] for id in pushes]
    assert statuses == [["sent", "sent"], ["skipped", "skipped"]]


async def test_a_message_that_never_left_does_not_use_up_the_cap(world, gateway):
    tidings = await start(world, limit=1)
    await tidings.post("/v1/lanes/sms/default/pause")
    await tidings.read(cancelled := await tidings.text("cancelled"))
    await tidings.post(f"/v1/notifications/{cancelled}/cancel")
    await tidings.text("expired", expires_in="1m")
    await world.advance("1m")
    await tidings.post("/v1/lanes/sms/default/resume")
    gateway.answer = 422
    assert await fates(tidings, 1) == [("failed", "rejected")]
    gateway.answer = 200

    assert await fates(tidings, 2) == [SENT, CAPPED]


async def test_deferred_overflow_leaves_in_order_as_each_day_makes_room(world, gateway):
    tidings = await start(world, limit=2, over="defer")
    ids = [await tidings.text(str(n)) for n in range(5)]
    assert await tidings.fate(ids[2]) == ("scheduled", "capped")
    await tidings.read(await tidings.text("other kind", kind="orders"))
    by_day = [len(gateway.texts)]

    for _ in range(2):
        await world.advance("1d")
        by_day.append(len(gateway.texts))

    assert (by_day, gateway.texts) == ([3, 5, 6], ["0", "1", "other kind", "2", "3", "4"])


async def test_the_overflow_alone_goes_in_a_digest(world, gateway):
    tidings = await start(world, limit=2, over="digest")
    await tidings.add_template("digest", sms={"text": "and {{ count }} more"})

    assert await fates(tidings, 5) == [SENT] * 2 + [("skipped", "merged")] * 3
    await world.advance("1h")

    assert gateway.texts == ["hi", "hi", "and 3 more"]
