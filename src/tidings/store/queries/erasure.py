"""Finding and deleting what is held about one person, and the record that they were erased."""

import re
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct

from tidings.model.ids import LAST_ID, STEP
from tidings.model.notifications import Notification
from tidings.store.database import Transaction

ERASED = "erased"  # The topic on which a checkpoint is asked for.

Hashed = list[tuple[str, int]]  # Addresses, each as its channel and its keyed hash.


class Quote(NamedTuple):
    """A row that belongs to no user, but whose text may quote an address."""

    table: str
    key: str
    column: str
    among: str = "true"


_QUOTES = (
    Quote("provider_health", "provider", "last_error"),
    Quote("provider_health", "provider", "last_failure"),
    Quote("alerts", "subject", "detail"),
    Quote("receipts", "fingerprint", "receipt"),
    Quote("webhook_events", "id", "body", among="user_id IS NULL"),
)
# Each with the column that tells a user's rows apart.
_OF_USER = {
    "inbox": "seq",
    "schedules": "name",
    "webhook_events": "id",
    "cap_uses": "delivery_id",
    "preference_history": "set_at",
}


class _Erasure(Struct, array_like=True):
    addresses: Hashed


class Membership(Struct, array_like=True):
    id: int
    name: str | None
    variables: list[str]
    cells: list[str] | None


def notifications_of(tx: Transaction, user_id: str, before: int | None, limit: int) -> list[Notification]:
    """Newest first."""
    sql = """SELECT * FROM notifications AS n WHERE any_segment(n, user) AND user_id = :user AND id < :before
             ORDER BY id DESC LIMIT :limit"""
    return tx.all(Notification, sql, user=user_id, before=before or LAST_ID, limit=limit)


def sent_to_guest(tx: Transaction, address: str, before: int | None, limit: int) -> list[int]:
    """Notifications to this address that name no user, newest first. It reads the whole queue: not for a writer."""
    ids: set[int] = set()
    for source in ("queue WHERE true", "history AS d WHERE any_segment(d, address)"):
        sql = f"""SELECT id - id % {STEP} FROM {source} AND address IS NOT NULL AND lower(address) = lower(:address)
                  AND user_id IS NULL AND id < :before ORDER BY id DESC LIMIT :limit"""
        ids.update(id for (id,) in tx.rows(sql, address=address, before=before or LAST_ID, limit=limit))
    return sorted(ids, reverse=True)[:limit]


def memberships(tx: Transaction, user_id: str) -> list[Membership]:
    sql = """SELECT a.id, a.name, a.variables, m.cells FROM audiences AS a
             CROSS JOIN members AS m ON (m.audience_id = a.id AND m.user_id = :user) ORDER BY a.id"""
    return tx.all(Membership, sql, user=user_id)


def delete_some(tx: Transaction, user_id: str, limit: int) -> bool:
    """Of the rows that a user can have any number of. Returns whether there may be more."""
    counts = [
        tx.run(
            f"""DELETE FROM {table} WHERE user_id = :user AND {column} IN
                (SELECT {column} FROM {table} WHERE user_id = :user ORDER BY {column} LIMIT :limit)""",
            user=user_id,
            limit=limit,
        )
        for table, column in _OF_USER.items()
    ]
    return max(counts) >= limit


def begin(tx: Transaction, user_id: str) -> None:
    tx.run("UPDATE users SET erasing = true WHERE id = :user", user=user_id)


def record(tx: Transaction, key: int, addresses: Hashed) -> None:
    """`key` is the keyed hash of the user's id. An id can be erased twice, and links from both its lives still work."""
    sql = """INSERT INTO erasures (key, addresses, at) VALUES (:key, :addresses, :now)
             ON CONFLICT (key) DO UPDATE SET addresses = excluded.addresses, at = excluded.at"""
    tx.run(sql, key=key, addresses=sorted({*addresses, *addresses_of(tx, key)}), now=tx.now)


def is_recorded(tx: Transaction, key: int) -> bool:
    return tx.value("SELECT at FROM erasures WHERE key = :key", key=key) is not None


def addresses_of(tx: Transaction, key: int) -> Hashed:
    found = tx.one(_Erasure, "SELECT addresses FROM erasures WHERE key = :key", key=key)
    return found.addresses if found else []


def delete_user(tx: Transaction, user_id: str) -> None:
    tx.run("DELETE FROM devices WHERE user_id = :user", user=user_id)
    tx.run("DELETE FROM users WHERE id = :user", user=user_id)
    tx.announce(ERASED)


def blank_suppressions(tx: Transaction, keys: Collection[int]) -> None:
    tx.run("UPDATE suppressions SET address = NULL WHERE key IN batch(:keys, key bigint)", keys=keys)


def quoting(tx: Transaction, address: str) -> list[tuple[Quote, int | str]]:
    """The rows that may quote it. No index helps, so this is not for a writer."""
    found: list[tuple[Quote, int | str]] = []
    for quote in _QUOTES:
        text = f"lower(CAST({quote.column} AS text))"
        holds = f"replace({text}, lower(:address), '') <> {text}"
        sql = f"SELECT {quote.key} FROM {quote.table} WHERE {quote.among} AND {holds}"
        found += [(quote, key) for (key,) in tx.rows(sql, address=address)]
    return found


def unquote(tx: Transaction, rows: Collection[tuple[Quote, int | str]], address: str) -> None:
    whole = re.compile(rf"(?<![\w.+-]){re.escape(address)}(?![\w-]|\.\w)", re.IGNORECASE)
    for (table, key_column, column, _), key in rows:
        sql = f"SELECT CAST({column} AS text) FROM {table} WHERE {key_column} = :key FOR UPDATE"
        if text := tx.value(sql, key=key):
            sql = f"UPDATE {table} SET {column} = :text WHERE {key_column} = :key"
            tx.run(sql, key=key, text=whole.sub("(erased)", text))
    tx.announce(ERASED)
