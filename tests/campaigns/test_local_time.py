"""The clock starts at 12:00 UTC on 13 January 2027."""

from collections import Counter

from tests.campaigns.support import draft, started
from tests.support.clock import instant
from tests.support.harness import ok, problem
from tidings.model.time import SECOND, to_text

ZONES = {"berlin": "Europe/Berlin", "delhi": "Asia/Kolkata", "nowhere": "", "york": "America/New_York"}
TOMORROW = "2027-01-14T10:00"
HOURS = {"delhi": "14T04:30", "berlin": "14T09:00", "nowhere": "14T10:00", "york": "14T15:00"}


def living_in(zones=ZONES):
    return "id,email,timezone,coupon\n" + "".join(f"{id},{id}@example.com,{zone},X\n" for id, zone in zones.items())


def arrivals(gateway):
    """The day of the month and the time, in UTC."""
    assert len({call.data["to"] for call in gateway.calls}) == len(gateway.calls)
    return {call.data["to"].partition("@")[0]: to_text(call.at)[8:16] for call in gateway.calls}


async def zones_of(campaign):
    zones = (await campaign.node.get(f"{campaign.path}/preflight"))["zones"]
    return [(each["timezone"], each["send_at"][8:16], each["recipients"], each["next_day"]) for each in zones]


async def test_each_gets_it_at_their_own_time_across_a_restart_and_it_expires_from_then(world, gateway):
    sections = {"kinds": {"marketing": {"expires_in": "10m"}}}
    node = await world.start(**sections)
    campaign = await started(node, living_in(), send_at_local="2027-01-14 10:00:00")
    view = await campaign.look()
    assert (view["status"], view["send_at_local"], view["send_at"]) == ("scheduled", TOMORROW, "2027-01-13T20:00:00Z")

    await world.advance("21h", step="30m")
    assert await campaign.state() == ("running", {"sent": 2, "scheduled": 2})
    await node.stop()
    campaign.node = await world.start(**sections)
    await world.advance("6h", step="30m")

    assert arrivals(gateway) == HOURS
    assert await campaign.state() == ("finished", {"sent": 4})


async def test_where_the_time_has_passed_it_comes_on_the_next_day_as_the_preflight_said(tidings, world, gateway):
    zones = ZONES | {"munich": "Europe/Berlin"}
    campaign = await draft(tidings, living_in(zones), send_at_local="2027-01-13T11:58")
    assert await zones_of(campaign) == [
        ("UTC", "13T12:00", 1, False),  # Two minutes late is still today.
        ("America/New_York", "13T16:58", 1, False),
        ("Asia/Kolkata", "14T06:28", 1, True),
        ("Europe/Berlin", "14T10:58", 2, True),
    ]
    await campaign.act("start")
    expected = {"york": "13T16:58", "delhi": "14T06:28", "berlin": "14T10:58", "munich": "14T10:58"}
    for moment in sorted({instant(f"2027-01-{each}Z") for each in expected.values()}):
        await world.go_to(moment - SECOND)
        await world.go_to(moment)
    assert arrivals(gateway) == {"nowhere": "13T12:00", **expected}


async def test_the_time_is_kept_when_the_clocks_change(tidings, world, gateway):
    berlin = living_in({"berlin": "Europe/Berlin"})
    for local, utc in [("2027-03-28T02:30", "28T01:30"), ("2027-10-31T02:30", "31T00:30")]:  # Skipped, and twice.
        campaign = await draft(tidings, berlin, send_at_local=local)
        assert await zones_of(campaign) == [("Europe/Berlin", utc, 1, False)]

    await world.go_to("2027-03-27T12:00:00Z")
    await started(tidings, berlin, send_at_local="2027-03-27T10:00")
    await world.advance("22h", step="1h")
    assert arrivals(gateway) == {"berlin": "28T08:00"}  # 23 hours after the time that it missed.


async def test_the_preflight_judges_quiet_hours_at_each_ones_own_time(world):
    node = await world.start(defaults={"quiet_hours": {"start": "22:00", "end": "08:00"}})
    for local, held in [(TOMORROW, {}), ("2027-01-14T07:00", {"quiet_hours": 4})]:
        report = await node.get(f"{(await draft(node, living_in(), send_at_local=local)).path}/preflight")
        assert (report["channels"]["email"]["held"], report["counts"]["sent"]) == (held, 4)


async def test_the_rate_paces_those_whose_time_has_come_and_nobody_waits_behind_a_later_zone(tidings, world, gateway):
    zones = {f"a{n:03}": "America/New_York" for n in range(300)} | {f"z{n}": "UTC" for n in range(6)}
    campaign = await started(tidings, living_in(zones), send_at_local="2027-01-13T12:00", rate="2/s")
    await world.advance("5s", step="500ms")
    assert await campaign.state() == ("running", {"sent": 6, "scheduled": 300})

    await world.go_to("2027-01-13T17:00:00Z")
    await world.advance("5s", step="500ms")
    by_second = Counter(call.at // SECOND for call in gateway.calls)
    assert max(by_second.values()) <= 3
    assert 16 <= len(gateway.calls) <= 18


async def test_a_pause_holds_a_zone_until_it_is_resumed_and_a_cancel_ends_the_rest(tidings, world, gateway):
    campaign = await started(tidings, living_in(), send_at_local=TOMORROW)
    await world.advance("17h", step="30m")
    await campaign.act("pause")
    await world.go_to("2027-01-14T09:20:00Z")
    await campaign.act("resume")
    await world.settle()
    await campaign.act("cancel")
    assert await campaign.state() == ("cancelled", {"sent": 2, "cancelled": 2})
    await world.advance("1d")
    assert arrivals(gateway) == {"delhi": "14T04:30", "berlin": "14T09:20"}


async def test_one_that_is_paused_before_it_began_judges_what_has_passed_when_it_is_resumed(tidings, world, gateway):
    campaign = await started(tidings, living_in(), send_at_local=TOMORROW)
    await campaign.act("pause")
    await world.go_to("2027-01-14T08:00:00Z")
    await campaign.act("resume")
    await world.advance("21h", step="30m")
    assert arrivals(gateway) == HOURS | {"delhi": "15T04:30"}


async def test_a_time_that_cannot_be_meant_is_refused(tidings, world):
    campaign = await draft(tidings, living_in(), send_at_local=TOMORROW)
    request = {"audience": (await campaign.look())["audience"], "template": "offer"}
    for given, words in [
        ({"send_at_local": "2027-01-12T23:00"}, "passed in every time zone"),
        ({"send_at_local": "0001-01-01T00:00"}, "passed in every time zone"),
        ({"send_at_local": "9999-12-31T23:00"}, "within ten years"),
        ({"send_at_local": "2027-01-14T10:00Z"}, "Remove its offset"),
        ({"send_at_local": "2027-01-14"}, "a date and a time of day"),
        ({"send_at_local": "10:00"}, "a date and a time of day"),
        ({"send_at_local": TOMORROW, "send_at": "2027-01-14T10:00:00Z"}, "not both"),
    ]:
        assert words in problem(await tidings.api.post("/v1/campaigns", json=request | given), 422)
    ok(await tidings.api.post(f"{campaign.path}/test", json={"to": {"email": "me@example.com"}}))

    await world.advance("2d")
    assert "passed in every time zone" in problem(await tidings.api.post(f"{campaign.path}/start"), 422)
