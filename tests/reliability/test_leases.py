"""Workers that die, freeze or dawdle."""

import asyncio
from contextlib import ExitStack

import pytest

from tests.reliability.support import cut_off, delivery, in_turn, to_each
from tests.support.clock import until
from tests.support.gateway import HANG
from tidings.service import Duties

PATIENT = {"main": {"timeout": "2m"}}
WORKER = Duties(roles=["worker"])
INBOX = {"inbox": {}}


@pytest.fixture
async def tidings(world):
    """Everything but a worker."""
    node = await world.start(Duties(roles=["api", "router", "scheduler"]), channels=INBOX)
    await node.add_user()
    return node


async def caught_in_a_call(tidings, gateway, kind):
    """A notification, and the worker whose call for it is hanging."""
    gateway.answer = in_turn(HANG)
    [id] = await to_each(tidings, [1], kind)
    worker = await tidings.world.start(WORKER, providers=PATIENT)
    await until(lambda: gateway.hanging)
    return id, worker


async def after_its_next_claim(worker, happen):
    """Between the commit of the claim and the start of its call."""
    await worker.world.settle()  # A turn that had begun already would not be watched, and could make the claim.
    db, write = worker.service.runtime.db, worker.service.runtime.db.write

    async def watched(*args):
        result = await write(*args)
        if isinstance(result, tuple) and result[1].claims:
            del db.write
            happen()
        return result

    db.write = watched


async def test_a_call_that_outlasts_the_lease_is_made_once_and_so_is_a_reminder_long_after(tidings, gateway, world):
    id, _ = await caught_in_a_call(tidings, gateway, "orders")
    await tidings.text("reminder", send_at="2027-01-13T13:00:00Z")
    await world.start(WORKER)

    await world.advance("40s", step="2s")
    assert await tidings.fate(id) == ("sending", None)
    gateway.release()
    await world.advance("2h", step="30m")

    assert gateway.texts == ["orders", "reminder"]
    assert len(gateway.calls) == 2


@pytest.mark.parametrize(("kind", "status", "calls"), [("orders", "sent", 2), ("marketing", "uncertain", 1)])
async def test_a_dead_workers_claim_lapses_by_time_alone(tidings, gateway, world, kind, status, calls):
    id, dead = await caught_in_a_call(tidings, gateway, kind)
    with cut_off(dead):
        await world.start(WORKER)
        await world.advance("9s", step="3s")
        assert (await tidings.fate(id), len(gateway.calls)) == (("sending", None), 1)

        await world.advance("3s", step="1s")
        ended = await delivery(tidings, id)
        assert ended["status"] == status
        assert [call.data["id"] for call in gateway.calls] == [ended["id"]] * calls


@pytest.mark.parametrize("late_answer", [503, 422, 410])
async def test_a_late_failure_cannot_overwrite_a_newer_attempt(tidings, gateway, world, late_answer):
    id, slow = await caught_in_a_call(tidings, gateway, "orders")
    with cut_off(slow):
        gateway.release(late_answer)
        gateway.answer = HANG
        await world.start(WORKER, providers=PATIENT)
        await world.advance("12s", step="2s")
    await world.advance("2s")
    assert (await tidings.fate(id), len(gateway.calls)) == (("sending", None), 2)

    gateway.release()
    assert await tidings.fate(id) == ("sent", None)


@pytest.mark.parametrize(("kind", "meanwhile"), [("orders", "retrying"), ("marketing", "uncertain")])
async def test_a_late_success_settles_it_and_stops_further_attempts(tidings, gateway, world, kind, meanwhile):
    id, slow = await caught_in_a_call(tidings, gateway, kind)
    with cut_off(slow):
        gateway.release()
        await world.advance("12s", step="2s")
        assert await tidings.fate(id) == (meanwhile, None)
    await world.advance("1m", step="30s")

    assert (await tidings.fate(id), len(gateway.calls)) == (("sent", None), 1)


async def test_a_late_success_stands_when_the_newer_attempt_fails(tidings, gateway, world):
    id, slow = await caught_in_a_call(tidings, gateway, "orders")
    with cut_off(slow):
        gateway.release()
        gateway.answer = HANG
        await world.start(WORKER, providers=PATIENT)
        await world.advance("12s", step="2s")
    await world.advance("2s")
    gateway.release(503)
    await world.advance("1m")

    assert (await tidings.fate(id), len(gateway.calls)) == (("sent", None), 2)


async def test_late_word_that_it_never_left_sends_an_uncertain_delivery_after_all(tidings, gateway, world):
    id, slow = await caught_in_a_call(tidings, gateway, "marketing")
    with cut_off(slow):
        gateway.release(503)
        await world.advance("12s", step="2s")
        assert await tidings.fate(id) == ("uncertain", None)
    await world.advance("6s", step="2s")

    assert (await tidings.fate(id), gateway.texts) == (("sent", None), ["marketing"])


async def test_after_the_store_was_away_results_land_before_anything_is_reaped(tidings, gateway, world):
    id, worker = await caught_in_a_call(tidings, gateway, "marketing")
    with cut_off(worker):
        with cut_off(tidings):
            gateway.release()
            await world.advance("1m", step="20s")
        await world.advance("4s", step="2s")
    await world.advance("12s", step="2s")

    assert [entry["event"] for entry in (await tidings.read(id))["timeline"]][-2:] == ["sending", "sent"]


async def test_a_call_that_has_not_started_within_a_second_is_released_and_checked_again(tidings, gateway, world):
    await after_its_next_claim(await world.start(WORKER), lambda: world.clock.advance("1500ms"))
    id = await tidings.text("offer", expires_in="1500ms", kind="marketing")
    await world.advance("500ms")

    assert [entry["event"] for entry in (await tidings.read(id))["timeline"]][-3:] == ["sending", "queued", "expired"]
    assert ((await delivery(tidings, id))["attempts"], gateway.calls) == (0, [])


async def test_a_graceful_stop_finishes_its_calls_and_starts_no_more(tidings, gateway, world):
    id, worker = await caught_in_a_call(tidings, gateway, "marketing")
    [behind] = await to_each(tidings, [1], "marketing")
    stopping = asyncio.create_task(worker.stop())
    await until(worker.service.stopping.is_set)
    gateway.release()
    await stopping

    assert [await tidings.fate(each) for each in (id, behind)] == [("sent", None), ("queued", None)]


@pytest.mark.parametrize("kind", ["orders", "marketing"])
async def test_an_inbox_item_is_written_once_though_its_worker_froze_before_recording_it(tidings, world, kind):
    slow = await world.start(WORKER, channels=INBOX)
    with ExitStack() as frozen:
        await after_its_next_claim(slow, lambda: frozen.enter_context(cut_off(slow)))
        id = await tidings.send(user="ada", kind=kind, content={"inbox": {"title": "Hello", "text": "there"}})
        await world.advance("500ms")
        assert await tidings.fate(id) == ("sending", None)
        await world.start(WORKER, channels=INBOX)
        await world.advance("12s", step="2s")
        assert await tidings.fate(id) == ("delivered", None)
    await world.advance("2s")

    reader = await tidings.client((await tidings.post("/v1/users/ada/tokens"))["token"])
    assert [item["title"] for item in (await reader.get("/v1/me/inbox")).json()["items"]] == ["Hello"]
