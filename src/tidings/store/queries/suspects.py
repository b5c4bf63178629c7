"""The rows that a failing stage was working on. Nothing here decodes them first, since that may be what fails."""

from typing import Any

import msgspec

from tidings.model.deliveries import Delivery, Event, Lane, Notes
from tidings.model.ids import notification_of
from tidings.model.notifications import Notification, Options
from tidings.model.statuses import Priority
from tidings.store.database import Transaction
from tidings.store.queries import deliveries, notifications, queue
from tidings.store.verbs import IN_LANE


def ready(tx: Transaction, lane: Lane, limit: int) -> list[list[int]]:
    """For each tenant that has work in the lane."""
    source = f"queue WHERE {IN_LANE} AND tenant = :tenant AND due_at <= :now ORDER BY due_at, id"
    tenants = ["", *(each.tenant for each in queue.tenant_fronts(tx, lane, "", 2**31 - 1))]
    return [ids for tenant in tenants if (ids := _ids(tx, source, limit, **lane._asdict(), tenant=tenant))]


def to_wake(tx: Transaction, priority: Priority, limit: int) -> list[int]:
    return _ids(
        tx, "queue WHERE priority = :priority AND wake_at <= :now ORDER BY wake_at, id", limit, priority=priority
    )


def lapsed(tx: Transaction, limit: int) -> list[int]:
    return _ids(tx, "queue WHERE lease_until <= :now ORDER BY lease_until", limit)


def salvage_delivery(tx: Transaction, id: int) -> list[Delivery]:
    """If it is live. What cannot be read of it is emptied, or it could not even be ended."""
    empty_unreadable(tx, "queue", id, timeline=(list[Event], "[]"), notes=(Notes, "{}"))
    salvage_notification(tx, notification_of(id))
    return deliveries.live(tx, [id])


def salvage_notification(tx: Transaction, id: int) -> Notification | None:
    empty_unreadable(tx, "notifications", id, data=(dict[str, Any], None), options=(Options, "{}"))
    return notifications.by_id(tx, [id]).get(id)


def _ids(tx: Transaction, source: str, limit: int, **params: object) -> list[int]:
    return [id for (id,) in tx.rows(f"SELECT id FROM {source} LIMIT :limit", **params, now=tx.now, limit=limit)]


def empty_unreadable(tx: Transaction, table: str, id: int, **columns: tuple[Any, str | None]) -> None:
    for column, (shape, empty) in columns.items():
        try:
            if stored := tx.value(f"SELECT {column} FROM {table} WHERE id = :id", id=id):
                msgspec.json.decode(str(stored), type=shape, strict=False)
        except msgspec.DecodeError:
            tx.run(f"UPDATE {table} SET {column} = :empty WHERE id = :id", id=id, empty=empty)
