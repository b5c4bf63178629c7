"""Work that is not transactional takes no connection and no lock that a login code needs."""

import asyncio
from urllib.parse import urlsplit

import pytest

from tests.store.test_postgres import held_open
from tests.support.clock import until
from tests.support.harness import ok
from tidings.model.ids import parse_id
from tidings.model.notifications import SendRequest
from tidings.model.parsing import convert
from tidings.pipeline.accept.intake import accept
from tidings.pipeline.send.accounts import Account
from tidings.pipeline.send.worker import Turn, take_turn
from tidings.service import Duties
from tidings.store.postgres.driver import WRITERS
from tidings.store.queries import deliveries, users

pytestmark = pytest.mark.store("postgres")

GUEST = {"user": None, "to": {"sms": "+12025550143"}}


def accepting(node, **fields):
    """A transaction that accepts and routes a text."""
    request = convert({"user": "ada", "content": {"sms": {"text": "held"}}} | fields, SendRequest)
    return lambda tx: accept(tx, node.service.runtime, [request])


async def a_code_passes(node, gateway, requests):
    """While these requests, enough to fill a priority's connections, wait for a lock."""
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    await until(lambda: node.service.runtime.db.read(lambda tx: tx.value(waiting) >= WRITERS, "bulk"))
    await node.text("code", kind="login", **GUEST)
    await until(lambda: "code" in gateway.texts)
    assert not any(each.done() for each in requests)


async def test_cancelling_what_bulk_work_has_in_hand_holds_up_no_code(tidings, gateway):
    await tidings.post("/v1/lanes/sms/bulk/pause")
    ids = [await tidings.text("offer", kind="marketing") for _ in range(WRITERS)]
    in_hand = [parse_id("ntf", id) + 1 for id in ids]

    async with held_open(tidings.service.runtime.db, lambda tx: deliveries.live(tx, in_hand), "bulk"):
        cancels = [asyncio.create_task(tidings.api.post(f"/v1/notifications/{id}/cancel")) for id in ids]
        await a_code_passes(tidings, gateway, cancels)

    assert [ok(await each)["status"] for each in cancels] == ["cancelled"] * WRITERS


@pytest.mark.parametrize("priority", ["transactional", "bulk"])
async def test_two_nodes_route_one_priority_at_once_and_a_cancel_waits_for_neither(world, tidings, priority):
    other = await world.start()
    await tidings.post(f"/v1/lanes/sms/{priority}/pause")

    async with held_open(other.service.runtime.db, accepting(other, priority=priority, **GUEST), priority):
        id = await tidings.text("routed meanwhile", priority=priority)
        assert len((await tidings.get(f"/v1/notifications/{id}"))["deliveries"]) == 1
        assert (await tidings.post(f"/v1/notifications/{id}/cancel"))["status"] == "cancelled"


async def test_an_erasure_needs_no_lock_that_routing_codes_takes(tidings):
    await tidings.read(await tidings.text("an old code", kind="login"))

    async with held_open(tidings.service.runtime.db, accepting(tidings, kind="login", **GUEST), "transactional"):
        ok(await tidings.api.delete("/v1/users/ada"))


async def test_workers_that_share_a_rate_take_their_turns_side_by_side(world, gateway):
    rated = {"providers": {"main": gateway.provider(rate="100/s")}}
    node, runtime = await world.start(**rated), (await world.start(Duties(roles=["api"]), **rated)).service.runtime
    turn = Turn(
        offers={"main": Account("main", runtime.settings.providers["main"], ["sms"]).offer}, lanes=runtime.every_lane
    )

    async with held_open(runtime.db, lambda tx: take_turn(tx, runtime, turn)):
        await node.text("meanwhile", **GUEST)
        await until(lambda: gateway.texts == ["meanwhile"])


async def test_unsubscribing_during_an_import_holds_up_no_code(tidings, gateway):
    await tidings.add_template("offer", "marketing", sms={"text": "{{ unsubscribe_url }}"})
    await tidings.send(user="ada", template="offer")
    await until(lambda: gateway.texts)
    link, click = urlsplit(gateway.texts[0]).path, {"List-Unsubscribe": "One-Click"}

    async with held_open(tidings.service.runtime.db, lambda tx: users.to_change(tx, ["ada"]), "bulk"):
        clicks = [asyncio.create_task(tidings.api.post(link, data=click)) for _ in range(WRITERS)]
        await a_code_passes(tidings, gateway, clicks)

    assert [(await each).status_code for each in clicks] == [200] * WRITERS
