"""Which of a collapse's notifications leaves, and what it says of the others."""

import pytest

from tests.support.harness import problem

LIST = "{{ n }} of {{ count }}:{% for item in items %} {{ item.data.n }}{% endfor %}"
MERGED = ("skipped", "merged")


@pytest.fixture
async def tidings(tidings):
    await tidings.add_template("like", sms={"text": LIST})
    return tidings


def like(n, second=None, **more):
    send_at = second and f"2027-01-13T12:00:{second:02}Z"
    return {"user": "ada", "template": "like", "data": {"n": n}, "collapse_key": "post", "send_at": send_at, **more}


@pytest.mark.parametrize("step", ["1s", "10s"], ids=["on time", "caught up together"])
@pytest.mark.parametrize("seconds", [(4, 2), (6, 4, 2), (2, 6, 4), (4, 6, 2), (6, 2, 4), (4, 8, 2, 6)], ids=str)
async def test_the_newest_request_leaves_whichever_is_due_first(world, tidings, gateway, seconds, step):
    ids = [await tidings.send(**like(n, second)) for n, second in enumerate(seconds, start=1)]

    await world.advance("10s", step=step)
    await world.advance("1m")

    last = len(seconds)
    assert gateway.texts == [f"{last} of {last}: " + " ".join(map(str, range(1, last + 1)))]
    for id in ids[:-1]:
        [delivery] = (await tidings.read(id))["deliveries"]
        assert (delivery["status"], delivery["reason"], delivery["merged_into"]) == (*MERGED, gateway.taken[0]["id"])


async def test_an_older_code_that_falls_due_never_replaces_a_newer_one(world, tidings, gateway):
    await tidings.post("/v1/lanes/sms/transactional/pause")
    await tidings.send_batch([like(1, 4, kind="login"), like(2, kind="login")])
    await world.advance("5s")

    await tidings.post("/v1/lanes/sms/transactional/resume")

    await world.settle()
    assert gateway.texts == ["2 of 2: 1 2"]


@pytest.mark.parametrize("together", [True, False], ids=["in one batch", "one by one"])
@pytest.mark.parametrize("second", [None, 2])
async def test_an_older_code_never_follows_a_newer_one_that_has_left(world, tidings, gateway, second, together):
    requests = [like(1, 4, kind="login"), like(2, second, kind="login")]
    ids = await tidings.send_batch(requests) if together else [await tidings.send(**each) for each in requests]

    await world.advance("10s", step="1s")

    assert gateway.texts == ["2 of 2: 1 2"]
    assert await tidings.fate(ids[0]) == MERGED


async def test_one_that_is_due_after_the_window_is_a_message_of_its_own(world, tidings, gateway):
    await tidings.send_batch([like(1, kind="login", send_at="2027-01-13T13:00:00Z"), like(2, kind="login")])

    await world.advance("2h", step="30m")

    assert gateway.texts == ["2 of 1: 2", "1 of 1: 1"]


@pytest.mark.parametrize("count", [1, 120])
async def test_items_are_the_first_hundred_as_in_a_digest(world, tidings, gateway, count):
    await tidings.send_batch(like(n) for n in range(count))

    await world.advance("1m")

    assert gateway.texts == [f"{count - 1} of {count}: " + " ".join(map(str, range(min(count, 100))))]


@pytest.mark.parametrize(("cancelled", "left"), [(0, "1 2 3"), (1, "0 2 3")])
async def test_a_cancelled_item_is_neither_listed_nor_counted(world, tidings, gateway, cancelled, left):
    ids = await tidings.send_batch(like(n) for n in range(3))
    await world.settle()

    [delivery] = (await tidings.post(f"/v1/notifications/{ids.pop(cancelled)}/cancel"))["deliveries"]
    await tidings.send(**like(3))
    await world.advance("1m")

    assert (delivery["status"], delivery["merged_into"]) == ("cancelled", None)
    assert gateway.texts == [f"3 of 3: {left}"]
    assert {(await tidings.read(id))["deliveries"][0]["merged_into"] for id in ids} == {gateway.taken[0]["id"]}


async def test_a_replaced_sensitive_item_is_not_listed(world, gateway):
    tidings = await world.start(kinds={"login": {"sensitive": True}})
    await tidings.add_user()
    await tidings.add_template("like", "login", sms={"text": LIST})

    await tidings.send_batch([like(1), like(2)])

    await world.settle()
    assert gateway.texts == ["2 of 2: 2"]


async def test_explain_and_the_trial_on_acceptance_see_the_item(tidings):
    [prediction] = (await tidings.post("/v1/notifications/explain", **like(1)))["deliveries"]
    await tidings.add_template("like", sms={"text": "{% for item in items %}{{ item.data.who }}{% endfor %}"})

    assert prediction["content"]["text"] == "1 of 1: 1"
    assert "who" in problem(await tidings.api.post("/v1/notifications", json=like(1)), 422)
