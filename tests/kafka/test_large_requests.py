"""Requests from a topic share the budget for bodies with those that come over HTTP."""

import pytest

from tests.kafka.test_requests import Topic, text
from tests.support.clock import until
from tidings.pipeline.accept import bodies

pytestmark = pytest.mark.timeout(300)


async def test_large_records_wait_for_room_and_keep_their_order(world, kafka, gateway, monkeypatch, capsys):
    monkeypatch.setattr(bodies, "WAIT_SECONDS", 0)
    topic = Topic(world, kafka)
    budget = (await topic.start()).service.intake.bodies
    async with budget.holding(bodies.CEILINGS[-1]):
        await topic.publish(*(text(str(n), data={"a": "x" * 262_100}) for n in range(9)))
        await until(lambda: "large requests" in "".join(capsys.readouterr()), 60)
        assert gateway.texts == []
    await topic.read_up_to(9)

    assert (gateway.texts, await topic.rejects(), budget.used) == (list("012345678"), [], 0)
