"""Asks what is due by now, so that whatever was missed while it was down is caught up on return."""

from tidings.model.deliveries import Delivery
from tidings.model.statuses import Priority
from tidings.model.time import Instant
from tidings.pipeline.cases import load_cases
from tidings.pipeline.core import Core
from tidings.pipeline.faults import end_faulty_deliveries
from tidings.pipeline.loop import Loop
from tidings.pipeline.routing.admission import Admission
from tidings.store import Transaction, queue, suspects
from tidings.store.deliveries import held_topic

BATCH = 300


class Scheduler(Loop):
    """Releases holds that have run out, and ends what has expired."""

    def __init__(self, core: Core, priority: Priority) -> None:
        super().__init__(core, held_topic(priority))
        self._priority = priority

    async def step(self) -> Instant | None:
        core, priority = self.core, self._priority
        due_at = await core.db.read(lambda tx: queue.next_wake(tx, priority), priority)
        if due_at is None or due_at > core.clock.now():
            return due_at
        woken = await core.db.write(lambda tx: wake_due(tx, core, priority), priority)
        return 0 if woken else core.clock.now() + 20  # Another scheduler has them in hand.

    async def end_faulty(self) -> bool:
        core, priority = self.core, self._priority
        ids = await core.db.read(lambda tx: suspects.to_wake(tx, priority, BATCH), priority)
        return await end_faulty_deliveries(core, ids, lambda tx, due: _admit(tx, core, due), priority)


def wake_due(tx: Transaction, core: Core, priority: Priority) -> int:
    return _admit(tx, core, queue.to_wake(tx, priority, BATCH))


def _admit(tx: Transaction, core: Core, due: list[Delivery]) -> int:
    Admission(tx, core, load_cases(tx, core, due)).save()
    return len(due)
