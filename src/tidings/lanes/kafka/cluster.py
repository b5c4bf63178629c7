"""Talking to a Kafka cluster: its settings, creating topics, publishing, and reading as one of a group.

A broker that is away stops nothing here. The client keeps trying, and says so in the log. A client that meets
a fatal error never works again, so it is replaced, and has a `failure` until the new one works.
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
REPLACE_AFTER_SECONDS = 5
WELL_AFTER_SECONDS = 30  # For a new reader that is given no partitions, and so no other sign.
LARGEST_RECORD = 16 * 2**20

# `client` may change these.
_DEFAULTS = {"client.id": "tidings", "log_level": 0, "reconnect.backoff.max.ms": 2000}
_CLASSIC_GROUP = {  # With `group.protocol = "consumer"` the broker decides these, and the client refuses them.
    "session.timeout.ms": 6000,  # The least that a broker allows by default. A dead node's work must resume in 15 s.
    "heartbeat.interval.ms": 500,
    "partition.assignment.strategy": "cooperative-sticky",
}
_READING = {
    "auto.commit.interval.ms": 1000,
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.min.messages": 10_000,
    "queued.max.messages.kbytes": 16_384,
    "topic.metadata.refresh.interval.ms": 10_000,
}
_PUBLISHING = {
    "linger.ms": 2,
    "message.timeout.ms": 10_000,
    "message.max.bytes": LARGEST_RECORD,
    "allow.auto.create.topics": False,  # A topic that the broker made by itself would have too few partitions.
}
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
    try:  # Each kind of client refuses other combinations. Without brokers, neither connects.
        Producer(_DEFAULTS | _PUBLISHING | settings.properties)
        Consumer(_DEFAULTS | _reading(settings, "check") | settings.properties).close()
    except (KafkaException, TypeError, ValueError) as error:
        raise ConfigError(f"`{section}.client`: {_cause(error)}. It takes librdkafka's properties.") from None


def _reading(settings: Kafka, group: str) -> dict[str, Any]:
    is_classic = str(settings.properties.get("group.protocol", "classic")).lower() == "classic"
    fixed = {"group.id": group, "enable.auto.offset.store": False}
    return _READING | (_CLASSIC_GROUP if is_classic else {}) | fixed


class Cluster:
    def __init__(self, settings: Kafka) -> None:
        self._settings = settings
        self._complained_at: dict[str, float] = {}

    def config(self, defaults: dict[str, Any]) -> dict[str, Any]:
        brokers = (self._settings.url or "").removeprefix("kafka://")
        ours = {"bootstrap.servers": brokers, "error_cb": lambda error: self.complain("kafka_unavailable", error)}
        return _DEFAULTS | defaults | self._settings.properties | ours

    def consumer(self, group: str) -> Consumer:
        return Consumer(self.config(_reading(self._settings, group)) | {"enable.partition.eof": True})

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
        try:
            admin = AdminClient(self.config({}))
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
        self._producer = Producer(cluster.config(_PUBLISHING))
        self.failure: BaseException | None = None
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
            try:
                if self.failure:
                    self._replace_producer()
                self._producer.poll(POLL_SECONDS)
            except Exception as error:
                self.failure = _report(self, error)
                time.sleep(1)
        if self._producer.flush(PATIENCE_SECONDS):
            self._producer.purge()

    def _replace_producer(self) -> None:
        old, self._producer = self._producer, Producer(self._cluster.config(_PUBLISHING))
        self.failure = None
        old.purge()
        old.flush(PATIENCE_SECONDS)  # So that whoever waits in `deliver` is told.

    def _confirmed(self, error: KafkaError | None, record: Message) -> None:
        if error:
            self._cluster.complain("kafka_not_published", error)
        else:
            self.ends[Partition.of(record)] = offset_of(record) + 1


class Reader(ABC):
    """One member of a consumer group. Only offsets that were given to `done_before` are ever committed."""

    batch = 1000

    def __init__(self, cluster: Cluster, group: str, topics: Collection[str]) -> None:
        self.cluster, self._group, self._topics = cluster, group, sorted(topics)
        self.failure: BaseException | None = None
        self._well_at = 0.0  # Until then, a read that works does not clear `failure`.
        self.positions: dict[Partition, int] = {}  # How far each of its partitions has been read.
        self.paused: set[Partition] = set()
        self._revoked: list[Partition] = []
        self._stopping = False
        self._thread = ThreadPoolExecutor(1, "tidings-kafka-reader")
        self._consumer = cluster.consumer(group)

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
        self._subscribe()
        task = asyncio.create_task(self._read())
        try:
            yield
        finally:
            self._stopping = True
            await task
            self.finish()
            await self._on_thread(_close, self._consumer)
            self._thread.shutdown()

    def _subscribe(self) -> None:
        self._consumer.subscribe(
            self._topics, on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_revoke
        )

    async def _read(self) -> None:
        is_broken = False
        while not self._stopping:
            try:
                if is_broken:
                    await self._replace_consumer()
                    is_broken = False
                await self._read_once()
            except Exception as error:
                self.failure = _report(self, error)
                is_broken = is_broken or (isinstance(error, KafkaException) and _is_fatal(error.args[0]))
                await self._rest(REPLACE_AFTER_SECONDS if is_broken else 1)
            else:
                if self.failure and time.monotonic() >= self._well_at:
                    log.info("stage_recovered", stage=type(self).__name__)
                    self.failure = None

    async def _rest(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self._stopping and time.monotonic() < until:
            await asyncio.sleep(POLL_SECONDS)

    async def _replace_consumer(self) -> None:
        """The new one reads on from what was committed, as another member would."""
        old, self._consumer = self._consumer, self.cluster.consumer(self._group)
        await self._on_thread(_close, old)
        self._revoked += self.positions
        self._forget_revoked()
        self._well_at = time.monotonic() + WELL_AFTER_SECONDS
        self._subscribe()

    def _forget_revoked(self) -> None:
        while self._revoked:
            self.forget(partition := self._revoked.pop())
            self.positions.pop(partition, None)
            self.paused.discard(partition)

    async def _read_once(self) -> None:
        events = await self._on_thread(self._poll)
        self._forget_revoked()
        records = []
        for event in events:
            if (error := event.error()) is None:
                records.append(event)
                self.positions[Partition.of(event)] = offset_of(event) + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                self.positions[Partition.of(event)] = offset_of(event)
            elif _is_fatal(error):
                raise KafkaException(error)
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

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._well_at = 0

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._revoked += [Partition(each.topic, each.partition) for each in partitions]
        consumer.resume(partitions)  # Or else one that came back would still be paused.

    async def _on_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))


def _close(consumer: Consumer) -> None:
    with suppress(KafkaException):  # After a fatal error it cannot say goodbye to its group.
        consumer.close()


def _is_fatal(error: KafkaError) -> bool:
    return error.fatal() or error.code() == KafkaError._FATAL


def _report(stage: object, error: Exception) -> Exception:
    """Kafka's own errors hold no user's text, so their words can be logged."""
    said = {"detail": _cause(error)} if isinstance(error, KafkaException) else {}
    log.error("stage_failed", stage=type(stage).__name__, exc_info=error, **said)
    return error


def _cause(error: object) -> str:
    inner = error.args[0] if isinstance(error, KafkaException) else error
    return inner.str() if isinstance(inner, KafkaError) else str(inner)
