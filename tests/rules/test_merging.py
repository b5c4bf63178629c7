import pytest

from tests.support.clock import instant
from tests.support.harness import problem
from tidings.model.notifications import SendRequest
from tidings.model.parsing import convert
from tidings.model.problems import Unavailable
from tidings.pipeline.accept.intake import accept
from tidings.service import Duties

MERGED = ("skipped", "merged")
LIST = "{{ count }}:{% for item in items %} {{ item.data.n }}{% endfor %}"


async def start(world, duties=None, **digest):
    kinds = {"activity": {"digest": {"template": "digest", **(digest or {"window": "1h"})}}}
    tidings = await world.start(duties, kinds=kinds)
    await tidings.add_user(phone="+12025550142", email="ada@example.com", timezone="Europe/Paris")
    await tidings.add_template("digest", sms={"text": LIST})
    await tidings.add_template("event", "activity", sms={"text": "event {{ n }}"})
    await tidings.add_template("like", sms={"text": "{{ count }} likes, last from {{ n }}"})
    return tidings


def event(n):
    return {"user": "ada", "template": "event", "data": {"n": n}}


def like(n, key="post-1", **more):
    return {"user": "ada", "template": "like", "data": {"n": n}, "collapse_key": key, **more}


async def carriers(tidings, ids):
    return [(await tidings.read(id))["deliveries"][0]["merged_into"] for id in ids]


async def test_ten_likes_in_a_minute_give_one_message_that_says_ten(world, gateway):
    tidings = await start(world)
    ids = await tidings.send_batch(like(n) for n in range(4))
    for n in range(4, 10):
        await world.advance("9s")
        ids.append(await tidings.send(**like(n)))
    assert (await tidings.fate(ids[-1]), gateway.calls) == (("scheduled", "merging"), [])

    await world.advance("6s")

    assert gateway.texts == ["10 likes, last from 9"]
    assert [await tidings.fate(id) for id in ids] == [MERGED] * 9 + [("sent", None)]
    assert await carriers(tidings, ids[:-1]) == [gateway.taken[0]["id"]] * 9


async def test_other_keys_and_later_windows_are_messages_of_their_own(world, gateway):
    tidings = await start(world)
    await tidings.send_batch([like(1), like(2, "post-2"), like(3, None)])
    await world.advance("1m")

    await tidings.send(**like(4))
    await world.advance("1m")

    assert gateway.texts == [f"1 likes, last from {n}" for n in (3, 1, 2, 4)]


async def test_a_transactional_one_is_never_held_and_replaces_one_that_has_not_left(world, gateway):
    tidings = await start(world)
    await tidings.read(await tidings.send(**like(1, kind="login")))
    await tidings.post("/v1/lanes/sms/transactional/pause")
    await tidings.read(older := await tidings.send(**like(2, kind="login")))

    await tidings.read(await tidings.send(**like(3, kind="login")))
    await tidings.post("/v1/lanes/sms/transactional/resume")

    assert await tidings.fate(older) == MERGED
    assert gateway.texts == ["1 likes, last from 1", "2 likes, last from 3"]


async def test_a_digest_counts_all_lists_the_first_hundred_and_leaves_as_bulk(world, gateway):
    tidings = await start(world)
    ids = await tidings.send_batch(event(n) for n in range(60))
    await world.advance("59m")
    ids += await tidings.send_batch(event(n) for n in range(60, 120))

    await world.advance("1m")

    [taken] = gateway.taken
    assert taken["content"]["text"] == "120: " + " ".join(map(str, range(100)))
    assert (await tidings.read(taken["notification"]))["priority"] == "bulk"
    assert await carriers(tidings, [ids[0], ids[-1]]) == [taken["id"]] * 2


async def test_an_item_appears_once_when_the_step_that_adds_it_runs_twice(world, gateway):
    tidings = await start(world)
    runtime, request = tidings.service.runtime, convert(event(1), SendRequest)

    def interrupted(tx):
        accept(tx, runtime, [request])
        raise Unavailable("The commit was lost.")

    with pytest.raises(Unavailable):
        await runtime.db.write(interrupted)
    await runtime.db.write(lambda tx: accept(tx, runtime, [request]))
    await world.advance("1h")

    assert gateway.texts == ["1: 1"]


@pytest.mark.parametrize(("offset", "expected"), [(-1, ["2: 1 2"]), (0, ["1: 1", "1: 2"])])
async def test_an_item_at_the_close_of_the_window_is_in_exactly_one_digest(world, gateway, offset, expected):
    tidings = await start(world, Duties(roles=["api", "router", "worker"]))  # The digest is due, but not yet released.
    await tidings.send(**event(1))
    await world.go_to(instant("2027-01-13T13:00:00Z") + offset)
    await tidings.read(await tidings.send(**event(2)))

    await world.start(Duties(roles=["scheduler"]))
    await world.advance("2h", step="1h")

    assert gateway.texts == expected


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("2027-03-26T12:00:00Z", ["2027-03-27T01:30:00Z", "2027-03-28T01:30:00Z", "2027-03-29T00:30:00Z"]),
        ("2027-10-29T12:00:00Z", ["2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]),
    ],
)
async def test_a_daily_digest_leaves_once_per_local_date_across_clock_changes(world, gateway, first, expected):
    world.clock.set(first)
    tidings = await start(world, at="02:30")

    for n in range(3 * 48):
        await tidings.send(**event(n))
        await world.advance("30m")

    assert [call.at for call in gateway.calls] == [instant(each) for each in expected]


async def test_a_cancelled_item_leaves_its_digest_and_an_empty_digest_is_not_sent(world, gateway):
    tidings = await start(world)
    ids = await tidings.send_batch(event(n) for n in range(3))
    await world.settle()
    assert (await tidings.post(f"/v1/notifications/{ids[1]}/cancel"))["status"] == "cancelled"
    await world.advance("1h")
    await tidings.read(alone := await tidings.send(**event(3)))

    await tidings.post(f"/v1/notifications/{alone}/cancel")
    await world.advance("1h")

    assert gateway.texts == ["2: 0 2"]


async def test_a_channel_that_the_digest_is_not_written_for_goes_at_once(world, gateway):
    tidings = await start(world)

    await tidings.read(
        await tidings.send(user="ada", kind="activity", content={"email": {"subject": "s", "text": "now"}})
    )

    assert gateway.texts == ["now"]


async def test_a_send_is_refused_while_its_digests_template_is_missing(world):
    tidings = await start(world)
    await tidings.api.delete("/v1/templates/digest")

    assert "'digest'" in problem(await tidings.api.post("/v1/notifications", json=event(1)), 422)
