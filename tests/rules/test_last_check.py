"""What changes while a delivery waits in its lane is seen in the transaction that would mark it `sending`."""

import pytest

from tests.support.gateway import HANG
from tidings.service import Duties

OFF = {"kind": "default", "channel": "push", "enabled": False}
CHANGES = {
    ("skipped", "opted_out"): lambda node, _: node.put("/v1/users/ada/preferences", preferences=[OFF]),
    ("skipped", "suppressed"): lambda node, _: node.post("/v1/suppressions", channel="push", address="t"),
    ("skipped", "no_address"): lambda node, _: node.post("/v1/users/bo/devices", token="t", platform="fcm"),
    ("scheduled", "quiet_hours"): lambda node, _: node.put(
        "/v1/users/ada", quiet_hours={"start": "11:00", "end": "13:00"}
    ),
    ("expired", None): lambda node, _: node.world.advance("1m"),
    ("cancelled", None): lambda node, id: node.post(f"/v1/notifications/{id}/cancel"),
}


@pytest.mark.parametrize("fate", CHANGES, ids=lambda fate: fate[1] or fate[0])
async def test_the_last_word_is_the_users(world, gateway, fate):
    tidings = await world.start(Duties(roles=["api", "router", "worker"]))  # No scheduler gets there first.
    await tidings.post(
        "/v1/users/batch", users=[{"id": "ada", "devices": [{"token": "t", "platform": "fcm"}]}, {"id": "bo"}]
    )
    await tidings.post("/v1/lanes/push/default/pause")
    id = await tidings.send(user="ada", content={"push": {"title": "Hi", "text": "there"}}, expires_in=60)
    assert await tidings.fate(id) == ("queued", None)

    await CHANGES[fate](tidings, id)
    await tidings.post("/v1/lanes/push/default/resume")

    assert await tidings.fate(id) == fate
    assert gateway.calls == []


async def test_a_waiting_message_goes_to_the_address_that_its_user_has_now(tidings, gateway):
    await tidings.post("/v1/lanes/sms/default/pause")
    await tidings.read(id := await tidings.text("hi"))

    await tidings.put("/v1/users/ada", phone="+12025550199")
    await tidings.post("/v1/lanes/sms/default/resume")

    assert (await tidings.read(id))["deliveries"][0]["to"] == gateway.taken[0]["to"] == "+12025550199"


async def test_cancelling_during_a_call_stops_the_retry(tidings, gateway, world):
    gateway.answer = HANG
    await tidings.read(id := await tidings.text("hi"))

    assert (await tidings.post(f"/v1/notifications/{id}/cancel"))["deliveries"][0]["status"] == "sending"
    gateway.release(503)
    await world.advance("1m")

    assert await tidings.fate(id) == ("cancelled", None)
    assert len(gateway.calls) == 1


async def test_a_lifetime_may_be_a_number_of_seconds_in_text_as_the_command_line_gives_it(tidings, world):
    await tidings.post("/v1/providers/main/pause")
    id = await tidings.text("Hi", expires_in="60")

    for wait, status in (("59s", "queued"), ("2s", "expired")):
        await world.advance(wait)
        assert await tidings.fate(id) == (status, None)
