import asyncio
import json
from contextlib import asynccontextmanager
from itertools import count

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

_prefixes = (f"test{number}" for number in count())


class Outsider:
    """What anyone else can see and do at the broker. Names that start with `prefix` are this test's own."""

    def __init__(self, broker, world):
        self.broker, self._world, self.prefix = broker, world, next(_prefixes)
        self._config = {"bootstrap.servers": broker.address, "log_level": 0}

    def lanes(self, **changes):
        return self.broker.shared_lanes() | {"prefix": self.prefix} | changes

    def topics(self):
        found = Producer(self._config).list_topics(timeout=30).topics
        return {name: len(topic.partitions) for name, topic in found.items() if name.startswith(f"{self.prefix}.")}

    async def publish(self, topic, *values):
        producer = Producer(self._config)
        for value in values:
            producer.produce(topic, value if isinstance(value, bytes) else json.dumps(value), b"key", partition=0)
        assert await asyncio.to_thread(producer.flush, 60) == 0

    async def records(self, topic):
        return await asyncio.to_thread(self._records, topic)

    async def committed(self, group, topic):
        """In partition 0."""
        with Consumer(self._config | {"group.id": group}) as consumer:
            [found] = await asyncio.to_thread(consumer.committed, [TopicPartition(topic, 0)], 60)
        return max(0, found.offset)

    @asynccontextmanager
    async def broker_away(self):
        await asyncio.to_thread(self.broker.stop)
        self._world.lanes.broker_is_away = True
        try:
            yield
        finally:
            await asyncio.to_thread(self.broker.start)
            self._world.lanes.broker_is_away = False

    def _records(self, topic):
        partitions = [TopicPartition(topic, number, 0) for number in range(self.topics()[topic])]
        with Consumer(self._config | {"group.id": "outsider", "enable.auto.commit": False}) as consumer:
            total = sum(consumer.get_watermark_offsets(each, 60)[1] for each in partitions)
            consumer.assign(partitions)
            return consumer.consume(total, 60) if total else []


@pytest.fixture
def kafka(kafka_broker, world):
    return Outsider(kafka_broker, world)
