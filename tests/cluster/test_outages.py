"""The database goes away and comes back, and nothing needs a restart."""

import asyncio
from collections import Counter

import pytest

from tests.support.clock import until
from tests.support.gateway import HANG
from tests.support.harness import problem
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.store("postgres")


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_calls_in_flight_are_recorded_on_return_and_the_rest_wait(world, tidings, gateway, postgres_server, mode):
    gateway.answer = HANG
    ids = [await tidings.text(text, kind="marketing") for text in ("in flight", "waiting")]
    await world.settle()

    await asyncio.to_thread(postgres_server.stop, mode)
    try:
        gateway.answer = 200
        gateway.release()
        await until(lambda: not tidings.service.worker.calls)
        await world.advance("1m", step="10s")
        refused = await tidings.api.post("/v1/notifications", json={"user": "ada", "content": {"sms": {"text": "no"}}})
        assert gateway.texts == ["in flight"]
    finally:
        await asyncio.to_thread(postgres_server.start)
    await world.advance("30s", step="1s")

    assert PASSWORD not in problem(refused, 503)
    assert "retry-after" in refused.headers
    assert [await tidings.fate(id) for id in ids] == [("sent", None)] * 2
    assert gateway.texts == ["in flight", "waiting"]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_a_restart_under_load_loses_nothing_and_sends_nothing_twice(world, gateway, postgres_server, mode):
    nodes = [await world.start(), await world.start()]
    answers, restarted = Counter(), asyncio.Event()

    async def keep_sending(node, user):
        accepted = since_restart = 0
        while since_restart < 5:
            request = {"user": {"id": user, "phone": "+12025550142"}, "content": {"sms": {"text": str(accepted)}}}
            reply = await node.api.post("/v1/notifications", json=request | {"idempotency_key": f"{user}/{accepted}"})
            answers[reply.status_code] += 1
            accepted += reply.status_code == 202
            since_restart += reply.status_code == 202 and restarted.is_set()
        return accepted

    senders = asyncio.gather(*(keep_sending(nodes[n % 2], f"u{n}") for n in range(6)))
    await until(lambda: len(gateway.calls) >= 30)
    await asyncio.to_thread(postgres_server.stop, mode)
    try:
        await until(lambda: answers[503])
    finally:
        await asyncio.to_thread(postgres_server.start)
        restarted.set()
    totals = await senders
    await world.advance("30s", step="1s")

    assert answers.keys() == {202, 503}
    for n, total in enumerate(totals):
        assert [int(each["content"]["text"]) for each in gateway.taken if each["user"] == f"u{n}"] == list(range(total))
