"""Dead letters, pauses and overload."""

import pytest

from tests.reliability.support import in_turn, items, mail, sms, statuses, to_each
from tests.support.gateway import DROP
from tests.support.harness import problem

REPLAY = "/v1/dead-letters/replay"


@pytest.fixture
async def impatient(world):
    """The first failure is the last."""
    return await world.start(
        channels={"sms": {"retry": []}, "email": {"retry": []}},
        providers={"main": {"breaker": {"failures": 99}}},
        kinds={"secret": {"sensitive": True}},
    )


async def kill(tidings, gateway, *requests, answer=503):
    gateway.answer = answer
    ids = await tidings.send_batch(requests)
    await tidings.world.settle()
    gateway.answer = 200
    return ids


async def test_dead_letters_are_listed_newest_first_with_their_last_error(impatient, gateway):
    ids = await kill(impatient, gateway, sms("a", 1), sms("b", 2), mail("c", 3))
    first = await impatient.get("/v1/dead-letters", limit=2)
    listed = first["items"] + await items(impatient, "/v1/dead-letters", cursor=first["next"])

    assert [each["notification"] for each in listed] == ids[::-1]
    assert "HTTP 503" in listed[0]["last_error"]
    assert await impatient.get(f"/v1/dead-letters/{listed[0]['id']}") == listed[0]
    assert await items(impatient, "/v1/dead-letters", channel="email") == listed[:1]


def report(replayed, **not_replayed):
    return {"replayed": replayed, "not_replayed": not_replayed}


async def test_replay_goes_by_id_by_filter_or_all_and_a_dry_run_only_counts(impatient, gateway, world):
    await kill(impatient, gateway, sms("a", 1), mail("b", 2), sms("c", 3), sms("d", 3))
    oldest = (await items(impatient, "/v1/dead-letters"))[-1]["id"]

    for request, expected in [
        ({"all": True, "dry_run": True}, report(4)),
        ({"ids": []}, report(0)),
        ({"ids": [oldest]}, report(1)),
        ({"ids": [oldest, "dlv_0000000000000001"]}, report(0, already_replayed=1, not_found=1)),
        ({"channel": "email"}, report(1)),
        ({"all": True}, report(2)),
    ]:
        assert await impatient.post(REPLAY, **request) == expected
        await world.settle()

    assert (gateway.texts, gateway.taken[0]["id"]) == (["a", "b", "c", "d"], oldest)
    assert await items(impatient, "/v1/dead-letters") == []


@pytest.mark.parametrize(
    ("body", "named"), [({}, "all"), ({"status": "uncertain"}, "all"), ({"ids": ["ntf_1"]}, "ids")]
)
async def test_a_replay_must_say_what_to_replay(impatient, body, named):
    assert named in problem(await impatient.api.post(REPLAY, json=body), 422)


async def test_uncertain_deliveries_are_replayed_only_when_asked_for(impatient, gateway):
    [id] = await kill(impatient, gateway, sms("offer", 1, "marketing"), answer=DROP)

    assert await impatient.post(REPLAY, all=True) == report(0)
    assert await impatient.post(REPLAY, all=True, status="uncertain") == report(1)
    assert await impatient.fate(id) == ("sent", None)


async def test_a_replay_joins_at_the_back_and_is_checked_again(impatient, gateway, world):
    ids = await kill(impatient, gateway, sms("old", 1), sms("late", 2, expires_in="1m"), sms("hush", 3, "secret"))
    await impatient.post("/v1/lanes/sms/default/pause")
    await impatient.send_batch([sms("new", 1), sms("newer", 1)])
    await world.advance("2m")
    assert await impatient.post(REPLAY, all=True) == report(1, expired=1, sensitive=1)
    await impatient.post("/v1/lanes/sms/default/resume")

    assert await statuses(impatient, ids) == ["sent", "expired", "dead"]
    assert gateway.texts == ["new", "newer", "old"]


async def test_a_dry_run_foretells_which_will_not_go_and_changes_nothing(impatient, gateway, world):
    ids = await kill(impatient, gateway, sms("a", 1), sms("late", 2, expires_in="1m"), mail("b", 3), sms("c", 4))
    await impatient.post("/v1/suppressions", channel="email", address="u3@example.com", reason="bounced")
    await impatient.post(f"/v1/notifications/{ids[3]}/cancel")
    await world.advance("2m")
    expected = report(1, expired=1, skipped=1, cancelled=1)

    assert await impatient.post(REPLAY, all=True, dry_run=True) == expected
    assert await statuses(impatient, ids) == ["dead"] * 4
    assert await impatient.post(REPLAY, all=True) == expected
    assert await statuses(impatient, ids) == ["sent", "expired", "skipped", "cancelled"]


async def test_a_replay_gets_the_whole_schedule_again(world, gateway):
    tidings = await world.start(channels={"sms": {"retry": ["1s"]}})
    gateway.answer = in_turn(503, 503, 503)
    [id] = await to_each(tidings, [1])
    await world.advance("2s")
    assert await tidings.post(REPLAY, all=True) == report(1)
    await world.advance("2s")

    assert await tidings.fate(id) == ("sent", None)


async def test_a_paused_lane_accepts_holds_only_itself_and_stays_paused_over_a_restart(tidings, gateway, world):
    await tidings.post("/v1/lanes/sms/bulk/pause")
    await to_each(tidings, range(3), "marketing")
    await tidings.stop()
    tidings = await world.start()
    await to_each(tidings, [1])
    await world.advance("10m")

    [lane] = [each for each in await items(tidings, "/v1/lanes") if each["depth"]]
    assert lane == {"channel": "sms", "priority": "bulk", "depth": 3, "oldest_age": 600, "paused": True}
    assert (gateway.texts, await items(tidings, "/v1/alerts")) == (["orders"], [])

    await tidings.post("/v1/lanes/sms/bulk/resume")
    assert not any(each["depth"] for each in await items(tidings, "/v1/lanes"))
    assert len(gateway.taken) == 4


@pytest.mark.parametrize(
    ("path", "meant"), [("lanes/smz/bulk", "sms"), ("lanes/sms/bluk", "bulk"), ("providers/mian", "main")]
)
async def test_pausing_what_does_not_exist_names_what_does(tidings, path, meant):
    assert meant in problem(await tidings.api.post(f"/v1/{path}/pause"), 404)


async def test_a_full_lane_refuses_bulk_then_default_but_never_transactional(world):
    tidings = await world.start(queue={"refuse_bulk_at": 2, "refuse_default_at": 4})
    await tidings.post("/v1/providers/main/pause")
    await tidings.send_batch(sms("held", user, "marketing", send_at="2028-01-01T00:00:00Z") for user in range(2))

    async def codes(kind, request=sms):
        replies = []
        for user in range(6):
            await world.settle()
            replies.append(await tidings.api.post("/v1/notifications", json=request("hi", user, kind)))
        assert all("retry-after" in reply.headers for reply in replies if reply.status_code == 429)
        return [reply.status_code for reply in replies]

    assert await codes("marketing") == await codes("marketing", mail) == [202] * 2 + [429] * 4
    assert await codes("orders") == [202] * 4 + [429] * 2
    assert await codes("login") == [202] * 6
    await tidings.post("/v1/providers/main/resume")
    assert await codes("marketing") == [202] * 6


@pytest.mark.parametrize(("queue", "fate"), [({}, ("sent", None)), ({"shed_bulk_after": "1h"}, ("skipped", "shed"))])
async def test_old_bulk_is_shed_only_if_the_settings_say_so(world, queue, fate):
    tidings = await world.start(queue=queue)
    await tidings.post("/v1/providers/main/pause")
    old = await to_each(tidings, [1, 1, 2], "marketing")
    kept = await to_each(tidings, [1])
    await world.advance("30m")
    kept += await to_each(tidings, [1], "marketing")
    await world.advance("31m")
    await tidings.post("/v1/providers/main/resume")

    assert [await tidings.fate(id) for id in old] == [fate] * 3
    assert await statuses(tidings, kept) == ["sent", "sent"]
