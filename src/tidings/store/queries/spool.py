"""The spool: a small SQLite store beside one process, which stands in while the real one is away."""

import random
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from tidings.model.ids import MAX_DELIVERIES, STEP, first_id_at
from tidings.model.keys import ApiKey
from tidings.model.notifications import Notification
from tidings.model.templates import Template
from tidings.store.database import Transaction
from tidings.store.queries import controls
from tidings.store.sqlite.driver import connect
from tidings.store.verbs import KeyUse


class _Key(ApiKey):
    hash: str = ""


class Basics(Struct):
    """What it takes to accept and send a request without the store."""

    keys: list[_Key]
    templates: list[Template]
    pauses: set[str]


def basics(tx: Transaction, current: Collection[Template]) -> Basics:
    return Basics(tx.all(_Key, "SELECT * FROM api_keys ORDER BY id"), list(current), controls.pauses(tx))


def copy_basics(tx: Transaction, basics: Basics) -> None:
    """Earlier versions of templates stay, for what is spooled with them."""
    for table in ("api_keys", "templates", "pauses"):
        tx.run(f"DELETE FROM {table}")
    for key in basics.keys:
        sql = """INSERT INTO api_keys (id, name, scope, hash, hint, created_at, revoked_at)
                 VALUES (:id, :name, :scope, :hash, :hint, :created_at, :revoked_at)"""
        tx.run(sql, **{field: getattr(key, field) for field in key.__struct_fields__})
    for template in basics.templates:
        sql = """INSERT OR REPLACE INTO template_versions (id, name, version, document, partials, from_file, created_at)
                 VALUES (:id, :name, :version, :document, :partials, :from_file, :created_at)"""
        tx.run(sql, **{field: getattr(template, field) for field in template.__struct_fields__})
        tx.run("INSERT INTO templates (name, current_id) VALUES (:name, :id)", name=template.name, id=template.id)
    for name in basics.pauses:
        controls.set_paused(tx, name, True)


def scatter_ids(tx: Transaction) -> None:
    """Every store starts each millisecond at its first id. Starting elsewhere makes a clash unlikely."""
    floor = first_id_at(tx.now) + random.randrange(500, 1000) * STEP
    tx.run("UPDATE sequence SET last_id = greatest(last_id, :floor)", floor=floor)


def has_work(tx: Transaction) -> bool:
    return bool(tx.value("SELECT 1 FROM notifications LIMIT 1"))


def ended(tx: Transaction, limit: int) -> list[Notification]:
    sql = f"""SELECT * FROM notifications AS n
              WHERE NOT EXISTS (SELECT 1 FROM queue AS q WHERE q.id BETWEEN n.id AND n.id + {MAX_DELIVERIES})
              ORDER BY id LIMIT :limit"""
    return tx.all(Notification, sql, limit=limit)


def key_uses(tx: Transaction) -> list[KeyUse]:
    return tx.all(KeyUse, "SELECT * FROM idempotency_keys")


def remove(tx: Transaction, ids: Collection[int]) -> None:
    for table, column in (
        ("notifications", "id"),
        ("history", f"id - id % {STEP}"),
        ("attachments", "notification_id"),
        ("idempotency_keys", "notification_id"),
    ):
        tx.run(f"DELETE FROM {table} WHERE {column} IN batch(:ids, id bigint)", ids=ids)
    if not has_work(tx):
        for table in ("users", "suppressions", "soft_bounces", "alerts", "provider_health", "report_changes"):
            tx.run(f"DELETE FROM {table}")


def scrub(path: Path) -> None:
    """Empty SQLite's log, which still holds what has been erased."""
    with closing(connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(truncate)").fetchall()
