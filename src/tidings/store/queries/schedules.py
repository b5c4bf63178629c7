"""Schedules."""

from collections.abc import Collection, Sequence

from tidings.model.schedules import Schedule
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.verbs import names

CHANGED = "schedules"  # The topic on which their loop hears of a new time.

_COLUMNS = """name text, cron text, timezone text, starts_at bigint, ends_at bigint, user_id text, send json,
              created_at bigint, since bigint, paused boolean, next_at bigint, last_local text, last_at bigint,
              last_id text, last_error text, tenant text"""
_SAVE = f"""INSERT INTO schedules ({", ".join(names(_COLUMNS))}) SELECT * FROM batch(:rows, {_COLUMNS}) AS b WHERE true
            ON CONFLICT (name) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in names(_COLUMNS)[1:])}"""


def get(tx: Transaction, name: str, *, to_change: bool = False) -> Schedule | None:
    return tx.one(Schedule, "SELECT * FROM schedules WHERE name = :name" + " FOR UPDATE" * to_change, name=name)


def find(tx: Transaction, *, user: str | None, after: str, limit: int, tenant: str | None = None) -> list[Schedule]:
    where = "name > :after" + " AND user_id = :user" * (user is not None)
    where += " AND tenant <> '' AND tenant = :tenant" * (tenant is not None)
    sql = f"SELECT * FROM schedules WHERE {where} ORDER BY name LIMIT :limit"
    return tx.all(Schedule, sql, user=user, tenant=tenant, after=after, limit=limit)


def due(tx: Transaction, limit: int) -> list[str]:
    """Their names."""
    sql = "SELECT name FROM schedules WHERE next_at <= :now ORDER BY next_at LIMIT :limit"
    return [name for (name,) in tx.rows(sql, now=tx.now, limit=limit)]


def still_due(tx: Transaction, wanted: Collection[str]) -> list[Schedule]:
    """They are locked, and those that another node has locked are passed over."""
    sql = """SELECT * FROM schedules WHERE name IN batch(:names, name text) AND next_at + 0 <= :now
             ORDER BY name FOR UPDATE SKIP LOCKED"""
    return tx.all(Schedule, sql, names=wanted, now=tx.now)


def next_at(tx: Transaction) -> Instant | None:
    at: Instant | None = tx.value("SELECT min(next_at) FROM schedules WHERE next_at IS NOT NULL")
    return at


def save(tx: Transaction, changed: Sequence[Schedule]) -> None:
    if changed:
        tx.run(_SAVE, rows=changed)
        tx.announce(CHANGED)


def look_again(tx: Transaction, user_ids: Collection[str]) -> None:
    """These users have another time zone now, so their next times are worked out afresh."""
    sql = """UPDATE schedules SET next_at = :now
             WHERE user_id IN batch(:users, id text) AND timezone IS NULL AND next_at > :now"""
    if tx.run(sql, users=user_ids, now=tx.now):
        tx.announce(CHANGED)


def give_up(tx: Transaction, name: str, error: str) -> None:
    sql = "UPDATE schedules SET paused = true, next_at = NULL, last_id = NULL, last_error = :error WHERE name = :name"
    tx.run(sql, name=name, error=error)


def delete(tx: Transaction, wanted: Collection[str]) -> int:
    return tx.run("DELETE FROM schedules WHERE name IN batch(:names, name text)", names=wanted)


def to_guest(tx: Transaction, address: str) -> list[str]:
    """Those that name no user, and have this address in `to`. No index helps, so this is not for a writer."""
    text = "lower(CAST(send -> 'to' AS text))"
    holds = " OR ".join(f"replace({text}, lower(:{form}), '') <> {text}" for form in ("bare", "named"))
    sql = f"SELECT name FROM schedules WHERE user_id IS NULL AND ({holds})"
    return [name for (name,) in tx.rows(sql, bare=f'"{address}"', named=f"<{address}>")]
