"""Cancels what has not left yet."""

from collections.abc import Collection, Iterator

from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.statuses import LIVE, Priority
from tidings.pipeline.ledger import history, ledger
from tidings.pipeline.route.merging import take_out_of_collapse, take_out_of_digest
from tidings.rules.decisions import CANCELLED
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, notifications

_NOT_STARTED = LIVE - {"sending"}


async def priority_for(runtime: Runtime, id: str) -> Priority:
    """Cancelling may wait for a scheduler or a worker, so only a transactional one may use the connections of codes.

    Bulk work is cancelled at `default`, or the cancel would queue behind the very work that it is meant to stop.
    """
    notification = await runtime.db.read(lambda tx: history.get_notification(tx, id), "transactional")
    return "transactional" if notification.priority == "transactional" else "default"


def cancel(tx: Transaction, runtime: Runtime, notification: Notification) -> bool:
    """Returns whether anything was still waiting.

    A call in flight cannot be recalled. The mark on the notification keeps it from being tried again.
    """
    notification.options.cancelled = True
    notifications.mark_cancelled(tx, notification.id)
    made = deliveries.of_notifications(tx, [notification.id])[notification.id]
    return cancel_deliveries(tx, runtime, [each.id for each in made])


def cancel_deliveries(tx: Transaction, runtime: Runtime, ids: Collection[int]) -> bool:
    """Those that wait, by themselves or as an item of another. Returns whether there were any."""
    found = deliveries.to_change(tx, ids).values()
    changed = {each.id: each for each in found if each.status in _NOT_STARTED}
    for delivery in changed.values():
        delivery.move(CANCELLED, tx.now)
    for item, carrier in _take_out(tx, [each for each in found if each.reason == "merged"]):
        changed |= {item.id: item, carrier.id: carrier}
    ledger.record(tx, runtime, list(changed.values()))
    return bool(changed)


def _take_out(tx: Transaction, items: list[Delivery]) -> Iterator[tuple[Delivery, Delivery]]:
    """Yields each item that could still be taken out, with its carrier."""
    named = deliveries.to_change(tx, _carrier_ids(items))
    onward = deliveries.to_change(tx, _carrier_ids(named.values()))  # From the first of a collapse to its carrier.
    carried = notifications.by_id(tx, {each.notification_id for each in (named | onward).values()})
    for item in items:
        first = named.get(item.notes.merged_into or 0)
        carrier = onward.get(first.notes.merged_into or 0, first) if first else None
        if carrier is None or carrier.status not in _NOT_STARTED:
            continue
        if not carried[carrier.notification_id].options.digest:
            take_out_of_collapse(carrier, item, tx.now)
        elif carrier is first:
            take_out_of_digest(carrier, item, CANCELLED, tx.now)
        else:
            continue  # Its collapse went into a digest whole, which lists only the newest.
        yield item, carrier


def _carrier_ids(merged: Collection[Delivery]) -> set[int]:
    return {id for each in merged if (id := each.notes.merged_into)}
