"""Runs as the pipeline sees them: each has the last word on its deliveries, and follows what becomes of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from tidings.features.topics.gates import Asked, broadcast_gates
from tidings.features.workflows.conditions import Conditions
from tidings.features.workflows.runner import advance_all
from tidings.features.workflows.turns import end_if_over
from tidings.model.deliveries import Delivery
from tidings.model.ids import RUNS, STEP, notification_of
from tidings.model.notifications import Notification
from tidings.model.statuses import LIVE
from tidings.model.workflows import Run, tally
from tidings.rules.decisions import Gate
from tidings.rules.steps import fate_of
from tidings.runtime.origins import ByOrigin, Origin
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import runs, tenants, users
from tidings.store.queries.engagements import Action


class RunOrigin(Origin):
    def start(self, tx: Transaction, runtime: Runtime, plans: Mapping[int, Run]) -> list[Notification]:
        # Copies, since the transaction may be run again.
        new = [
            replace(run, id=id, created_at=tx.now, steps=[replace(each, fates={}) for each in run.steps])
            for id, run in plans.items()
        ]
        made = advance_all(tx, runtime, new, lambda run: run.id - RUNS)  # It keeps its request's place in the batch.
        runs.add(tx, new)
        return made

    def statuses(self, tx: Transaction, ids: Collection[int]) -> dict[int, str]:
        return {run.id: run.status for run in runs.by_id(tx, list(ids))}

    def gates(self, tx: Transaction, runtime: Runtime, deliveries: ByOrigin[int]) -> dict[int, Gate]:
        found = runs.by_id(tx, list(deliveries), with_data=True)
        workflows = runtime.catalog.workflows.versions(tx, {run.workflow_id for run in found})
        asked = [
            (run, id, index)
            for run in found
            for id in deliveries[run.id]
            if (index := run.step_of(notification_of(id))) is not None
            and ((step := workflows[run.workflow_id].steps[index]).only_if or step.unless)
        ]
        people, gates = users.by_id(tx, {run.user_id for run, _, _ in asked if run.user_id is not None}), {}
        known = tenants.by_id(tx, {run.tenant for run, _, _ in asked})
        for run, id, index in asked:
            user, tenant = people.get(run.user_id or ""), known.get(run.tenant)
            if stop := Conditions(runtime.settings, workflows[run.workflow_id], run, user, tenant).stop(index):
                gates[id] = Gate(stop=stop)
        broadcast = [
            Asked(id, run.broadcast_id, run.user_id or "")
            for run in found
            if run.broadcast_id
            for id in deliveries[run.id]
        ]
        return gates | broadcast_gates(tx, broadcast)

    def record(self, tx: Transaction, changed: ByOrigin[Delivery], digests: ByOrigin[Delivery]) -> None:
        ids = [id for id, own in changed.items() if digests[id] or not all(map(_is_no_news, own))]
        with _following(tx, ids) as found:
            for run in found:
                for delivery in changed[run.id]:
                    _note(run, delivery.id, delivery)
                for digest in digests[run.id]:
                    for item in (item for origin_id, item in digest.notes.origin_items if origin_id == run.id):
                        _note(run, item, digest)

    def engaged(self, tx: Transaction, action: Action, notifications: ByOrigin[int], url: str | None) -> None:
        if action == "unsubscribed":  # No condition can ask about that.
            return
        with _following(tx, list(notifications)) as found:
            for run in found:
                for step in run.steps:
                    if step.notification_id in notifications[run.id]:
                        setattr(step, action, True)

    def cancel(self, tx: Transaction, ids: Collection[int]) -> tuple[int, list[int]]:
        found = runs.by_id(tx, list(ids), to_change=True)
        before = tally(running := [run for run in found if run.status == "running"])
        for run in running:
            run.status, run.wake_at, run.ended_at = "cancelled", None, tx.now
            for step in run.steps:
                if step.status == "waiting":
                    step.status, step.due_at = "cancelled", None
        runs.save(tx, running, before)
        return len(running), [id for run in found for step in run.steps if (id := step.notification_id)]


@contextmanager
def _following(tx: Transaction, ids: Collection[int]) -> Iterator[Sequence[Run]]:
    """For changes to what is known of their steps. News wakes a run, since it may end the wait for its next step."""
    found = runs.by_id(tx, ids, to_change=True)
    before, known = tally(found), [[step.facts for step in run.steps] for run in found]
    yield found
    for run, facts in zip(found, known, strict=True):
        if run.wake_at and run.steps[run.next_step or 0].is_eager and facts != [step.facts for step in run.steps]:
            run.wake_at = min(run.wake_at, tx.now)
        end_if_over(run, tx.now)
    runs.save(tx, found, before)


def _is_no_news(delivery: Delivery) -> bool:
    return delivery.was in LIVE and delivery.status in LIVE


def _note(run: Run, id: int, outcome: Delivery) -> None:
    """`outcome` is the delivery with this id, or the digest that carries it."""
    if (index := run.step_of(notification_of(id))) is not None:
        step = run.steps[index]
        step.fates[id % STEP] = fate_of(outcome)
        has_failed = step.facts.failed
        step.reason = (outcome.reason or outcome.status) if has_failed else None
