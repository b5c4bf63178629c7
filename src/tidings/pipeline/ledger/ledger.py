"""Records changes to deliveries, with all that must follow from them in the same transaction."""

from collections.abc import Sequence

from tidings.model.deliveries import Delivery
from tidings.model.ids import public_id
from tidings.model.statuses import FINAL, Status
from tidings.model.views import DeliveryReport, delivery_fields
from tidings.pipeline.ledger import dead_alert, reporting, traffic
from tidings.runtime.events import Event, publish, subscribers
from tidings.runtime.meter import group_changes
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import caps, deliveries, notifications

_NEVER_LEFT: frozenset[Status] = frozenset({"scheduled", "skipped", "expired", "cancelled", "dead", "failed"})


def record(tx: Transaction, runtime: Runtime, changed: Sequence[Delivery]) -> None:
    if not changed:
        return
    _refund_caps(tx, changed)
    if deliveries.save(tx, changed):
        runtime.lanes.offer(tx, changed)
    runtime.origins.record(tx, changed)
    reporting.follow(tx, changed)
    changes = group_changes(changed)
    traffic.follow(tx, changes)
    runtime.meter.count_changes(tx, changes)
    ended = [each for each in changed if each.status in FINAL and each.status != each.was]
    _erase_sensitive(tx, ended)
    for channel in sorted({change.channel for change in changes if change.status == "dead"} | _revived(changed)):
        dead_alert.follow(tx, runtime, channel)
    if runtime.settings.webhooks:
        wanted = {status for status in FINAL if subscribers(runtime.settings, f"delivery.{status}")}
        publish(tx, runtime, [_event(each) for each in ended if each.status in wanted])


def _refund_caps(tx: Transaction, changed: Sequence[Delivery]) -> None:
    unused = [each for each in changed if each.notes.counted and each.status in _NEVER_LEFT and not _left(each)]
    for delivery in unused:
        delivery.notes.counted = False
    caps.refund(tx, [(each.user_id, each.id) for each in unused])


def _left(delivery: Delivery) -> bool:
    return delivery.reason == "bounced"


def _erase_sensitive(tx: Transaction, ended: list[Delivery]) -> None:
    if ids := {each.notification_id for each in ended if each.notes.sensitive}:
        tx.lock("endings", ids)
        siblings = deliveries.of_notifications(tx, ids)
        over = [id for id, group in siblings.items() if all(each.status in FINAL for each in group)]
        notifications.erase_contents(tx, list(notifications.by_id(tx, over).values()))


def _revived(changed: Sequence[Delivery]) -> set[str]:
    return {each.channel for each in changed if each.was == "dead"}


def _event(delivery: Delivery) -> Event:
    report = DeliveryReport(
        **delivery_fields(delivery),
        notification=public_id("ntf", delivery.notification_id),
        user=delivery.user_id,
        detail=delivery.timeline[-1].detail,
        tenant=delivery.tenant or None,
    )
    priority = "bulk" if delivery.notes.origin_id and delivery.priority == "default" else delivery.priority
    return Event(f"delivery.{delivery.status}", report, delivery.user_id, priority)
