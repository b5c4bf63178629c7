"""Requests from a Kafka topic, in the API's JSON. An offset is committed once its record is stored or refused."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

import msgspec
import structlog
from confluent_kafka import Message
from msgspec import Struct

from tidings.config.settings import Requests
from tidings.lanes.base import Stage
from tidings.lanes.kafka.cluster import Cluster, Partition, Publisher, Reader, offset_of
from tidings.model.notifications import Accepted, SendRequest
from tidings.model.parsing import decode
from tidings.model.problems import Overloaded, Problem, ProblemDocument
from tidings.model.sizes import parts

log = structlog.get_logger()

Submit = Callable[[Sequence[SendRequest], int], Awaitable[list[Accepted | Problem]]]
Holding = Callable[[int], AbstractAsyncContextManager[None]]  # Counts bytes in the budget for bodies in flight.

RETRY_SECONDS = 1


class Reject(Struct):
    """It points to the request rather than copying it, which could hold a login code or be too large to publish."""

    error: ProblemDocument
    topic: str
    partition: int
    offset: int


@asynccontextmanager
async def reading_requests(settings: Requests, submit: Submit, holding: Holding) -> AsyncIterator[list[Stage]]:
    cluster = Cluster(settings)
    publisher = Publisher(cluster)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(cluster.keeping([*settings.topics, settings.rejects]))
        await stack.enter_async_context(publisher.running())
        # A reader each, so that a topic of login codes never waits for another.
        readers = [RequestReader(cluster, settings, topic, publisher, submit, holding) for topic in settings.topics]
        for reader in readers:
            await stack.enter_async_context(reader.running())
        yield [publisher, *readers]


class RequestReader(Reader):
    batch = 250

    def __init__(
        self, cluster: Cluster, settings: Requests, topic: str, publisher: Publisher, submit: Submit, holding: Holding
    ) -> None:
        super().__init__(cluster, f"{settings.group}.{topic}", [topic])
        self._rejects, self._publisher, self._submit, self._holding = settings.rejects, publisher, submit, holding
        self._held: defaultdict[Partition, list[Message]] = defaultdict(list)
        self._retry_at: dict[Partition, float] = {}

    async def take(self, records: list[Message]) -> None:
        for record in records:
            self._held[Partition.of(record)].append(record)
        due = [each for each in self._held if self._retry_at.get(each, 0) <= time.monotonic()]
        await asyncio.gather(*map(self._work_through, due))
        await self.pause_only(set(self._held))

    def forget(self, partition: Partition) -> None:
        self._held.pop(partition, None)

    async def _work_through(self, partition: Partition) -> None:
        """From the first record that has to wait, all are tried again. Their keys make that harmless."""
        records, done = self._held[partition], 0
        try:
            for part in parts(records, len):
                async with self._holding(size := sum(map(len, part))):
                    done += (settled := await self._settle(part, size))
                if settled < len(part):
                    break
        except Overloaded as problem:
            self.cluster.complain("requests_paused", problem.detail)
        except Exception as error:
            log.error("stage_failed", stage=type(self).__name__, exc_info=error)
        if done:
            self.done_before({partition: offset_of(records[done - 1]) + 1})
            del records[:done]
        if records:
            self._retry_at[partition] = time.monotonic() + RETRY_SECONDS
        else:
            del self._held[partition]

    async def _settle(self, records: Sequence[Message], size: int) -> int:
        """Returns how many, from the first on, need no more attention."""
        items = [_request(record) for record in records]
        answers = iter(await self._submit([item for item in items if isinstance(item, SendRequest)], size))
        results = [item if isinstance(item, Problem) else next(answers) for item in items]
        problems = {index: result for index, result in enumerate(results) if isinstance(result, Problem)}
        done = next((index for index, problem in problems.items() if problem.retry_after), len(records))
        if done < len(records):
            self.cluster.complain("requests_paused", problems[done].detail)
        refused = [index for index in problems if index < done]
        told = await asyncio.gather(*(self._reject(records[index], problems[index]) for index in refused))
        return next((index for index, was_told in zip(refused, told, strict=True) if not was_told), done)

    async def _reject(self, record: Message, problem: Problem) -> bool:
        value = msgspec.json.encode(Reject(problem.document(), *Partition.of(record), offset_of(record)))
        if error := await self._publisher.deliver(self._rejects, record.key(), value):
            self.cluster.complain("kafka_not_published", error)
        return error is None


def _request(record: Message) -> SendRequest | Problem:
    try:
        request = decode(record.value() or b"", SendRequest)
    except Problem as problem:
        return problem
    # The timestamp tells records apart where a topic has been made anew, and its offsets start again.
    place = "/".join(map(str, ("kafka", *Partition.of(record), offset_of(record), record.timestamp()[1])))
    request.idempotency_key = request.idempotency_key or place
    return request
