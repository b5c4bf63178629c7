"""Takes back deliveries whose worker has died. A claim lapses by time alone."""

from collections.abc import Callable, Collection

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery
from tidings.model.messages import Outcome
from tidings.model.time import LEAST_STEP, Instant
from tidings.model.transitions import Transition
from tidings.pipeline.faults import end_faulty_deliveries
from tidings.pipeline.ledger import ledger
from tidings.pipeline.send.claiming import LEASE
from tidings.rules.outcomes import Policy, after_outcome
from tidings.runtime.kinds import Kinds
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import notifications, queue, suspects

BATCH = 500
DRIFT = 100  # By which the clock may gain in one step, as it is adjusted little by little.
_LAPSED = Outcome("unsure", "its worker stopped before recording the result")


class Reaper(Loop):
    def __init__(self, runtime: Runtime, held_here: Callable[[], Collection[int]]) -> None:
        super().__init__(runtime)
        self._held_here = held_here
        self._wait_until = 0
        self._skew = runtime.clock.skew()

    async def step(self) -> Instant | None:
        runtime = self.runtime
        self._wait_until -= self.set_back
        if self.failure:
            # Workers could neither renew nor report while the store was away. Let their results land first.
            await runtime.db.write(lambda tx: None)
            self._wait_until = runtime.clock.now() + LEASE
        if runtime.clock.now() < self._wait_until:
            return self._wait_until
        held = self._held_here()

        def work(tx: Transaction) -> int | None:
            return None if runtime.clock.skew() > self._skew + LEAST_STEP else reap(tx, runtime, held)

        reaped = await runtime.db.write(work, "transactional")
        if reaped is None:
            # The clock was set forward, so every lease seems to have lapsed. Let live workers renew theirs first.
            self._skew, self._wait_until = runtime.clock.skew(), runtime.clock.now() + LEASE
        self._skew = min(self._skew + DRIFT, runtime.clock.skew())
        return 0 if reaped == BATCH else None

    async def end_faulty(self) -> bool:
        runtime, held = self.runtime, self._held_here()
        ids = [id for id in await runtime.db.read(lambda tx: suspects.lapsed(tx, BATCH)) if id not in held]
        return await end_faulty_deliveries(
            runtime, ids, lambda tx, found: _take_back(tx, runtime, found), "transactional"
        )


def reap(tx: Transaction, runtime: Runtime, held_here: Collection[int] = ()) -> int:
    return _take_back(tx, runtime, [delivery for delivery in queue.lapsed(tx, BATCH) if delivery.id not in held_here])


def _take_back(tx: Transaction, runtime: Runtime, lapsed: list[Delivery]) -> int:
    sent = notifications.by_id(tx, {delivery.notification_id for delivery in lapsed})
    kinds = Kinds(tx, runtime.settings)
    for delivery in lapsed:
        delivery.notes.lapsed = delivery.attempts
        if delivery.notes.landed:
            delivery.move(Transition("sent", detail="An earlier attempt turned out to have been taken."), tx.now)
            continue
        # The crash was not the message's doing, so it goes again at once; but it uses a try, in case it was.
        waits = [0] * max(1, len(runtime.settings.retry_waits(delivery.channel)))
        kind = kinds.rules(sent[delivery.notification_id].kind)
        resends = delivery.channel == INBOX or kind.resends(delivery.priority)
        first_due = min(delivery.due_at, tx.now)
        delivery.move(
            after_outcome(
                delivery, _LAPSED, Policy(waits=waits, resends=resends, can_fail_over=False, chance=0), tx.now
            ),
            tx.now,
        )
        delivery.due_at = first_due  # At the front of its lane again, however long that has grown.
    ledger.record(tx, runtime, lapsed)
    return len(lapsed)
