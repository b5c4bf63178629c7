"""Notifications and their attachments."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.messages import Attachment
from tidings.model.notifications import Notification
from tidings.model.statuses import Priority
from tidings.store.database import Transaction


class _Recipient(Struct, array_like=True, gc=False):
    id: int
    user_id: str


class _Files(Struct, array_like=True):
    notification_id: int
    files: list[Attachment]


def by_id(tx: Transaction, ids: Collection[int]) -> dict[int, Notification]:
    sql = "SELECT * FROM notifications WHERE id IN batch(:ids, id bigint)"
    return {each.id: each for each in tx.all(Notification, sql, ids=ids)} if ids else {}


def users_of(tx: Transaction, ids: Collection[int]) -> dict[int, str]:
    sql = "SELECT id, user_id FROM notifications WHERE id IN batch(:ids, id bigint) AND user_id IS NOT NULL"
    return {each.id: each.user_id for each in tx.all(_Recipient, sql, ids=ids)}


def mark_cancelled(tx: Transaction, ids: Collection[int]) -> None:
    sql = "SELECT * FROM notifications WHERE id IN batch(:ids, id bigint) ORDER BY id FOR UPDATE"
    found = tx.all(Notification, sql, ids=ids)
    for notification in found:
        notification.options.cancelled = True
    tx.verbs.change_notifications(found)


def erase_contents(tx: Transaction, notifications: Sequence[Notification]) -> None:
    """Forget what these notifications said, keeping the record that they were sent."""
    for notification in notifications:
        notification.data = notification.options.content = None
    tx.verbs.change_notifications(notifications)
    if ids := [each.id for each in notifications if each.options.attachments]:
        tx.run("DELETE FROM attachments WHERE notification_id IN batch(:ids, id bigint)", ids=ids)


def attach(tx: Transaction, notification_id: int, files: list[Attachment]) -> None:
    tx.run("INSERT INTO attachments (notification_id, files) VALUES (:id, :files)", id=notification_id, files=files)


def attachments(tx: Transaction, notification_id: int) -> list[Attachment]:
    found = tx.one(_Files, "SELECT * FROM attachments WHERE notification_id = :id", id=notification_id)
    return found.files if found else []


def unrouted(tx: Transaction, priority: Priority, limit: int) -> list[int]:
    """The oldest of those that format 1 had accepted and not yet routed."""
    sql = "SELECT id FROM unrouted WHERE priority = :priority ORDER BY id LIMIT :limit"
    return [id for (id,) in tx.rows(sql, priority=priority, limit=limit)]


def take_unrouted(tx: Transaction, priority: Priority, ids: Collection[int]) -> list[int]:
    """Those that another node has not taken first."""
    sql = """DELETE FROM unrouted WHERE priority = :priority AND id BETWEEN :first AND :last
             AND id IN batch(:ids, id bigint) RETURNING id"""
    return [
        id for (id,) in tx.rows(sql, priority=priority, ids=ids, first=min(ids, default=0), last=max(ids, default=0))
    ]
