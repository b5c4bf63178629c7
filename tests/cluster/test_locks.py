"""Work that is not transactional takes no connection and no lock that a login code needs."""

import asyncio
from urllib.parse import urlsplit

import pytest

from tests.store.test_postgres import held_open
from tests.support.clock import until
from tests.support.harness import ok
from tidings.pipeline.routing.router import route_next
from tidings.service import Duties
from tidings.store import users
from tidings.store.postgres import WRITERS

pytestmark = pytest.mark.store("postgres")

GUEST = {"user": None, "to": {"sms": "+12025550143"}}


@pytest.fixture
async def api(world):
    """A node with no router, so that a test can stop one in mid-batch."""
    node = await world.start(Duties(roles=["api", "worker"]))
    await node.add_user()
    return node


async def route(node, priority):
    core = node.service.core
    return await core.db.write(lambda tx: route_next(tx, core, priority), priority)


def router_at_work(node, priority):
    core = node.service.core
    return held_open(core.db, lambda tx: route_next(tx, core, priority), priority)


async def a_code_passes(node, gateway, requests):
    """While these requests, enough to fill a priority's connections, wait for a lock."""
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    await until(lambda: node.service.core.db.read(lambda tx: tx.value(waiting) >= WRITERS, "bulk"))
    await node.text("code", kind="login", **GUEST)
    await route(node, "transactional")
    await until(lambda: "code" in gateway.texts)
    assert not any(each.done() for each in requests)


async def test_cancelling_what_the_bulk_router_has_in_hand_holds_up_no_code(api, gateway):
    await api.post("/v1/lanes/sms/bulk/pause")
    ids = [await api.text("offer", kind="marketing") for _ in range(WRITERS)]

    async with router_at_work(api, "bulk"):
        cancels = [asyncio.create_task(api.api.post(f"/v1/notifications/{id}/cancel")) for id in ids]
        await a_code_passes(api, gateway, cancels)

    assert [ok(await each)["status"] for each in cancels] == ["cancelled"] * WRITERS


@pytest.mark.parametrize("priority", ["transactional", "bulk"])
async def test_a_cancel_waits_for_no_router_that_has_other_work(api, priority):
    await api.post(f"/v1/lanes/sms/{priority}/pause")
    routed = await api.text("routed", priority=priority)
    await route(api, priority)
    await api.text("in the router's hands", priority=priority, **GUEST)

    async with router_at_work(api, priority):
        for id in (routed, await api.text("not routed", priority=priority)):
            assert (await api.post(f"/v1/notifications/{id}/cancel"))["status"] == "cancelled"


async def test_an_erasure_needs_no_lock_that_routing_codes_takes(api):
    await api.text("an old code", kind="login")
    await route(api, "transactional")
    await api.text("a new code", kind="login", **GUEST)

    async with router_at_work(api, "transactional"):
        ok(await api.api.delete("/v1/users/ada"))


async def test_unsubscribing_during_an_import_holds_up_no_code(api, gateway):
    await api.add_template("offer", "marketing", sms={"text": "{{ unsubscribe_url }}"})
    await api.send(user="ada", template="offer")
    await route(api, "bulk")
    await until(lambda: gateway.texts)
    link, click = urlsplit(gateway.texts[0]).path, {"List-Unsubscribe": "One-Click"}

    async with held_open(api.service.core.db, lambda tx: users.to_change(tx, ["ada"]), "bulk"):
        clicks = [asyncio.create_task(api.api.post(link, data=click)) for _ in range(WRITERS)]
        await a_code_passes(api, gateway, clicks)

    assert [(await each).status_code for each in clicks] == [200] * WRITERS
