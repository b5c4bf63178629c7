import time

import pytest

from tests.support.clock import instant
from tidings.model.time import MINUTE, to_text
from tidings.service import Duties

NIGHT = {"start": "22:00", "end": "07:00"}


@pytest.fixture
def host_zone(monkeypatch):
    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()


async def test_sends_every_quarter_hour_leave_on_time_while_the_hosts_clocks_go_back(world, gateway, host_zone):
    host_zone("Europe/Paris")
    world.clock.set("2027-10-30T23:45:00Z")
    tidings = await world.start()
    await tidings.add_user()
    moments = [instant("2027-10-31T00:00:00Z") + 15 * MINUTE * step for step in range(9)]
    for moment in reversed(moments):
        await tidings.text("hi", send_at=to_text(moment))

    await world.advance("3h", step="5m")

    assert [call.at for call in gateway.calls] == moments


@pytest.mark.parametrize("zone", ["UTC", "America/Denver"])
async def test_quiet_hours_are_the_users_own_wherever_the_host_is(world, gateway, host_zone, zone):
    host_zone(zone)
    tidings = await world.start()
    await tidings.add_user(phone="+12025550142", timezone="Asia/Tokyo", quiet_hours=NIGHT)

    for local in ("13T21:59", "13T22:00", "14T03:00", "14T07:00"):
        await world.go_to(f"2027-01-{local}:00+09:00")
        await tidings.read(await tidings.text(local))

    morning = instant("2027-01-14T07:00:00+09:00")
    assert gateway.texts == ["13T21:59", "13T22:00", "14T03:00", "14T07:00"]
    assert [call.at for call in gateway.calls] == [instant("2027-01-13T21:59:00+09:00"), morning, morning, morning]


@pytest.mark.parametrize(
    ("end", "at", "due_at"),
    [
        ("07:00", "2027-03-27T23:00:00+01:00", "2027-03-28T05:00:00Z"),
        ("07:00", "2027-10-30T23:00:00+02:00", "2027-10-31T06:00:00Z"),
        ("02:30", "2027-03-28T01:00:00+01:00", "2027-03-28T01:30:00Z"),
        ("02:30", "2027-10-31T02:10:00+02:00", "2027-10-31T00:30:00Z"),
        ("02:30", "2027-10-31T02:10:00+01:00", "2027-10-31T01:30:00Z"),
    ],
)
async def test_quiet_hours_end_rightly_across_clock_changes(tidings, end, at, due_at):
    await tidings.put("/v1/users/ada", timezone="Europe/Paris", quiet_hours={"start": "22:00", "end": end})

    explained = await tidings.post("/v1/notifications/explain", user="ada", content={"sms": {"text": "hi"}}, at=at)

    assert [(each["reason"], each["due_at"]) for each in explained["deliveries"]] == [("quiet_hours", due_at)]


async def test_default_quiet_hours_spare_transactional_and_users_who_want_none(world, gateway):
    tidings = await world.start(defaults={"quiet_hours": {"start": "11:00", "end": "13:00"}})
    await tidings.add_user()
    held = await tidings.text("held")
    await tidings.read(await tidings.text("code", kind="login"))
    assert (await tidings.fate(held), gateway.texts) == (("scheduled", "quiet_hours"), ["code"])

    await tidings.put("/v1/users/ada", quiet_hours={"start": "00:00", "end": "00:00"})

    assert await tidings.fate(held) == ("sent", None)


async def test_a_schedule_blocks_nobody_and_lines_go_by_send_at(tidings, gateway, world):
    await tidings.text("fourth", send_at="2027-01-13T12:20:00Z")
    await tidings.text("third", send_at="2027-01-13T13:10:00+01:00")
    await tidings.read(await tidings.text("first"))
    await tidings.post("/v1/lanes/sms/default/pause")
    await tidings.text("second")
    await world.advance("1h")
    await tidings.text("fifth")

    await tidings.post("/v1/lanes/sms/default/resume")

    await world.settle()
    assert gateway.texts == ["first", "second", "third", "fourth", "fifth"]


async def test_what_was_missed_while_down_goes_on_return_unless_it_has_expired(tidings, gateway, world):
    missed = await tidings.text("missed", send_at="2027-01-13T13:00:00Z", expires_in="3h")
    stale = await tidings.text("stale", send_at="2027-01-13T13:00:00Z", expires_in="30m")
    await world.settle()
    await tidings.stop()
    world.clock.advance("3h")

    tidings = await world.start()

    assert [await tidings.fate(id) for id in (missed, stale)] == [("sent", None), ("expired", None)]
    assert gateway.texts == ["missed"]


async def test_a_delivery_expires_while_its_lane_is_paused(tidings, world):
    await tidings.post("/v1/lanes/sms/default/pause")
    id = await tidings.text("hi", expires_in="5m")

    await world.advance("5m")

    assert await tidings.fate(id) == ("expired", None)
    assert {lane["depth"] for lane in (await tidings.get("/v1/lanes"))["items"]} == {0}


async def test_two_schedulers_release_each_message_once(tidings, gateway, world):
    await world.start()
    later = {"content": {"sms": {"text": "hi"}}, "send_at": "2027-01-13T13:00:00Z"}
    ids = await tidings.send_batch({"user": {"id": n, "phone": "+12025550142"}, **later} for n in range(700))

    await world.advance("1h")

    assert sorted(data["notification"] for data in gateway.taken) == ids


async def test_cancel_stops_what_has_not_left_and_leaves_the_rest(tidings, gateway, world):
    await tidings.post("/v1/lanes/sms/default/pause")
    half = await tidings.send(user="ada", content={"email": {"subject": "s", "text": "mail"}, "sms": {"text": "text"}})
    behind = await tidings.text("behind")
    scheduled = await tidings.text("later", send_at="2027-01-13T13:00:00Z")
    await world.settle()

    replies = [await tidings.post(f"/v1/notifications/{id}/cancel") for id in (half, scheduled, scheduled)]
    await tidings.post("/v1/lanes/sms/default/resume")
    await world.advance("2h")

    assert [reply["status"] for reply in replies] == ["sent", "cancelled", "cancelled"]
    assert [each["status"] for each in replies[0]["deliveries"]] == ["sent", "cancelled"]
    assert (await tidings.fate(behind), gateway.texts) == (("sent", None), ["mail", "behind"])


async def test_a_notification_can_be_cancelled_before_it_is_routed(world, gateway):
    api = await world.start(Duties(roles=["api"]))
    await api.add_user()
    id = await api.text("hi")
    assert [each["id"] for each in (await api.get("/v1/notifications", status="queued"))["items"]] == [id]

    assert (await api.post(f"/v1/notifications/{id}/cancel"))["status"] == "cancelled"

    assert await (await world.start()).fate(id) == ("cancelled", None)
    assert gateway.calls == []
