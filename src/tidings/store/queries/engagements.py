"""When each notification was first read, first clicked, and first unsubscribed from."""

from collections import defaultdict
from collections.abc import Collection
from typing import Literal

from tidings.model.time import Instant
from tidings.store.database import Transaction

Action = Literal["read", "clicked", "unsubscribed"]


def add(tx: Transaction, action: Action, notification_ids: Collection[int]) -> set[int]:
    """Returns those for which it is the first time."""
    sql = """INSERT INTO engagements (notification_id, action, at) SELECT id, :action, :now
             FROM batch(:ids, id bigint) AS b WHERE true ON CONFLICT DO NOTHING RETURNING notification_id"""
    return {id for (id,) in tx.rows(sql, ids=sorted(notification_ids), action=action, now=tx.now)}


def of_notifications(tx: Transaction, ids: Collection[int]) -> defaultdict[int, dict[str, Instant]]:
    found = defaultdict[int, dict[str, Instant]](dict)
    sql = "SELECT notification_id, action, at FROM engagements WHERE notification_id IN batch(:ids, id bigint)"
    for id, action, at in tx.rows(sql, ids=ids):
        found[id][action] = at
    return found
