import asyncio

import pytest

from tests.operating.support import scrape
from tests.support.clock import until
from tests.support.harness import problem
from tidings.model.problems import Unavailable
from tidings.pipeline.route.scheduler import Scheduler
from tidings.pipeline.send.worker import Worker
from tidings.service import Duties


class Panic(BaseException):
    """Like the one that a library written in Rust raises."""


async def statuses(node):
    client = await node.client()
    return [(await client.get(path)).status_code for path in ("/healthz", "/readyz")]


@pytest.mark.parametrize("role", ["api", "router", "scheduler", "worker"])
async def test_a_node_of_any_role_answers_for_its_health_and_its_metrics(world, role):
    node = await world.start(Duties(roles=[role]))
    assert await statuses(node) == [200, 200]
    assert (await scrape(node))("lane_depth", channel="sms", priority="bulk") == 0
    problem(await (await node.client()).get("/metrics"), 401)


@pytest.mark.parametrize("error", [ValueError, Panic, asyncio.CancelledError])
async def test_a_stage_that_raises_is_reported_and_carries_on(world, tidings, gateway, monkeypatch, error):
    async def broken(self):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(Worker, "step", broken)
        await tidings.text("late")
        await world.settle()
        assert await statuses(tidings) == [200, 503]
        assert "Worker" in problem(await tidings.api.get("/readyz"), 503)
        assert (await scrape(tidings))("stage_failing", stage="Worker") == 1
    await world.advance("1s")
    assert gateway.texts == ["late"]
    assert await statuses(tidings) == [200, 200]


async def test_a_stage_that_hangs_asks_for_a_restart(world, tidings, monkeypatch):
    entered, freed = asyncio.Event(), asyncio.Event()

    async def hanging(self):
        entered.set()
        await freed.wait()

    monkeypatch.setattr(Worker, "step", hanging)
    await tidings.text("stuck")
    await entered.wait()
    try:
        assert await statuses(tidings) == [200, 200]
        world.clock.advance("6m")
        assert "Worker" in problem(await tidings.api.get("/healthz"), 503)
    finally:
        freed.set()


async def test_a_stage_that_has_ended_asks_for_a_restart(tidings):
    next(loop for loop in tidings.service.loops if isinstance(loop, Scheduler)).stop()
    await until(tidings.service.stopped_stages)
    assert await statuses(tidings) == [503, 503]


async def test_a_store_that_is_away_takes_the_node_out_of_service_without_a_restart(tidings, monkeypatch):
    async def away(*_):
        raise Unavailable("The store is away.")

    monkeypatch.setattr(tidings.service.runtime.db, "read", away)
    assert await statuses(tidings) == [200, 503]


async def test_a_node_that_is_stopping_is_not_ready(tidings):
    tidings.service.wind_down()
    assert await statuses(tidings) == [200, 503]
