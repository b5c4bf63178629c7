"""What the caller's backend and its operators are told."""

from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook
from structlog.testing import capture_logs

from tests.reliability.support import cut_off, delivery, in_turn, items, listen, to_each
from tests.support.clock import until
from tests.support.gateway import DROP, HANG, SECRET
from tidings.config import ConfigError


async def test_a_sender_learns_that_its_message_failed_and_hears_only_what_it_asked_for(world, gateway):
    backend, webhooks = await listen(world, "delivery.failed")
    tidings = await world.start(webhooks=webhooks)
    gateway.answer = in_turn(422)
    id, _ = await to_each(tidings, [1, 1])

    [call] = backend.calls
    assert call.type == "delivery.failed"
    assert call.data.items() >= (await delivery(tidings, id) | {"notification": id, "user": "u1"}).items()
    signed_at = datetime.fromtimestamp(int(call.headers["webhook-timestamp"]), UTC)
    assert call.headers["webhook-signature"] == Webhook(SECRET).sign(
        call.headers["webhook-id"], signed_at, call.body.decode()
    )


async def test_an_event_is_retried_under_one_id_across_a_restart(world):
    backend, webhooks = await listen(world, "delivery.*")
    backend.answer = in_turn((503, {"Retry-After": "100"}), DROP, 404)
    tidings = await world.start(webhooks=webhooks)
    await to_each(tidings, [1])
    await tidings.stop()
    await world.start(webhooks=webhooks)
    await world.advance("99s")
    assert len(backend.calls) == 1
    await world.advance("10m", step="1m")

    assert [call.answer for call in backend.calls][1:] == [DROP, 404, 200]
    assert len({(call.headers["webhook-id"], call.body) for call in backend.calls}) == 1


async def test_an_event_whose_sender_died_is_posted_by_another(world):
    backend, webhooks = await listen(world, "delivery.sent")
    backend.answer = in_turn(HANG)
    dying = await world.start(webhooks=webhooks)
    await dying.add_user()
    await dying.text("hello")
    await until(lambda: backend.hanging)
    with cut_off(dying):
        backend.release(DROP)
        await world.start(webhooks=webhooks)
        await world.advance("15s")

    assert [call.answer for call in backend.calls] == [DROP, 200]


async def test_events_outlast_a_weekend_and_the_outage_is_one_alert(world):
    backend, webhooks = await listen(world, "delivery.sent")
    pager, paging = await listen(world, "alert.*")
    tidings = await world.start(webhooks=webhooks | {"pager": paging["backend"]})
    backend.answer = 502
    await to_each(tidings, range(2))
    await world.advance("65h", step="50m")
    assert [(call.type, call.data["subject"]) for call in pager.calls] == [("alert.webhook_failing", "webhook/backend")]

    backend.answer = 200
    await world.advance("1h", step="50m")
    assert (len(backend.taken), await items(tidings, "/v1/alerts")) == (2, [])


async def test_an_event_that_is_given_up_raises_an_alert_that_does_not_breed(world):
    backend, webhooks = await listen(world, "*", retry=["1s"])
    tidings = await world.start(webhooks=webhooks)
    backend.answer = 500
    with capture_logs() as logs:
        await to_each(tidings, [1])
        await world.advance("5h", step="30m")

    assert [call.type for call in backend.calls] == ["delivery.sent"] * 2 + ["alert.webhook_failing"] * 2
    assert [line["event"] for line in logs].count("webhook_abandoned") == 2


@pytest.mark.parametrize(
    ("change", "named"), [({"events": ["delivery.faild"]}, "delivery.failed"), ({"secret": "x"}, "whsec_")]
)
async def test_a_bad_webhook_stops_start_up(world, change, named):
    _, webhooks = await listen(world, "*")
    with pytest.raises(ConfigError, match=named):
        await world.start(webhooks={"backend": webhooks["backend"] | change})


async def test_one_outage_is_one_alert_over_restarts_and_relapses_and_the_next_is_another(world, gateway):
    backend, webhooks = await listen(world, "alert.*")
    sections = {"webhooks": webhooks, "channels": {"sms": {"retry": ["1s"]}}}
    tidings = await world.start(**sections)
    gateway.answer = 503
    with capture_logs() as logs:
        await to_each(tidings, range(30))
        await world.advance("10m", step="1m")
        assert await items(tidings, "/v1/dead-letters")
        await tidings.stop()
        tidings = await world.start(**sections)
        for gateway.answer in (503, 200, 503, 200):
            await to_each(tidings, range(5))
            await world.advance("1m")
    told = ["alert.breaker_open", "alert.dead_letters"]
    assert [call.type for call in backend.calls] == told
    assert [line["type"] for line in logs if line["event"] == "alert"] == told

    await tidings.post("/v1/dead-letters/replay", all=True)
    await world.advance("5m")
    assert await items(tidings, "/v1/alerts") == []
    gateway.answer = 401
    await to_each(tidings, [1])
    assert [call.type for call in backend.calls[2:]] == ["alert.provider_misconfigured"]
    assert "'main'" in backend.calls[2].data["detail"]


async def test_dead_letters_are_one_alert(world, gateway):
    backend, webhooks = await listen(world, "alert.*")
    tidings = await world.start(webhooks=webhooks, channels={"sms": {"retry": []}})
    gateway.answer = 503
    for user in range(3):
        await to_each(tidings, [user])

    assert [call.type for call in backend.calls] == ["alert.dead_letters"]


@pytest.mark.parametrize(("kind", "alerts"), [("orders", ["alert.lane_growing"]), ("marketing", [])])
async def test_a_lane_that_falls_behind_is_one_alert_unless_it_is_bulk_and_draining(world, kind, alerts):
    backend, webhooks = await listen(world, "alert.*")
    tidings = await world.start(webhooks=webhooks, providers={"main": {"rate": "1/m"}})
    await to_each(tidings, range(10), kind)
    await world.advance("16m", step="30s")

    assert [call.type for call in backend.calls] == alerts
    assert await items(tidings, "/v1/alerts") == []


async def test_a_bulk_lane_that_fills_faster_than_it_drains_is_one_alert(world):
    backend, webhooks = await listen(world, "alert.*")
    tidings = await world.start(webhooks=webhooks, providers={"main": {"rate": "1/m"}})
    for minute in range(25):
        await to_each(tidings, range(3 * minute, 3 * minute + 3), "marketing")
        await world.advance("1m")

    assert [(call.type, call.data["subject"]) for call in backend.calls] == [("alert.lane_growing", "lane/sms/bulk")]
