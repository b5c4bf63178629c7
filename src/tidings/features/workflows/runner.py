"""Wakes each run whose time has come, or whose wait something may have ended.

A run is a row, and any node may advance it. Its step's notification is made in the transaction that moves it on, under
a lock on the row, so a crash or a second node neither repeats a step nor loses one. There is a loop for each priority,
and a run waits in that of its next step.
"""

from collections.abc import Callable, Sequence
from functools import partial

from tidings.features.workflows.turns import advance, end_if_over
from tidings.model.notifications import Notification
from tidings.model.statuses import Priority
from tidings.model.time import Instant
from tidings.model.workflows import Run, tally
from tidings.pipeline.faults import find_faulty
from tidings.pipeline.route.router import add_and_route
from tidings.runtime.commits import CommitScheduler
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import queue, runs, tenants, users

BATCH = 128  # About what a worker claims in its turn.


class Runner(Loop):
    def __init__(self, runtime: Runtime, commits: CommitScheduler, priority: Priority) -> None:
        super().__init__(runtime, runs.topic(priority))
        self._commits, self._priority = commits, priority
        self._depth = 0  # Of the deepest lane of its priority.

    async def step(self) -> Instant | None:
        runtime, priority = self.runtime, self._priority
        due_at = await runtime.db.read(lambda tx: runs.next_wake(tx, priority), priority)
        if due_at is None or due_at > runtime.clock.now():
            return due_at
        most = await self._commits.room_for(priority, BATCH, self._depth)

        def work(tx: Transaction) -> tuple[int, int]:
            woken = wake_due(tx, runtime, priority, most)
            return woken, max((depth for lane, depth in queue.depths(tx).items() if lane[1] == priority), default=0)

        woken, self._depth = await runtime.db.write(work, priority)
        return 0 if woken else runtime.clock.now() + 20  # Another node has them in hand.

    async def end_faulty(self) -> bool:
        runtime, priority = self.runtime, self._priority
        ids = await runtime.db.read(lambda tx: runs.due_ids(tx, priority, BATCH), priority)
        faulty = await find_faulty(runtime, ids, lambda tx, some: _wake(tx, runtime, some), priority)
        for id, detail in faulty:
            await runtime.db.write(partial(_give_up_step, id=id, detail=detail), priority)
        return bool(faulty)


def wake_due(tx: Transaction, runtime: Runtime, priority: Priority, most: int = BATCH) -> int:
    _wake(tx, runtime, ids := runs.due_ids(tx, priority, most))
    return len(ids)


def advance_all(
    tx: Transaction, runtime: Runtime, batch: Sequence[Run], id_for: Callable[[Run], int]
) -> list[Notification]:
    workflows = runtime.catalog.workflows.versions(tx, {run.workflow_id for run in batch})
    people = users.by_id(tx, {run.user_id for run in batch if run.user_id is not None})
    known = tenants.by_id(tx, {run.tenant for run in batch})
    made = (
        advance(
            runtime.settings,
            workflows[run.workflow_id],
            run,
            people.get(run.user_id or ""),
            known.get(run.tenant),
            tx.now,
            partial(id_for, run),
        )
        for run in batch
    )
    return [each for each in made if each]


def _wake(tx: Transaction, runtime: Runtime, ids: Sequence[int]) -> None:
    if not (batch := runs.by_id(tx, ids, with_data=True)):
        return
    before, new_ids = tally(batch), iter(tx.reserve_ids(len(batch)))
    made = advance_all(tx, runtime, batch, lambda _: next(new_ids))
    runs.save(tx, batch, before)
    add_and_route(tx, runtime, made)


def _give_up_step(tx: Transaction, id: int, detail: str) -> None:
    """The run goes on with its next step."""
    for run in runs.salvage(tx, id):
        before, index = tally([run]), run.next_step
        if index is not None:
            step = run.steps[index]
            step.status, step.reason, step.detail, step.due_at = "skipped", "internal_error", detail, tx.now
        run.wake_at = None if run.next_step is None else tx.now
        end_if_over(run, tx.now)
        runs.save(tx, [run], before)
