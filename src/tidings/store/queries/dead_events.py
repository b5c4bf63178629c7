"""Webhook events that ran out of tries: finding them, and queueing them again."""

from collections.abc import Collection

from msgspec import Struct

from tidings.model.ids import LAST_ID
from tidings.model.time import Instant
from tidings.store.database import Id, Transaction
from tidings.store.queries.events import AT_ONCE, EVENTS, WebhookEvent

DEAD = "webhook = :webhook AND dead_at IS NOT NULL"


class Filters(Struct):
    webhook: str
    since: Instant | None = None
    until: Instant | None = None
    ids: list[int] | None = None


def newest(tx: Transaction, filters: Filters, before: int | None, limit: int) -> list[WebhookEvent]:
    where, params = _where(filters)
    sql = f"SELECT * FROM webhook_events WHERE {where} AND id < :before ORDER BY id DESC LIMIT :limit"
    return tx.all(WebhookEvent, sql, **params, before=before or LAST_ID, limit=limit)


def oldest_ids(tx: Transaction, filters: Filters, after: int, limit: int) -> list[int]:
    where, params = _where(filters)
    sql = f"SELECT id FROM webhook_events WHERE {where} AND id > :after ORDER BY id LIMIT :limit"
    return [each.id for each in tx.all(Id, sql, **params, after=after, limit=limit)]


def revive(tx: Transaction, ids: Collection[int]) -> int:
    """As bulk, so that a large replay holds up nothing that happens meanwhile."""
    sql = f"""UPDATE webhook_events SET dead_at = NULL, tries = 0, due_at = {AT_ONCE}, priority = 'bulk',
                  queued_at = :now WHERE id IN batch(:ids, id bigint) AND dead_at IS NOT NULL"""
    tx.announce(EVENTS)
    return tx.run(sql, ids=ids, now=tx.now)


def _where(filters: Filters) -> tuple[str, dict[str, object]]:
    conditions = {
        "webhook": DEAD,
        "since": "happened_at >= :since",
        "until": "happened_at < :until",
        "ids": "id IN batch(:ids, id bigint)",
    }
    given = {name: value for name in conditions if (value := getattr(filters, name)) is not None}
    return " AND ".join(conditions[name] for name in given), given
