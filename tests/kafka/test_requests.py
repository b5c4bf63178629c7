"""Requests from a topic. Unless `--store kafka` says otherwise, the lanes here are the store's."""

import asyncio
import json

import pytest

from tests.support.clock import until

pytestmark = pytest.mark.timeout(300)


def text(words, **request):
    return {"user": "ada", "content": {"sms": {"text": words}}, **request}


class Topic:
    def __init__(self, world, kafka):
        self._world, self._kafka = world, kafka
        self.name, self._rejects = f"{kafka.prefix}.requests", f"{kafka.prefix}.rejects"

    async def start(self, group="first", client=(), **sections):
        self._group = f"{self._kafka.prefix}.{group}"
        requests = {"url": self._kafka.broker.url, "topics": [self.name], "rejects": self._rejects, "partitions": 1}
        node = await self._world.start(requests=requests | {"group": self._group, "client": dict(client)}, **sections)
        await node.add_user()
        return node

    async def publish(self, *values):
        await self._kafka.publish(self.name, *values)

    async def read_up_to(self, offset):
        async def has_been():
            return await self._kafka.committed(f"{self._group}.{self.name}", self.name) == offset

        await until(has_been, 60)
        await self._world.settle()

    async def rejects(self):
        return [json.loads(each.value()) for each in await self._kafka.records(self._rejects)]


@pytest.fixture
def topic(world, kafka):
    return Topic(world, kafka)


async def test_records_are_sent_in_order_and_not_again_when_redelivered(topic, gateway):
    node = await topic.start()
    await topic.publish(text("one"), text("one"), text("two", idempotency_key="k"), text("two", idempotency_key="k"))
    await topic.read_up_to(4)
    await node.stop()

    await topic.start(group="from-the-beginning")
    await topic.read_up_to(4)

    assert gateway.texts == ["one", "one", "two"]
    assert await topic.rejects() == []


async def test_a_refused_record_goes_to_the_rejects_with_its_problem(topic, gateway):
    await topic.start()
    await topic.publish(b"{", text("123456", user="nobody"), text("fine"), b"")
    await topic.read_up_to(4)

    rejects = await topic.rejects()
    assert [(each["topic"], each["offset"], each["error"]["code"]) for each in rejects] == [
        (topic.name, 0, "malformed"),
        (topic.name, 1, "unknown_user"),
        (topic.name, 3, "malformed"),
    ]
    assert "123456" not in str(rejects)
    assert gateway.texts == ["fine"]


async def test_a_full_lane_pauses_the_topic(topic, gateway):
    node = await topic.start(queue={"refuse_bulk_at": 2})
    await node.post("/v1/lanes/sms/bulk/pause")
    await topic.publish(*(text(str(n), kind="marketing") for n in range(4)), b"{")
    await topic.read_up_to(2)

    await node.post("/v1/lanes/sms/bulk/resume")
    await topic.read_up_to(5)

    assert gateway.texts == ["0", "1", "2", "3"]
    assert [each["offset"] for each in await topic.rejects()] == [4]


@pytest.mark.store("postgres")
async def test_a_store_that_is_away_pauses_the_topic(topic, gateway, postgres_server, capsys):
    await topic.start()
    await asyncio.to_thread(postgres_server.stop)
    try:
        await topic.publish(text("patient"))
        await until(lambda: "requests_paused" in "".join(capsys.readouterr()), 60)
    finally:
        await asyncio.to_thread(postgres_server.start)
    await topic.read_up_to(1)

    assert gateway.texts == ["patient"]
    assert await topic.rejects() == []
