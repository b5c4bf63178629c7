"""Feeds each broadcast to the lanes a little at a time, at its own priority.

Its place among its subscribers moves in the transaction that makes their notifications, under a lock, so a crash or a
second node reaches nobody twice. It starts once the earlier broadcasts to its topics have been fed.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil

from msgspec.structs import replace

from tidings.model.deliveries import Lane
from tidings.model.ids import RUNS
from tidings.model.notifications import Notification, Options
from tidings.model.statuses import Priority
from tidings.model.time import SECOND, Instant
from tidings.model.topics import Broadcast, Plan
from tidings.pipeline.faults import find_faulty
from tidings.pipeline.route.cancelling import cancel
from tidings.pipeline.route.router import add_and_route, fail_unrouted
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import broadcasts, queue, topics

BATCH = 250
BATCH_BYTES = 500_000  # Of `data`, which each notification carries a copy of.
AT_ONCE = 64  # Broadcasts. Most are small, so many share a transaction.
WINDOW = 1000  # It waits while its tenant has this many ready in one of its lanes,
PATIENCE = SECOND  # though no longer than this, since they may never be its own.

Reached = tuple[str, str]  # A user, and the first of the broadcast's topics that they subscribe to.


class BroadcastFeeder(Loop):
    def __init__(self, runtime: Runtime, priority: Priority) -> None:
        super().__init__(runtime, broadcasts.topic(priority))
        self._priority = priority

    async def step(self) -> Instant | None:
        ready, next_at = await self.runtime.db.read(self._look, self._priority)
        if not ready:
            return next_at
        await self.runtime.db.write(partial(self._take_turns, ids=ready), self._priority)
        return 0

    async def end_faulty(self) -> bool:
        runtime, ended = self.runtime, False
        for id in (await runtime.db.read(self._look, self._priority))[0]:
            broadcast = await runtime.db.read(partial(broadcasts.with_plan, id=id), self._priority)
            if broadcast and broadcast.plan:
                reached = await runtime.db.read(partial(next_reached, broadcast=broadcast, limit=BATCH))
                if faulty := await find_faulty(runtime, reached, partial(self._send, broadcast), self._priority):
                    await runtime.db.write(partial(self._take_turns, ids=[id], faulty=dict(faulty)), self._priority)
                    ended = True
        return ended

    def _look(self, tx: Transaction) -> tuple[list[int], Instant | None]:
        """Those that can move now, and when to look again."""
        due = broadcasts.due(tx, self._priority, AT_ONCE)
        later = [(each.wake_at or 0) + PATIENCE for each in due] + [broadcasts.next_wake(tx, self._priority, tx.now)]
        return [each.id for each in due if self._has_room(tx, each)], min(filter(None, later), default=None)

    def _has_room(self, tx: Transaction, broadcast: Broadcast) -> bool:
        if not broadcast.fed_up_to or tx.now >= (broadcast.wake_at or 0) + PATIENCE:
            return True
        whole, depths = broadcasts.with_plan(tx, broadcast.id), queue.depths(tx)
        channels = whole.plan.channels if whole and whole.plan else []
        deep = [each for each in channels if depths.get((each, self._priority), 0) >= WINDOW]
        lanes = [Lane(*pool, self._priority) for pool in self.runtime.pools if pool[0] in deep]
        return all(queue.count_ready(tx, lane, broadcast.tenant, WINDOW) < WINDOW for lane in lanes)

    def _take_turns(self, tx: Transaction, ids: Sequence[int], faulty: Mapping[Reached, str] = {}) -> None:
        broadcasts.lock(tx, [self._priority])
        moved = 0
        for id in ids:
            broadcast = broadcasts.with_plan(tx, id)
            if broadcast and broadcast.wake_at is not None:
                broadcast.wake_at = tx.now
                moved += self._sweep(tx, broadcast) if broadcast.cancelled else self._feed(tx, broadcast, faulty)
                broadcasts.save(tx, broadcast)
            if moved >= BATCH:
                return

    def _feed(self, tx: Transaction, broadcast: Broadcast, faulty: Mapping[Reached, str]) -> int:
        """Returns how much of a batch that was."""
        assert broadcast.plan
        if ahead := broadcasts.ahead_of(tx, broadcast):
            broadcast.behind, broadcast.wake_at = ahead, None
            return 0
        limit = min(BATCH, ceil(BATCH_BYTES / (broadcast.plan.notification.options.size or 1)))
        found, excluded = next_reached(tx, broadcast, limit), set(broadcast.plan.excluded)
        reached = [each for each in found if each[0] not in excluded]
        self._send(broadcast, tx, [each for each in reached if each not in faulty])
        for each in filter(faulty.__contains__, reached):
            tx.verbs.add_notifications(made := _notifications(tx, broadcast, broadcast.plan, [each]))
            fail_unrouted(tx, self.runtime, made[0], faulty[each])
        broadcast.fed += len(reached)
        if len(found) == limit:
            broadcast.fed_up_to = found[-1][0]
        else:
            broadcast.wake_at = None
            broadcasts.end_feeding(tx, broadcast)
        return len(found) * BATCH // limit

    def _send(self, broadcast: Broadcast, tx: Transaction, reached: Sequence[Reached]) -> None:
        runtime, plan = self.runtime, broadcast.plan
        if not (reached and plan):
            return
        if (run := plan.run) is None:
            add_and_route(tx, runtime, _notifications(tx, broadcast, plan, reached))
            return
        runs = {
            id + RUNS: replace(
                run, user_id=user_id, broadcast_id=broadcast.id, options=replace(run.options, topic=name)
            )
            for id, (user_id, name) in zip(tx.reserve_ids(len(reached)), reached, strict=True)
        }
        add_and_route(tx, runtime, runtime.origins.start(tx, runtime, runs))

    def _sweep(self, tx: Transaction, broadcast: Broadcast) -> int:
        if ids := broadcasts.made_by(tx, broadcast, BATCH):
            cancel(tx, self.runtime, ids)
            broadcast.swept_up_to = ids[-1]
        else:
            broadcast.wake_at = None
        return len(ids)


def next_reached(tx: Transaction, broadcast: Broadcast, limit: int) -> list[Reached]:
    """Those in `except` are still among them."""
    found: dict[str, str] = {}
    for name in broadcast.topics:
        for each in topics.subscribers(tx, broadcast.tenant, name, broadcast.fed_up_to, limit, broadcast.turn):
            found.setdefault(each.user_id, name)
    return sorted(found.items())[:limit]


def _notifications(tx: Transaction, broadcast: Broadcast, plan: Plan, reached: Sequence[Reached]) -> list[Notification]:
    first = replace(plan.notification, created_at=tx.now, origin_id=broadcast.id)
    options: dict[str, Options] = {name: replace(first.options, send_at=None, topic=name) for name in broadcast.topics}
    ids = tx.reserve_ids(len(reached))
    return [
        replace(first, id=id, user_id=user, options=options[name])
        for id, (user, name) in zip(ids, reached, strict=True)
    ]
