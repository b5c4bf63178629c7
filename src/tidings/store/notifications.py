"""Notifications, their attachments, and the list of those not yet routed."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.ids import STEP
from tidings.model.messages import Attachment
from tidings.model.notifications import Notification
from tidings.model.sizes import PART
from tidings.model.statuses import Priority
from tidings.store import counters
from tidings.store.database import THIS_SHELF, Transaction


class _Files(Struct, array_like=True):
    notification_id: int
    files: list[Attachment]


def accepted_topic(priority: Priority) -> str:
    return f"accepted/{priority}"


def insert(tx: Transaction, notifications: Sequence[Notification]) -> None:
    if notifications:
        tx.run(
            f"""INSERT INTO notifications
                    (id, user_id, template_id, kind, priority, data, options, created_at, campaign_id, shelf)
                SELECT *, {THIS_SHELF} FROM batch(:rows, id bigint, user_id text, template_id bigint, kind text,
                    priority text, data json, options json, created_at bigint, campaign_id bigint) AS b""",
            rows=notifications,
        )


def accept(tx: Transaction, notifications: Sequence[Notification]) -> None:
    """Store notifications and leave them for the router."""
    if not notifications:
        return
    insert(tx, notifications)
    rows = [(each.priority, each.id, each.options.size) for each in notifications]
    sql = """INSERT INTO unrouted (priority, id, size)
             SELECT * FROM batch(:rows, priority text, id bigint, size integer) AS b"""
    tx.run(sql, rows=rows)
    counts = Counter(each.priority for each in notifications)
    counters.add(tx, {f"unrouted/{priority}": count for priority, count in counts.items()})
    for priority in counts:
        tx.announce(accepted_topic(priority))


def unrouted(tx: Transaction, priority: Priority, limit: int) -> list[Notification]:
    # Routing keeps each user's order only if one router at a time works on a priority. It keeps no
    # cursor, so an id that commits after a greater one is simply routed later; their requests overlapped.
    tx.lock("router", [priority])
    # Cancelling and erasing take single rows from it, and need not stop the router: it passes over theirs.
    sql = """SELECT n.* FROM (SELECT id, sum(size) OVER (ORDER BY id) - size AS ahead FROM (
                 SELECT id, size FROM unrouted WHERE priority = :priority
                 ORDER BY id LIMIT :limit FOR UPDATE SKIP LOCKED) AS oldest) AS u
             CROSS JOIN notifications AS n ON (n.id = u.id) WHERE u.ahead < :bytes ORDER BY u.id"""
    found = tx.all(Notification, sql, priority=priority, limit=limit, bytes=PART)
    if sum(each.options.size for each in found) >= PART:
        tx.announce(accepted_topic(priority))  # There may be more, though these are fewer than `limit`.
    return found


def mark_routed(tx: Transaction, priority: Priority, ids: Collection[int]) -> int:
    """Returns how many were still to be routed. It waits for a router that has one of them in hand."""
    sql = """DELETE FROM unrouted WHERE priority = :priority AND id BETWEEN :first AND :last
             AND id IN batch(:ids, id bigint)"""
    count = tx.run(sql, priority=priority, ids=ids, first=min(ids, default=0), last=max(ids, default=0))
    counters.add(tx, {f"unrouted/{priority}": -count})
    return count


def by_id(tx: Transaction, ids: Collection[int]) -> dict[int, Notification]:
    sql = "SELECT * FROM notifications WHERE id IN batch(:ids, id bigint)"
    return {each.id: each for each in tx.all(Notification, sql, ids=ids)} if ids else {}


def mark_cancelled(tx: Transaction, id: int) -> None:
    tx.recall.forget(range(id, id + STEP))
    for notification in tx.all(Notification, "SELECT * FROM notifications WHERE id = :id FOR UPDATE", id=id):
        notification.options.cancelled = True
        tx.run("UPDATE notifications SET options = :options WHERE id = :id", id=id, options=notification.options)


def erase_contents(tx: Transaction, notifications: Sequence[Notification]) -> None:
    """Forget what these notifications said, keeping the record that they were sent."""
    for notification in notifications:
        notification.options.content = None
    rows = [(each.id, each.options) for each in notifications]
    tx.run(
        """UPDATE notifications SET data = NULL, options = b.options
           FROM batch(:rows, id bigint, options json) AS b WHERE notifications.id = b.id""",
        rows=rows,
    )
    if ids := [each.id for each in notifications if each.options.attachments]:
        tx.run("DELETE FROM attachments WHERE notification_id IN batch(:ids, id bigint)", ids=ids)


def attach(tx: Transaction, notification_id: int, files: list[Attachment]) -> None:
    tx.run("INSERT INTO attachments (notification_id, files) VALUES (:id, :files)", id=notification_id, files=files)


def attachments(tx: Transaction, notification_id: int) -> list[Attachment]:
    found = tx.one(_Files, "SELECT * FROM attachments WHERE notification_id = :id", id=notification_id)
    return found.files if found else []
