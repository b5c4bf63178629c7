"""Several providers for one channel."""

import pytest

from tests.providers import test_apns, test_fcm
from tests.reliability.support import delivery, in_turn, items, start_with_backup, statuses, to_each, within_rate
from tests.support.gateway import DROP, HANG
from tidings.providers.conformance.http_server import Answer, HttpServer


@pytest.mark.parametrize("answer", [503, 429, 401, DROP])
async def test_the_next_provider_is_tried_at_once_under_the_same_id(world, gateway, answer):
    tidings, backup = await start_with_backup(world)
    gateway.answer = answer
    sent = await delivery(tidings, await tidings.text("hello"))

    assert (sent["status"], sent["provider"], sent["attempts"]) == ("sent", "backup", 2)
    assert [call.data["id"] for call in gateway.calls + backup.calls] == [sent["id"]] * 2


@pytest.mark.parametrize(("answer", "status"), [(410, "failed"), (422, "failed"), (DROP, "uncertain")])
async def test_no_failover_where_it_cannot_help_or_might_repeat_bulk(world, gateway, answer, status):
    tidings, backup = await start_with_backup(world)
    gateway.answer = answer
    ids = await to_each(tidings, [1], "marketing")
    await world.advance("1h")

    assert (await statuses(tidings, ids), backup.calls) == ([status], [])


async def test_a_round_of_all_the_providers_uses_one_try(world, gateway):
    tidings, backup = await start_with_backup(world, channel={"retry": ["1s", "1s"]})
    gateway.answer = backup.answer = 503
    id = await tidings.text("hello")
    await world.advance("10s", step="2s")

    assert (await tidings.fate(id), len(gateway.calls), len(backup.calls)) == (("dead", None), 3, 3)


async def test_an_open_breaker_sends_work_straight_to_the_backup_until_a_probe_succeeds(world, gateway):
    tidings, backup = await start_with_backup(world)
    gateway.answer = 503
    await to_each(tidings, range(5))
    await to_each(tidings, range(20))
    assert (len(gateway.calls), len(backup.taken)) == (5, 25)

    gateway.answer = 200
    await world.advance("5s")
    await to_each(tidings, [1])
    await to_each(tidings, range(20))
    assert (len(gateway.taken), len(backup.taken)) == (21, 25)


async def test_a_login_code_is_not_spent_on_probing_a_silent_provider_while_another_works(world, gateway):
    tidings, backup = await start_with_backup(world)
    gateway.answer = DROP
    await to_each(tidings, range(5))
    gateway.answer = 200
    await world.advance("1m")
    await to_each(tidings, [1], "login")
    assert (gateway.texts, backup.texts[5:]) == ([], ["login"])

    await world.advance("5m")
    await to_each(tidings, [1], "login")
    assert gateway.texts == ["login"]


async def test_login_codes_stay_away_from_a_provider_that_throttled_one(world, gateway):
    tidings, backup = await start_with_backup(world)
    gateway.answer = in_turn((429, {"Retry-After": "30"}))
    for user in range(3):
        await to_each(tidings, [user], "login")
        await world.advance("10s")
    await to_each(tidings, [3], "login")

    assert (len(gateway.calls), len(gateway.taken), len(backup.taken)) == (2, 1, 3)


async def test_a_provider_that_is_out_of_tokens_overflows_to_the_next(world, gateway):
    tidings, backup = await start_with_backup(world, main={"rate": "4/s"})
    await to_each(tidings, range(10))

    assert (len(gateway.taken), len(backup.taken)) == (2, 8)
    assert within_rate(gateway.calls, 4)


async def test_only_transactional_work_overflows_a_provider_that_is_merely_busy(world, gateway):
    tidings, backup = await start_with_backup(world, main={"concurrency": 1, "timeout": "2m"})
    gateway.answer = HANG
    await to_each(tidings, range(3))
    await to_each(tidings, [500], "login")

    assert backup.texts == ["login"]


async def test_spread_uses_every_account(world, gateway):
    tidings, backup = await start_with_backup(world, channel={"spread": True})
    await to_each(tidings, range(100))

    assert len({data["id"] for data in gateway.taken + backup.taken}) == len(gateway.calls + backup.calls) == 100
    assert min(len(gateway.calls), len(backup.calls)) >= 20


async def test_a_paused_provider_is_passed_over_and_with_both_paused_work_waits(world, gateway):
    tidings, backup = await start_with_backup(world)
    await tidings.post("/v1/providers/main/pause")
    await to_each(tidings, [1])
    await tidings.post("/v1/providers/backup/pause")
    [id] = await to_each(tidings, [2], "login")
    assert [each["paused"] for each in await items(tidings, "/v1/providers")] == [True, True]
    assert (await tidings.fate(id), gateway.calls, backup.texts) == (("queued", None), [], ["orders"])

    await tidings.post("/v1/providers/main/resume")
    assert (await delivery(tidings, id))["provider"] == "main"


async def test_one_push_platforms_outage_is_not_in_the_way_of_another(world):
    apple = await world.stack.enter_async_context(HttpServer(Answer(503)))
    google = await world.stack.enter_async_context(test_fcm.SUBJECT.far_side())
    google.play("accepted", "")
    providers = {
        "apns": {"type": "apns", **test_apns.SUBJECT.options(apple.address)},
        "fcm": {"type": "fcm", **test_fcm.SUBJECT.options(google.address)},
    }
    tidings = await world.start(providers=providers, channels={"push": {"providers": ["apns", "fcm"]}})
    devices = [[{"token": f"{name}{user}", "platform": name} for name in providers] for user in range(8)]
    await tidings.post("/v1/users/batch", users=[{"id": user, "devices": each} for user, each in enumerate(devices)])
    for _ in range(3):
        await tidings.send_batch({"user": user, "content": {"push": {"text": "hi"}}} for user in range(8))
        await world.settle()

    assert [each["name"] for each in await items(tidings, "/v1/providers") if each["breaker_open"]] == ["apns"]
    assert [each.json()["message"]["token"][:3] for each in google.requests] == ["fcm"] * 24
    assert len(apple.requests) == 8
