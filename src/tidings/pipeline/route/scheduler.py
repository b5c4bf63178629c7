"""Asks what is due by now, so that whatever was missed while it was down is caught up on return."""

from tidings.model.deliveries import Delivery
from tidings.model.statuses import Priority
from tidings.model.time import Instant
from tidings.pipeline.contexts import load_contexts
from tidings.pipeline.faults import end_faulty_deliveries
from tidings.pipeline.route.admission import Admission
from tidings.runtime.commits import CommitScheduler
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import queue, suspects
from tidings.store.queries.deliveries import held_topic

BATCH = 128  # About what a worker claims in its turn.


class Scheduler(Loop):
    """Releases holds that have run out, and ends what has expired."""

    def __init__(self, runtime: Runtime, commits: CommitScheduler, priority: Priority) -> None:
        super().__init__(runtime, held_topic(priority))
        self._commits, self._priority = commits, priority
        self._depth = 0  # Of the deepest lane that it last added to.

    async def step(self) -> Instant | None:
        runtime, priority = self.runtime, self._priority
        due_at = await runtime.db.read(lambda tx: queue.next_wake(tx, priority), priority)
        if due_at is None or due_at > runtime.clock.now():
            return due_at
        most = await self._commits.room_for(priority, BATCH, self._depth)

        def wake(tx: Transaction) -> tuple[list[Delivery], int]:
            woken = wake_due(tx, runtime, priority, most)
            return woken, queue.deepest(tx, woken)

        woken, self._depth = await runtime.db.write(wake, priority)
        return 0 if woken else runtime.clock.now() + 20  # Another scheduler has them in hand.

    async def end_faulty(self) -> bool:
        runtime, priority = self.runtime, self._priority
        ids = await runtime.db.read(lambda tx: suspects.to_wake(tx, priority, BATCH), priority)
        return await end_faulty_deliveries(runtime, ids, lambda tx, due: _admit(tx, runtime, due), priority)


def wake_due(tx: Transaction, runtime: Runtime, priority: Priority, most: int = BATCH) -> list[Delivery]:
    _admit(tx, runtime, due := queue.to_wake(tx, priority, most))
    return due


def _admit(tx: Transaction, runtime: Runtime, due: list[Delivery]) -> None:
    Admission(tx, runtime, load_contexts(tx, runtime, due)).save()
