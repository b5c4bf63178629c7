"""Sends that are made again and again."""

import pytest

from tests.support.clock import instant
from tests.support.harness import ok, problem
from tests.workflows.support import start

SEND = {"user": "ada", "template": "comment", "channels": ["sms"], "data": {"text": "hi"}}
MONDAYS = {
    "Asia/Tokyo": ["03-22T00:00", "03-29T00:00", "10-25T00:00", "11-01T00:00"],
    "Asia/Kathmandu": ["03-22T03:15", "03-29T03:15", "10-25T03:15", "11-01T03:15"],
    "Europe/Paris": ["03-22T08:00", "03-29T07:00", "10-25T07:00", "11-01T08:00"],
}


async def schedule(tidings, cron="0 9 * * mon", name="weekly", **fields):
    return await tidings.put(f"/v1/schedules/{name}", **{"cron": cron, "send": SEND} | fields)


@pytest.mark.parametrize(("start_at", "weeks"), [("2027-03-20", slice(0, 2)), ("2027-10-23", slice(2, 4))])
async def test_monday_morning_is_each_users_own_across_both_changes_of_the_clocks(
    tidings, world, gateway, start_at, weeks
):
    await world.go_to(f"{start_at}T12:00:00Z")
    expected = sorted((f"2027-{at}:00Z", zone) for zone, times in MONDAYS.items() for at in times[weeks])
    for index, zone in enumerate(MONDAYS):
        user = {"id": f"u{index}", "phone": f"+1202555015{index}", "timezone": zone}
        saved = await schedule(tidings, name=f"s{index}", send=SEND | {"user": user, "data": {"text": zone}})
        assert saved["upcoming"][:2] == [at for at, each in expected if each == zone]
        assert len(saved["upcoming"]) == 5

    for at, _ in expected:
        await world.go_to(instant(at) - 1)
        await world.go_to(at)

    assert [(call.at, call.data["content"]["text"]) for call in gateway.calls] == [
        (instant(at), zone) for at, zone in expected
    ]


@pytest.mark.store("sqlite")
async def test_a_skipped_time_moves_forward_and_a_doubled_one_comes_once(tidings):
    spring = await schedule(tidings, "30 2 * * *", timezone="Europe/Paris", starts_at="2027-03-27T00:00:00Z")
    autumn = await schedule(tidings, "30 2 * * *", timezone="Europe/Paris", starts_at="2027-10-30T00:30:00Z")

    assert spring["upcoming"][:3] == ["2027-03-27T01:30:00Z", "2027-03-28T01:30:00Z", "2027-03-29T00:30:00Z"]
    assert autumn["upcoming"][:3] == ["2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]


async def test_after_downtime_two_nodes_send_only_the_latest_missed_one(world, gateway):
    tidings = await start(world)
    await schedule(tidings, "@daily")
    await tidings.stop()
    world.clock.advance("10d")
    tidings, _ = await start(world), await start(world)
    await world.advance("2s", step="1s")

    shown = await tidings.get("/v1/schedules/weekly")
    assert (len(gateway.taken), shown["last_at"]) == (1, "2027-01-23T00:00:00Z")
    assert shown["last_id"] == gateway.taken[0]["notification"]
    await world.advance("1d")
    assert len(gateway.taken) == 2


async def test_it_can_be_paused_resumed_ended_and_deleted(tidings, world, gateway):
    await schedule(tidings, "0 * * * *", ends_at="2027-01-13T17:00:00Z")
    await world.advance("1h")
    assert (await tidings.post("/v1/schedules/weekly/pause"))["upcoming"] == []
    assert (await schedule(tidings, "0 * * * *", ends_at="2027-01-13T17:00:00Z"))["paused"]
    await world.advance("150m", step="30m")
    assert (await tidings.post("/v1/schedules/weekly/resume"))["upcoming"] == [
        "2027-01-13T16:00:00Z",
        "2027-01-13T17:00:00Z",
    ]
    await world.advance("5h", step="30m")

    assert [call.at for call in gateway.calls] == [instant(f"2027-01-13T{hour}:00:00Z") for hour in (13, 16, 17)]
    assert [each["upcoming"] for each in (await tidings.get("/v1/schedules", user="ada"))["items"]] == [[]]
    ok(await tidings.api.delete("/v1/schedules/weekly"))
    problem(await tidings.api.get("/v1/schedules/weekly"), 404)


async def test_a_user_who_moves_gets_each_occurrence_once_at_their_new_time(tidings, world, gateway):
    await schedule(tidings, "0 9 * * *")
    await tidings.put("/v1/users/ada", timezone="Asia/Tokyo")
    await world.advance("13h", step="1h")
    await tidings.put("/v1/users/ada", timezone="UTC")
    await world.advance("33h", step="1h")

    assert [call.at for call in gateway.calls] == [instant("2027-01-14T00:00:00Z"), instant("2027-01-15T09:00:00Z")]


async def test_an_occurrence_may_start_a_run_and_one_that_is_refused_says_why(tidings, world, gateway):
    await schedule(tidings, "0 * * * *", send={"user": "ada", "workflow": "comment", "data": {"text": "hi"}})
    await world.advance("75m", step="15m")
    assert gateway.texts == ["hi"]
    ok(await tidings.api.delete("/v1/workflows/comment"))
    await world.advance("45m")

    shown = await tidings.get("/v1/schedules/weekly")
    assert "There is no workflow 'comment'" in shown["last_error"]
    assert shown["upcoming"][0] == "2027-01-13T15:00:00Z"


@pytest.mark.store("sqlite")
async def test_a_faulty_schedule_is_refused_by_name(tidings):
    faults = [
        ({"cron": "0 9 * *"}, "five parts"),
        ({"cron": "0 25 * * *"}, "`cron`: Bad hour"),
        ({"cron": "0 9 30 2 *"}, "`cron`"),
        ({"timezone": "Mars/Olympus"}, "`timezone`"),
        ({"starts_at": "2028-01-01T00:00:00Z", "ends_at": "2027-06-01T00:00:00Z"}, "`ends_at` is before"),
        ({"starts_at": "9999-12-31T23:00:00Z"}, "`starts_at` must lie"),
        ({"send": SEND | {"data": {}}}, "In `send`: "),
        ({"send": SEND | {"user": "nobody"}}, "In `send`: `user`"),
        ({"send": SEND | {"idempotency_key": "k"}}, "`send.idempotency_key`"),
        ({"send": {"user": "ada", "workflow": "login", "data": {"code": "1"}}}, "sensitive"),
    ]
    for change, words in faults:
        reply = await tidings.api.put("/v1/schedules/s", json={"cron": "0 9 * * *", "send": SEND} | change)
        assert words in problem(reply, 422), change
