"""Talking to a Kafka cluster: its settings, creating topics, publishing, and reading as one of a group.

A broker that is away stops nothing here. The client keeps trying, and says so in the log.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, Self, TypeVar

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from tidings.config import ConfigError
from tidings.config.settings import Kafka

T = TypeVar("T")

log = structlog.get_logger()

POLL_SECONDS = 0.1  # Also how long stopping takes.
PATIENCE_SECONDS = 3  # For a broker that does not answer, while starting or stopping.
COMPLAIN_EVERY_SECONDS = 30
LARGEST_RECORD = 16 * 2**20

# `client` may change these.
_DEFAULTS = {"client.id": "tidings", "log_level": 0, "reconnect.backoff.max.ms": 2000}
_READING = {
    "session.timeout.ms": 6000,  # The least that a broker allows by default. A dead node's work must resume in 15 s.
    "heartbeat.interval.ms": 500,
    "auto.commit.interval.ms": 1000,
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.min.messages": 10_000,
    "queued.max.messages.kbytes": 16_384,
    "topic.metadata.refresh.interval.ms": 10_000,
}
_PUBLISHING = {"linger.ms": 2, "message.timeout.ms": 10_000, "message.max.bytes": LARGEST_RECORD}
# It may not change these, on which the promises rest.
_OURS = ("bootstrap.servers", "group.id", "enable.auto.commit", "enable.auto.offset.store")


class Partition(NamedTuple):
    topic: str
    number: int

    @classmethod
    def of(cls, record: Message) -> Self:
        return cls(record.topic() or "", record.partition() or 0)


def offset_of(record: Message) -> int:
    return record.offset() or 0


def check(settings: Kafka, section: str) -> None:
    if taken := [name for name in _OURS if name in settings.properties]:
        raise ConfigError(f"Remove `{taken[0]}` from `{section}.client`: Tidings sets it.")
    try:  # Without a broker to connect to.
        Producer({"log_level": 0, **settings.properties})
    except (KafkaException, TypeError, ValueError) as error:
        raise ConfigError(f"`{section}.client`: {_cause(error)}. It takes librdkafka's properties.") from None


class Cluster:
    def __init__(self, settings: Kafka) -> None:
        self._settings = settings
        self._complained_at: dict[str, float] = {}

    def config(self, defaults: dict[str, Any]) -> dict[str, Any]:
        brokers = (self._settings.url or "").removeprefix("kafka://")
        ours = {"bootstrap.servers": brokers, "error_cb": lambda error: self.complain("kafka_unavailable", error)}
        return _DEFAULTS | defaults | self._settings.properties | ours

    def complain(self, event: str, error: object) -> None:
        if (now := time.monotonic()) >= self._complained_at.get(event, 0):
            self._complained_at[event] = now + COMPLAIN_EVERY_SECONDS
            log.warning(event, detail=_cause(error))

    @asynccontextmanager
    async def keeping(self, topics: Collection[str]) -> AsyncIterator[None]:
        """Create the topics that are missing: now if the broker answers, or else once it does."""

        async def keep_trying(created: bool) -> None:
            while not created:
                await asyncio.sleep(1)
                created = await asyncio.to_thread(self._create, topics)

        task = asyncio.create_task(keep_trying(await asyncio.to_thread(self._create, topics)))
        try:
            yield
        finally:
            task.cancel()

    def _create(self, topics: Collection[str]) -> bool:
        admin = AdminClient(self.config({}))
        try:
            missing = set(topics) - admin.list_topics(timeout=PATIENCE_SECONDS).topics.keys()
            new = [NewTopic(topic, self._settings.partitions) for topic in sorted(missing)]
            for creation in admin.create_topics(new, request_timeout=PATIENCE_SECONDS).values() if new else ():
                creation.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # Or else another node is starting too.
                self.complain("kafka_topics_not_created", error)
            return False
        return True


class Publisher:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        # A topic that the broker made by itself would have the wrong number of partitions.
        self._producer = Producer(cluster.config({**_PUBLISHING, "allow.auto.create.topics": False}))
        self._closing = False
        self.ends: dict[Partition, int] = {}  # Just past the last record that the broker has confirmed.

    @property
    def unconfirmed(self) -> int:
        return len(self._producer)

    def publish(self, topic: str, key: bytes, value: bytes) -> None:
        """For what can be lost."""
        try:
            self._producer.produce(topic, value, key, on_delivery=self._confirmed)
        except (BufferError, KafkaException) as error:
            self._cluster.complain("kafka_not_published", error)

    async def deliver(self, topic: str, key: bytes | None, value: bytes) -> KafkaError | None:
        """Wait for the broker's word. Returns what went wrong, if anything did."""
        loop, done = asyncio.get_running_loop(), asyncio.Event()
        errors: list[KafkaError | None] = []

        def report(error: KafkaError | None, record: Message) -> None:
            errors.append(error)
            loop.call_soon_threadsafe(done.set)

        try:
            self._producer.produce(topic, value, key, on_delivery=report)
        except KafkaException as error:
            return KafkaError(error.args[0].code())
        except BufferError:
            return KafkaError(KafkaError._QUEUE_FULL)
        await done.wait()
        return errors[0]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with ThreadPoolExecutor(1, "tidings-kafka-reports") as thread:
            reports = asyncio.wrap_future(thread.submit(self._hear_reports))
            try:
                yield
            finally:
                self._closing = True
                await reports

    def _hear_reports(self) -> None:
        while not self._closing:
            self._producer.poll(POLL_SECONDS)
        if self._producer.flush(PATIENCE_SECONDS):
            self._producer.purge()

    def _confirmed(self, error: KafkaError | None, record: Message) -> None:
        if error:
            self._cluster.complain("kafka_not_published", error)
        else:
            self.ends[Partition.of(record)] = offset_of(record) + 1


class Reader(ABC):
    """One member of a consumer group. Only offsets that were given to `done_before` are ever committed."""

    batch = 1000

    def __init__(self, cluster: Cluster, group: str, topics: Collection[str]) -> None:
        self.cluster, self._topics = cluster, sorted(topics)
        self.positions: dict[Partition, int] = {}  # How far each of its partitions has been read.
        self.paused: set[Partition] = set()
        self._revoked: list[Partition] = []
        self._stopping = False
        self._thread = ThreadPoolExecutor(1, "tidings-kafka-reader")
        fixed = {"group.id": group, "enable.auto.offset.store": False, "enable.partition.eof": True}
        cooperative = {"partition.assignment.strategy": "cooperative-sticky"}
        self._consumer = Consumer(cluster.config(_READING | cooperative) | fixed)

    @abstractmethod
    async def take(self, records: list[Message]) -> None:
        """Called after each poll, even one that brought nothing."""

    @abstractmethod
    def forget(self, partition: Partition) -> None:
        """It has moved to another member, which reads on from what was committed."""

    def finish(self) -> None:  # noqa: B027
        """The last chance to call `done_before`."""

    def done_before(self, offsets: dict[Partition, int]) -> None:
        if offsets:
            with suppress(KafkaException):  # Some have just moved.
                self._consumer.store_offsets(offsets=[TopicPartition(*each, at) for each, at in offsets.items()])

    async def pause_only(self, partitions: set[Partition]) -> None:
        """Polling goes on meanwhile, so that it stays in its group."""
        changes = (self._consumer.pause, partitions - self.paused), (self._consumer.resume, self.paused - partitions)
        for change, which in changes:
            if which:
                await self._on_thread(change, [TopicPartition(*each) for each in which])
        self.paused = partitions

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._consumer.subscribe(self._topics, on_revoke=self._on_revoke, on_lost=self._on_revoke)
        task = asyncio.create_task(self._read())
        try:
            yield
        finally:
            self._stopping = True
            await task
            self.finish()
            await self._on_thread(self._consumer.close)
            self._thread.shutdown()

    async def _read(self) -> None:
        while not self._stopping:
            try:
                await self._read_once()
            except Exception as error:
                log.error("stage_failed", stage=type(self).__name__, exc_info=error)
                await asyncio.sleep(1)

    async def _read_once(self) -> None:
        events = await self._on_thread(self._poll)
        while self._revoked:
            self.forget(partition := self._revoked.pop())
            self.positions.pop(partition, None)
            self.paused.discard(partition)
        records = []
        for event in events:
            if (error := event.error()) is None:
                records.append(event)
                self.positions[Partition.of(event)] = offset_of(event) + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                self.positions[Partition.of(event)] = offset_of(event)
            else:
                self.cluster.complain("kafka_not_read", error)
        await self.take(records)

    def _poll(self) -> list[Message]:
        # Waiting for a whole batch would hold the first of it back.
        first = self._consumer.poll(POLL_SECONDS)
        events = [] if first is None else [first, *self._consumer.consume(self.batch - 1, 0)]
        return [each for each in events if Partition.of(each) not in self._revoked or self._is_ours(each)]

    def _is_ours(self, record: Message) -> bool:
        return Partition.of(record) in {(each.topic, each.partition) for each in self._consumer.assignment()}

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._revoked += [Partition(each.topic, each.partition) for each in partitions]
        consumer.resume(partitions)  # Or else one that came back would still be paused.

    async def _on_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))


def _cause(error: object) -> str:
    inner = error.args[0] if isinstance(error, KafkaException) else error
    return inner.str() if isinstance(inner, KafkaError) else str(inner)
