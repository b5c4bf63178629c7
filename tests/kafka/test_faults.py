"""A Kafka client that fails for good is seen, and replaced."""

import asyncio
from contextlib import closing

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException
from structlog.testing import capture_logs

from tests.kafka.test_requests import Topic, text
from tests.operating.support import scrape
from tests.support.clock import until
from tidings.lanes.kafka import cluster

pytestmark = [pytest.mark.store("sqlite"), pytest.mark.timeout(300)]

NAMED = {"group.instance.id": "node-1"}
SMS_ALONE = {"email": None, "push": None}


@pytest.fixture(autouse=True)
def quick_replacement(monkeypatch):
    monkeypatch.setattr(cluster, "REPLACE_AFTER_SECONDS", 0.5, raising=False)


async def fence(node, kafka, group, topics, stage):
    """Another member joins under the node's `group.instance.id`, which is fatal for the node's."""
    config = {"bootstrap.servers": kafka.broker.address, "log_level": 0, "group.id": group, **NAMED}
    config |= {"partition.assignment.strategy": "cooperative-sticky", "session.timeout.ms": 6000}

    async def is_not_ready():
        return stage in (await node.api.get("/readyz")).text

    async def is_ready():
        return (await node.api.get("/readyz")).is_success

    with capture_logs() as logs, closing(Consumer(config | {"enable.auto.commit": False})) as twin:
        twin.subscribe(topics)
        await until(is_not_ready)
        assert (await scrape(node))("stage_failing", stage=stage) == 1
    assert any("fenced" in line.get("detail", "").lower() for line in logs if line["event"] == "stage_failed")
    await until(is_ready)


async def test_a_fatal_error_in_reading_lanes_fails_readiness_until_a_new_reader_works(world, kafka, gateway):
    node = await world.start(queue=kafka.lanes(client=NAMED), channels=SMS_ALONE)
    await node.add_user()
    await node.read(await node.text("before"))

    await fence(node, kafka, f"{kafka.prefix}.workers", sorted(kafka.topics()), "HintReader")

    await node.text("after")
    await until(lambda: gateway.texts == ["before", "after"])  # The clock stands still, so it came by Kafka.


async def test_a_fatal_error_in_reading_requests_loses_and_repeats_none(world, kafka, gateway):
    topic = Topic(world, kafka)
    node = await topic.start(client=NAMED)
    await topic.publish(text("before"))
    await until(lambda: gateway.texts)

    await fence(node, kafka, f"{kafka.prefix}.first.{topic.name}", [topic.name], "RequestReader")

    await topic.publish(text("after"))
    await topic.read_up_to(2)
    assert gateway.texts == ["before", "after"]


async def test_a_publisher_that_fails_is_replaced(world, kafka, gateway, monkeypatch):
    def fatal(*_):
        raise KafkaException(KafkaError(KafkaError._FATAL))

    node = await world.start(queue=kafka.lanes(), channels=SMS_ALONE)
    await node.add_user()
    publisher = node.service.runtime.lanes.publisher
    with monkeypatch.context() as patch:
        patch.setattr(cluster.Publisher, "_confirmed", fatal)
        await node.text("first")
        await until(lambda: publisher.failure)
    await until(lambda: not publisher.failure)

    assert await asyncio.wait_for(publisher.deliver(f"{kafka.prefix}.sms.bulk", None, b""), 30) is None


async def test_the_newer_group_protocol_works(world, kafka, gateway):
    topic, newer = Topic(world, kafka), {"group": {"protocol": "consumer"}}
    await topic.start(client=newer, queue=kafka.lanes(client=newer), channels=SMS_ALONE)
    await topic.publish(text("hello"))

    await until(lambda: gateway.texts == ["hello"], 60)
