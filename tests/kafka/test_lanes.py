"""What is particular to Kafka lanes. All that they share with table lanes is in `pytest --store kafka`."""

import pytest

from tests.support.clock import until
from tests.support.gateway import HANG
from tests.support.kafka import SASL, SASL_PASSWORD
from tidings.lanes.kafka import lanes as kafka_lanes
from tidings.service import Duties

pytestmark = [pytest.mark.store("postgres"), pytest.mark.timeout(300)]

SMS_ALONE = {"email": None, "push": None}


def texts(count, **request):
    return [
        {"user": {"id": f"u{n}", "phone": "+12025550142"}, "content": {"sms": {"text": str(n)}}, **request}
        for n in range(count)
    ]


@pytest.fixture
def start(world, kafka):
    async def start(duties=None, concurrency=128, **queue):
        providers = {"main": {"concurrency": concurrency, "timeout": "5m"}}
        return await world.start(duties, queue=kafka.lanes(**queue), channels=SMS_ALONE, providers=providers)

    return start


async def test_each_lane_gets_a_topic_that_carries_only_ids_keyed_by_user(start, kafka, gateway):
    node = await start(partitions=3)
    ids = await node.send_batch(texts(2) * 2)
    deliveries = [(await node.read(id))["deliveries"][0]["id"] for id in ids]

    assert kafka.topics() == {f"{kafka.prefix}.sms.{each}": 3 for each in ("transactional", "default", "bulk")}
    keys = {each.value().decode(): each.key() for each in await kafka.records(f"{kafka.prefix}.sms.default")}
    assert keys.keys() == set(deliveries)
    assert keys[deliveries[0]] == keys[deliveries[2]] != keys[deliveries[1]]
    assert len(gateway.taken) == 4


async def test_repeated_and_foreign_records_send_nothing(start, kafka, gateway):
    node, topic = await start(partitions=1), f"{kafka.prefix}.sms.default"
    await node.send_batch(texts(1))
    await node.world.settle()
    await kafka.publish(topic, gateway.taken[0]["id"].encode(), b"dlv_0000000000000001", b"\xff", b"")

    async def all_read():
        return await kafka.committed(f"{kafka.prefix}.workers", topic) == 5

    await until(all_read)
    assert len(gateway.calls) == 1


async def test_offsets_are_committed_only_past_what_is_claimed(start, kafka, gateway, world):
    gateway.answer = lambda data: HANG if len(gateway.calls) == 6 else 200
    node = await start(partitions=1, concurrency=1)
    await node.send_batch(texts(10))
    await world.settle()
    node.service.wind_down()
    gateway.release()
    await node.stop()

    assert await kafka.committed(f"{kafka.prefix}.workers", f"{kafka.prefix}.sms.default") == 6
    await start(partitions=1)
    await world.settle()
    assert sorted(gateway.texts) == list("0123456789")


async def test_a_partition_that_moves_after_6_of_10_records_gives_10_sends(start, gateway, world):
    # The newcomer takes the one lane that it serves, since the first consumer holds all three.
    gateway.answer = lambda data: HANG if len(gateway.calls) == 6 else 200
    first = await start(partitions=1, concurrency=1)
    ids = await first.send_batch(texts(10))
    await world.settle()
    assert len(gateway.calls) == 6

    await start(Duties(priorities=["default"]), partitions=1)
    await until(lambda: len(gateway.calls) == 10)
    gateway.release()
    await first.send_batch(texts(1, kind="login"))

    assert [await first.fate(id) for id in ids] == [("sent", None)] * 10
    assert sorted(gateway.texts) == list("00123456789")


async def test_a_backlog_waits_in_its_topic_and_holds_up_no_login_code(start, gateway, world, monkeypatch):
    monkeypatch.setattr(kafka_lanes, "HAND", 10)
    node = await start()
    await node.post("/v1/lanes/sms/bulk/pause")
    await node.send_batch(texts(60, kind="marketing"))
    await world.settle()
    await node.text("code", user=None, to={"sms": "+12025550142"}, kind="login")
    await world.settle()
    assert gateway.texts == ["code"]
    await until(lambda: node.service.runtime.lanes.reader.paused)

    await node.post("/v1/lanes/sms/bulk/resume")
    await until(lambda: len(gateway.calls) == 61)


async def test_what_was_never_published_leaves_from_the_store(start, gateway, world):
    before = await world.start(Duties(roles=["api", "router"]))
    await before.send_batch(texts(3))
    await world.settle()
    await before.stop()

    await start()
    await world.settle()
    assert gateway.texts == []
    await world.advance("1s")
    assert sorted(gateway.texts) == ["0", "1", "2"]


async def test_work_leaves_while_the_broker_is_away_and_through_it_on_its_return(start, kafka, gateway, world):
    async with kafka.broker_away():
        node = await start()
        await node.send_batch(texts(1, kind="login"))
        await world.advance("1s")
        assert gateway.texts == ["0"]
    await until(lambda: len(node.service.runtime.lanes.reader.positions) == 6, 100)

    await node.send_batch(texts(2))
    await world.settle()  # The clock stands still, so only their hints can bring these.
    assert sorted(gateway.texts) == ["0", "0", "1"]


async def test_a_node_that_loses_its_broker_keeps_sending_and_can_be_stopped(start, kafka, gateway, world):
    node = await start()
    await node.send_batch(texts(1))
    await world.settle()
    async with kafka.broker_away():
        await node.send_batch(texts(2, kind="login"))
        await world.advance("1s")
        await node.stop()
    assert sorted(gateway.texts) == ["0", "0", "1"]


async def test_sasl_settings_are_passed_through(start, kafka, gateway, world):
    node = await start(
        url=f"kafka://127.0.0.1:{kafka.broker.sasl_port}", client=SASL | {"sasl": {"password": SASL_PASSWORD}}
    )
    await node.send_batch(texts(1))
    await world.settle()
    assert gateway.texts == ["0"]
