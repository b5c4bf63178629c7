"""Sends each schedule's occurrence, in the transaction that moves the schedule on. So it is sent once, by one node.

It runs on the nodes that take requests, since those have the template files.
"""

from collections.abc import Iterable, Sequence
from functools import partial

from tidings.features.schedules.times import occurrence_due, plan_next, zones_of
from tidings.features.sends import SendDrafter
from tidings.model.notifications import SendRequest
from tidings.model.problems import Overloaded, Problem
from tidings.model.time import SECOND, Instant
from tidings.pipeline.accept.intake import accept
from tidings.pipeline.faults import find_faulty
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import schedules

BATCH = 64


class Occurrences(Loop):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, schedules.CHANGED)

    async def step(self) -> Instant | None:
        runtime = self.runtime
        due_at = await runtime.db.read(schedules.next_at)
        if due_at is None or due_at > runtime.clock.now():
            return due_at
        sent = await runtime.db.write(lambda tx: _send(tx, runtime, schedules.due(tx, BATCH)))
        return 0 if sent else runtime.clock.now() + 20  # Another node has them in hand.

    async def end_faulty(self) -> bool:
        runtime = self.runtime
        due = await runtime.db.read(lambda tx: schedules.due(tx, BATCH))
        faulty = await find_faulty(runtime, due, lambda tx, some: _send(tx, runtime, some), "default")
        for name, detail in faulty:
            await runtime.db.write(partial(schedules.give_up, name=name, error=detail))
        return bool(faulty)


def _send(tx: Transaction, runtime: Runtime, names: Sequence[str]) -> int:
    found = schedules.still_due(tx, names)
    zones = zones_of(tx, runtime.settings, found)
    due = {each.name: occurrence for each in found if (occurrence := occurrence_due(each, zones[each.name], tx.now))}
    requests = [each.send for each in found if each.name in due]
    results = dict(zip(due, accept(tx, runtime, requests, _without_trials), strict=True))
    for schedule in found:
        result = results.get(schedule.name)
        if result is not None:
            schedule.last_id, schedule.last_error = (
                (None, result.detail) if isinstance(result, Problem) else (result.id, None)
            )
        if isinstance(result, Overloaded):
            schedule.next_at = tx.now + Overloaded.retry_after * SECOND
            continue
        if result is not None:
            schedule.last_local, schedule.last_at = due[schedule.name]
        plan_next(schedule, zones[schedule.name], tx.now)
    schedules.save(tx, found)
    return len(found)


def _without_trials(tx: Transaction, runtime: Runtime, requests: Iterable[SendRequest]) -> SendDrafter:
    """It was tried when it was saved. Nobody is listening now, and a trial would hold up the writer."""
    drafter = SendDrafter(tx, runtime, requests)
    drafter.no_trial = {None}
    return drafter
