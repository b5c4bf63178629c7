"""Lanes as Kafka topics, which carry the ids of ready heads and nothing else.

An id is only a hint. It is published after the commit, and a worker claims it only if the store still has it
as a ready head, so one that comes twice or late is harmless. One that never comes is harmless too: whatever has
been due for GRACE is taken straight from the store. Publishing it again would put it behind its topic's backlog,
and a dead node's work has to resume within seconds.

Tenants' deliveries take turns, which a topic's one order cannot give them. So they always come from the store.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import islice
from zlib import crc32

from confluent_kafka import Message

from tidings.config.settings import Queue
from tidings.lanes.base import Stage
from tidings.lanes.kafka.cluster import Cluster, Partition, Publisher, Reader, offset_of
from tidings.model.deliveries import Delivery, Lane
from tidings.model.ids import parse_id, public_id
from tidings.model.statuses import LIVE, WAITING
from tidings.model.time import SECOND, Instant
from tidings.store import Transaction
from tidings.store.queries import hints, queue
from tidings.store.queries.deliveries import READY
from tidings.store.queries.queue import Fronts

GRACE = SECOND
HAND = 4000  # Hints that a worker reads ahead in each lane. Past that, the lane's partitions are paused.
WEED = 1000  # Hints that one claim checks, once some have turned out stale.

Hand = dict[tuple[Partition, int], int]  # Delivery ids by partition and offset, in the order read.


def topic_of(prefix: str, lane: Lane) -> str:
    return ".".join(part for part in (prefix, *lane) if part)


class KafkaLanes:
    def __init__(self, settings: Queue, lanes: Collection[Lane]) -> None:
        self._settings = settings
        self.topics = {lane: topic_of(settings.prefix, lane) for lane in lanes}
        self.publisher: Publisher | None = None
        self.reader: HintReader | None = None
        self._swept_at: dict[Lane, Instant] = {}

    @asynccontextmanager
    async def running(self, served: Collection[Lane], wake: asyncio.Event) -> AsyncIterator[list[Stage]]:
        cluster = Cluster(self._settings)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(cluster.keeping(self.topics.values()))
            self.publisher = Publisher(cluster)
            await stack.enter_async_context(self.publisher.running())
            if served := [lane for lane in served if lane in self.topics]:
                topics = {self.topics[lane]: lane for lane in served}
                self.reader = HintReader(cluster, f"{self._settings.prefix}.workers", topics, wake)
                await stack.enter_async_context(self.reader.running())
            yield [self.publisher, self.reader] if self.reader else [self.publisher]

    def offer(self, tx: Transaction, saved: Sequence[Delivery]) -> None:
        vacated = {each.was_line for each in saved if each.status not in LIVE or each.line != each.was_line} - {None}
        heads = {each.id: each for each in (*saved, *hints.heads(tx, vacated))}.values()
        ready = [each for each in heads if _is_ready(each, tx.now)]
        if any(each.tenant for each in heads):
            tx.announce(READY)
        tx.after_commit(partial(self._publish, [each for each in ready if not each.tenant]))

    def fronts(self, tx: Transaction, lanes: Sequence[Lane]) -> tuple[Fronts, Fronts]:
        # Copied first, so that the store's answer is newer than any of them.
        hands = {lane: hand for lane in lanes if (hand := self._hand(lane))}
        fronts, of_tenants = queue.fronts_apart(tx, lanes)
        for lane, hand in hands.items():
            if lane not in fronts or fronts[lane] > tx.now + GRACE:
                tx.after_commit(partial(self._spend, lane, hand, []))
        return fronts, of_tenants

    def ready(self, tx: Transaction, lane: Lane, limit: int) -> list[Delivery]:
        """Hints come first, but once in each GRACE the store does, so that a backlog starves nothing."""
        sweep = tx.now >= self._swept_at.get(lane, 0) + GRACE
        found = hints.overlooked(tx, lane, tx.now - GRACE, limit, besides=[]) if sweep else []
        if sweep:
            tx.after_commit(partial(self._swept_at.__setitem__, lane, tx.now))
        found += self._hinted(tx, lane, limit - len(found), found)
        if not sweep and len(found) < limit:
            found += hints.overlooked(tx, lane, tx.now - GRACE, limit - len(found), [each.id for each in found])
        return sorted(found, key=lambda each: (each.due_at, each.id))

    def _hinted(self, tx: Transaction, lane: Lane, limit: int, taken: list[Delivery]) -> list[Delivery]:
        window = list(islice(self._hand(lane).items(), limit + WEED))
        if not window or not limit:
            return []
        checked, known = dict(window[:limit]), {each.id for each in taken}
        found = hints.claimable(tx, lane, set(checked.values()) - known)
        if len(found) < limit < len(window):
            known |= {each.id for each in found}
            fresh = hints.still_ready(tx, lane, {id for _, id in window[limit:]} - known)
            wanted = set(sorted(fresh)[: limit - len(found)])
            checked |= {place: id for place, id in window[limit:] if id in wanted or id not in fresh}
            found += hints.claimable(tx, lane, wanted)
        tx.after_commit(partial(self._spend, lane, checked, taken + found, tx.now))
        return found

    def _hand(self, lane: Lane) -> Hand:
        """A copy, since transactions run on other threads."""
        return self.reader.hands.get(lane, {}).copy() if self.reader else {}

    def _spend(self, lane: Lane, checked: Hand, found: list[Delivery], now: Instant = 0) -> None:
        """The claim has been recorded. What it passed over, for want of room, stays in hand."""
        assert self.reader
        passed_over = {each.id for each in found if _is_ready(each, now)}
        self.reader.drop(lane, [place for place, id in checked.items() if id not in passed_over])
        if not found and self.reader.hands[lane]:
            self.reader.wake.set()

    def _publish(self, ready: list[Delivery]) -> None:
        for each in ready:
            if self.publisher and (topic := self.topics.get(Lane(each.channel, each.platform, each.priority))):
                self.publisher.publish(topic, _key(each), public_id("dlv", each.id).encode())


class HintReader(Reader):
    def __init__(self, cluster: Cluster, group: str, lanes: dict[str, Lane], wake: asyncio.Event) -> None:
        super().__init__(cluster, group, lanes)
        self.lanes, self.wake = lanes, wake
        self.hands: dict[Lane, Hand] = {lane: {} for lane in lanes.values()}
        self._done: dict[Partition, int] = {}

    async def take(self, records: list[Message]) -> None:
        for record in records:
            if id := parse_id("dlv", (record.value() or b"").decode(errors="replace")):
                partition = Partition.of(record)
                self.hands[self.lanes[partition.topic]][partition, offset_of(record)] = id
                self.wake.set()
        self.finish()
        await self.pause_only({each for each in self.positions if self._is_full(each)})

    def drop(self, lane: Lane, places: list[tuple[Partition, int]]) -> None:
        for place in places:
            self.hands[lane].pop(place, None)

    def forget(self, partition: Partition) -> None:
        lane = self.lanes[partition.topic]
        self.drop(lane, [place for place in self.hands[lane] if place[0] == partition])
        self._done.pop(partition, None)

    def finish(self) -> None:
        """In each partition, all is done before the first hint that is still in hand."""
        done = dict(self.positions)
        for hand in self.hands.values():
            done.update(reversed(hand.keys()))
        self.done_before(dict(done.items() - self._done.items()))
        self._done = done

    def _is_full(self, partition: Partition) -> bool:
        held = len(self.hands[self.lanes[partition.topic]])
        return held >= (HAND // 2 if partition in self.paused else HAND)


def _is_ready(delivery: Delivery, now: Instant) -> bool:
    return delivery.status in WAITING and not delivery.blocked and delivery.due_at <= now


def _key(delivery: Delivery) -> bytes:
    """The same for all of a user's deliveries, and too short to say whose they are."""
    return b"%04x" % (crc32((delivery.user_id or delivery.address or "").encode()) % 2**16)
