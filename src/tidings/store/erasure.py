"""Finding and deleting what is held about one person, and the opt-outs that outlive them."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec import Struct

from tidings.model.ids import LAST_ID, STEP
from tidings.model.notifications import Notification
from tidings.store.database import Transaction

ERASED = "erased"  # The topic on which a checkpoint is asked for.

OptOuts = list[tuple[str, str]]  # Kinds and channels.


class Quote(NamedTuple):
    """A row that belongs to no user, but whose text may quote an address."""

    table: str
    key: str
    column: str
    among: str = "true"


_QUOTES = (
    Quote("provider_health", "provider", "last_error"),
    Quote("alerts", "subject", "detail"),
    Quote("receipts", "fingerprint", "receipt"),
    Quote("webhook_events", "id", "body", among="user_id IS NULL"),
)
# Each with the column that tells a user's rows apart.
_OF_USER = {"inbox": "seq", "webhook_events": "id", "cap_uses": "delivery_id", "preference_history": "set_at"}


class _Kept(Struct, array_like=True):
    key: int
    choices: OptOuts


class Membership(Struct, array_like=True):
    id: int
    name: str | None
    variables: list[str]
    cells: list[str] | None


def notifications_of(tx: Transaction, user_id: str, before: int | None, limit: int) -> list[Notification]:
    """Newest first."""
    sql = """SELECT * FROM notifications AS n WHERE any_shelf(n, notifications) AND user_id = :user AND id < :before
             ORDER BY id DESC LIMIT :limit"""
    return tx.all(Notification, sql, user=user_id, before=before or LAST_ID, limit=limit)


def sent_to_guest(tx: Transaction, address: str, before: int | None, limit: int) -> list[int]:
    """Notifications to this address that name no user, newest first. It reads the whole queue: not for a writer."""
    ids: set[int] = set()
    for source in ("queue WHERE true", "history AS d WHERE any_shelf(d, history)"):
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


def any_opt_outs(tx: Transaction) -> bool:
    return tx.value("SELECT min(key) FROM opt_outs") is not None


def opt_outs(tx: Transaction, keys: Collection[int]) -> dict[int, OptOuts]:
    sql = "SELECT * FROM opt_outs WHERE key IN batch(:keys, key bigint)"
    return {each.key: each.choices for each in tx.all(_Kept, sql, keys=keys)}


def keep_opt_outs(tx: Transaction, added: Mapping[int, OptOuts]) -> None:
    """Added to those already kept, since people can share an address."""
    tx.lock("opt_outs", added)
    kept = opt_outs(tx, list(added))
    tx.run(
        """INSERT INTO opt_outs (key, choices) SELECT * FROM batch(:rows, key bigint, choices json) AS b
           WHERE true ON CONFLICT (key) DO UPDATE SET choices = excluded.choices""",
        rows=[(key, sorted({*choices, *kept.get(key, ())})) for key, choices in added.items() if choices],
    )
