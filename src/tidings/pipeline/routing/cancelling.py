"""Cancels what has not left yet."""

from tidings.model.deliveries import Delivery
from tidings.model.notifications import Notification
from tidings.model.statuses import LIVE
from tidings.pipeline.core import Core
from tidings.pipeline.recording import ledger
from tidings.pipeline.routing.router import route
from tidings.rules.decisions import CANCELLED
from tidings.store import Transaction, deliveries, notifications

_NOT_STARTED = LIVE - {"sending"}


def cancel(tx: Transaction, core: Core, notification: Notification) -> None:
    """A call in flight cannot be recalled. The mark on the notification keeps it from being tried again."""
    tx.lock("router", [notification.priority])
    notification.options.cancelled = True
    notifications.mark_cancelled(tx, notification.id)
    if notifications.mark_routed(tx, notification.priority, [notification.id]):
        route(tx, core, [notification])
        return
    ids = [each.id for each in deliveries.of_notifications(tx, [notification.id])[notification.id]]
    changed = []
    for delivery in deliveries.to_change(tx, ids).values():
        if delivery.status in _NOT_STARTED:
            CANCELLED.apply(delivery, tx.now)
            changed.append(delivery)
        elif delivery.reason == "merged":
            changed += _take_out_of_digest(tx, delivery)
    ledger.record(tx, core, changed)


def _take_out_of_digest(tx: Transaction, item: Delivery) -> list[Delivery]:
    carriers = [each for each in deliveries.live(tx, [item.notes.merged_into or 0]) if each.status in _NOT_STARTED]
    if not carriers:
        return []
    carrier, id = carriers[0], carriers[0].notification_id
    if not notifications.by_id(tx, [id])[id].options.digest:
        return []  # A collapse says only what its newest notification says.
    carrier.notes.count -= item.notes.count or 1
    carrier.notes.sources = tuple(each for each in carrier.notes.sources if each != item.notification_id)
    item.notes.merged_into = None
    for emptied in [item] if carrier.notes.count else [item, carrier]:
        CANCELLED.apply(emptied, tx.now)
    return [item, carrier]
