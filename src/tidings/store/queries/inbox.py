"""Each user's inbox. Items are numbered in commit order per user, so a stream can resume without gaps.

The numbers are ids, reserved under the user's lock, so none is used twice even after pruning or erasure.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from tidings.model.deliveries import Delivery
from tidings.model.ids import LAST_ID, MAX_DELIVERIES
from tidings.model.templates import Content
from tidings.model.time import Instant
from tidings.store.database import Transaction

Mark = Literal["read", "unread", "archived", "unarchived"]

# An archived item is always read, so that the count of unread ones is of what the bell shows.
_MARKS: dict[Mark, str] = {
    "read": "read = true",
    "unread": "read = false, archived = false",
    "archived": "read = true, archived = true",
    "unarchived": "archived = false",
}
_OWN = "tenant = :tenant AND user_id = :user_id"
_OF_B = "tenant = b.tenant AND user_id = b.user_id"
_REVISION = f"""greatest(coalesce((SELECT max(seq) FROM inbox WHERE {_OF_B}), 0),
                coalesce((SELECT seq FROM inbox_marks WHERE {_OF_B}), 0))"""


class Box(NamedTuple):
    """A user has one inbox for each tenant, and one for what has none."""

    user_id: str
    tenant: str


class Item(Struct):
    seq: int
    content: Content
    read: bool
    archived: bool
    delivery_id: int
    created_at: Instant
    tenant: str


class Source(Struct, array_like=True):
    """What an item was made by."""

    seq: int
    delivery_id: int
    origin_id: int | None


class _Owner(Struct, array_like=True):
    user_id: str
    tenant: str


def topic(user_id: str) -> str:
    return f"inbox/{user_id}"


def add(tx: Transaction, items: Sequence[tuple[Delivery, Content]]) -> None:
    user_ids = {delivery.user_id or "" for delivery, _ in items}
    tx.lock("inbox", user_ids)
    numbered = zip(tx.reserve_ids(len(items)), sorted(items, key=lambda item: item[0].id), strict=True)
    tx.run(
        """INSERT INTO inbox (user_id, tenant, seq, delivery_id, origin_id, content, read, created_at)
           SELECT b.*, false, :now
           FROM batch(:rows, user_id text, tenant text, seq bigint, id bigint, origin_id bigint, content json) AS b""",
        rows=[
            (each.user_id, each.tenant, seq, each.id, each.notes.origin_id, content)
            for seq, (each, content) in numbered
        ],
        now=tx.now,
    )
    for user_id in user_ids:
        tx.announce(topic(user_id))


def before(tx: Transaction, box: Box, seq: int | None, limit: int, *, archived: bool) -> list[Item]:
    """Newest first."""
    among = "archived" if archived else "NOT archived"
    sql = f"SELECT * FROM inbox WHERE {_OWN} AND seq < :seq AND {among} ORDER BY seq DESC LIMIT :limit"
    return tx.all(Item, sql, **box._asdict(), seq=LAST_ID if seq is None else seq, limit=limit)


def of_user(tx: Transaction, user_id: str, before: int | None, limit: int) -> list[Item]:
    """In all their inboxes, newest first."""
    sql = "SELECT * FROM inbox WHERE user_id = :user AND seq < :seq ORDER BY seq DESC LIMIT :limit"
    return tx.all(Item, sql, user=user_id, seq=before or LAST_ID, limit=limit)


def after(tx: Transaction, box: Box, seq: int, limit: int) -> list[Item]:
    """Oldest first."""
    sql = f"SELECT * FROM inbox WHERE {_OWN} AND seq > :seq ORDER BY seq LIMIT :limit"
    return tx.all(Item, sql, **box._asdict(), seq=seq, limit=limit)


def count_unread(tx: Transaction, box: Box) -> int:
    return int(tx.value(f"SELECT count(*) FROM inbox WHERE {_OWN} AND NOT read", **box._asdict()))


def newest_unread(tx: Transaction, box: Box, limit: int) -> list[int]:
    sql = f"SELECT seq FROM inbox WHERE {_OWN} AND NOT read ORDER BY seq DESC LIMIT :limit"
    return [seq for (seq,) in tx.rows(sql, **box._asdict(), limit=limit)]


def newest_archived(tx: Transaction, box: Box, limit: int) -> list[int]:
    sql = f"SELECT seq FROM inbox WHERE {_OWN} AND archived ORDER BY seq DESC LIMIT :limit"
    return [seq for (seq,) in tx.rows(sql, **box._asdict(), limit=limit)]


def unread_among(tx: Transaction, box: Box, seqs: Collection[int], up_to: int, limit: int) -> list[Source]:
    """Of these items, or else of all up to that one."""
    tx.lock("inbox", [box.user_id])
    among = "seq IN batch(:seqs, seq bigint)" if seqs else "seq <= :up_to"
    sql = f"SELECT * FROM inbox WHERE {_OWN} AND NOT read AND {among} ORDER BY seq LIMIT :limit"
    return tx.all(Source, sql, **box._asdict(), seqs=seqs, up_to=up_to, limit=limit)


def unread_of(tx: Transaction, box: Box, notification_id: int) -> list[int]:
    sql = f"SELECT seq FROM inbox WHERE {_OWN} AND NOT read AND delivery_id BETWEEN :id AND :id + {MAX_DELIVERIES}"
    return [seq for (seq,) in tx.rows(sql, **box._asdict(), id=notification_id)]


def mark(tx: Transaction, box: Box, seqs: Collection[int], how: Mark) -> None:
    tx.lock("inbox", [box.user_id])
    sql = f"UPDATE inbox SET {_MARKS[how]} WHERE {_OWN} AND seq IN batch(:seqs, seq bigint)"
    if seqs and tx.run(sql, **box._asdict(), seqs=seqs):
        sql = """INSERT INTO inbox_marks (user_id, tenant, seq) VALUES (:user_id, :tenant, :seq)
                 ON CONFLICT (user_id, tenant) DO UPDATE SET seq = excluded.seq"""
        tx.run(sql, **box._asdict(), seq=tx.reserve_ids(1)[0])
        tx.announce(topic(box.user_id))


def revision(tx: Transaction, box: Box) -> int:
    """A number that grows whenever the inbox gains an item or one is marked."""
    return int(tx.value(f"SELECT {_REVISION} FROM batch(:boxes, user_id text, tenant text) AS b", boxes=[box]))


def changed_since(tx: Transaction, revisions: Mapping[Box, int]) -> set[Box]:
    sql = f"SELECT b.* FROM batch(:rows, user_id text, tenant text, seen bigint) AS b WHERE {_REVISION} > seen"
    found = tx.all(_Owner, sql, rows=[(*box, seen) for box, seen in revisions.items()])
    return {Box(each.user_id, each.tenant) for each in found}


def erase(tx: Transaction, user_id: str) -> None:
    tx.lock("inbox", [user_id])
    tx.run("DELETE FROM inbox WHERE user_id = :user", user=user_id)
    tx.run("DELETE FROM inbox_marks WHERE user_id = :user", user=user_id)
