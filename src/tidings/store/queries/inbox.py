"""Each user's inbox. Items are numbered in commit order per user, so a stream can resume without gaps.

The numbers are ids, reserved under the user's lock, so none is used twice even after pruning or erasure.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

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
_NEWEST = "coalesce((SELECT max(seq) FROM inbox WHERE user_id = b.user_id), 0)"
_REVISION = f"greatest({_NEWEST}, coalesce((SELECT seq FROM inbox_reads WHERE user_id = b.user_id), 0))"


class Item(Struct):
    seq: int
    content: Content
    read: bool
    archived: bool
    delivery_id: int
    created_at: Instant


class Source(Struct, array_like=True):
    """What an item was made by."""

    seq: int
    delivery_id: int
    origin_id: int | None


class _Owner(Struct, array_like=True):
    user_id: str


def topic(user_id: str) -> str:
    return f"inbox/{user_id}"


def add(tx: Transaction, items: Sequence[tuple[Delivery, Content]]) -> None:
    user_ids = {delivery.user_id or "" for delivery, _ in items}
    tx.lock("inbox", user_ids)
    numbered = zip(tx.reserve_ids(len(items)), sorted(items, key=lambda item: item[0].id), strict=True)
    tx.run(
        """INSERT INTO inbox (user_id, seq, delivery_id, origin_id, content, read, created_at)
           SELECT user_id, seq, id, origin_id, content, false, :now
           FROM batch(:rows, user_id text, seq bigint, id bigint, origin_id bigint, content json) AS b""",
        rows=[(each.user_id, seq, each.id, each.notes.origin_id, content) for seq, (each, content) in numbered],
        now=tx.now,
    )
    for user_id in user_ids:
        tx.announce(topic(user_id))


def before(tx: Transaction, user_id: str, seq: int | None, limit: int, *, archived: bool | None = None) -> list[Item]:
    """Newest first."""
    among = {None: "true", True: "archived", False: "NOT archived"}[archived]
    sql = f"SELECT * FROM inbox WHERE user_id = :user AND seq < :seq AND {among} ORDER BY seq DESC LIMIT :limit"
    return tx.all(Item, sql, user=user_id, seq=LAST_ID if seq is None else seq, limit=limit)


def after(tx: Transaction, user_id: str, seq: int, limit: int) -> list[Item]:
    """Oldest first."""
    sql = "SELECT * FROM inbox WHERE user_id = :user AND seq > :seq ORDER BY seq LIMIT :limit"
    return tx.all(Item, sql, user=user_id, seq=seq, limit=limit)


def count_unread(tx: Transaction, user_id: str) -> int:
    return int(tx.value("SELECT count(*) FROM inbox WHERE user_id = :user AND NOT read", user=user_id))


def newest_unread(tx: Transaction, user_id: str, limit: int) -> list[int]:
    sql = "SELECT seq FROM inbox WHERE user_id = :user AND NOT read ORDER BY seq DESC LIMIT :limit"
    return [seq for (seq,) in tx.rows(sql, user=user_id, limit=limit)]


def newest_archived(tx: Transaction, user_id: str, limit: int) -> list[int]:
    sql = "SELECT seq FROM inbox WHERE user_id = :user AND archived ORDER BY seq DESC LIMIT :limit"
    return [seq for (seq,) in tx.rows(sql, user=user_id, limit=limit)]


def unread_among(tx: Transaction, user_id: str, seqs: Collection[int], up_to: int, limit: int) -> list[Source]:
    """Of these items, or else of all up to that one."""
    tx.lock("inbox", [user_id])
    among = "seq IN batch(:seqs, seq bigint)" if seqs else "seq <= :up_to"
    sql = f"SELECT * FROM inbox WHERE user_id = :user AND NOT read AND {among} ORDER BY seq LIMIT :limit"
    return tx.all(Source, sql, user=user_id, seqs=seqs, up_to=up_to, limit=limit)


def unread_of(tx: Transaction, user_id: str, notification_id: int) -> list[int]:
    sql = f"""SELECT seq FROM inbox WHERE user_id = :user AND NOT read
              AND delivery_id BETWEEN :id AND :id + {MAX_DELIVERIES}"""
    return [seq for (seq,) in tx.rows(sql, user=user_id, id=notification_id)]


def mark(tx: Transaction, user_id: str, seqs: Collection[int], how: Mark) -> None:
    tx.lock("inbox", [user_id])
    sql = f"UPDATE inbox SET {_MARKS[how]} WHERE user_id = :user AND seq IN batch(:seqs, seq bigint)"
    if seqs and tx.run(sql, user=user_id, seqs=seqs):
        sql = """INSERT INTO inbox_reads (user_id, seq)
                 VALUES (:user, :seq) ON CONFLICT (user_id) DO UPDATE SET seq = excluded.seq"""
        tx.run(sql, user=user_id, seq=tx.reserve_ids(1)[0])
        tx.announce(topic(user_id))


def revision(tx: Transaction, user_id: str) -> int:
    """A number that grows whenever the inbox gains an item or one is marked."""
    return int(tx.value(f"SELECT {_REVISION} FROM batch(:users, user_id text) AS b", users=[user_id]))


def changed_since(tx: Transaction, revisions: Mapping[str, int]) -> set[str]:
    sql = f"SELECT user_id FROM batch(:rows, user_id text, seen bigint) AS b WHERE {_REVISION} > seen"
    return {each.user_id for each in tx.all(_Owner, sql, rows=list(revisions.items()))}


def erase(tx: Transaction, user_id: str) -> None:
    tx.lock("inbox", [user_id])
    tx.run("DELETE FROM inbox WHERE user_id = :user", user=user_id)
    tx.run("DELETE FROM inbox_reads WHERE user_id = :user", user=user_id)
