"""Counts for the metrics that no counter keeps. Each stops early, so that a scrape stays cheap."""

from tidings.model.statuses import Priority
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.queries.dead_events import DEAD
from tidings.store.queries.events import WAITING

MOST = 100_000


def dead_letters(tx: Transaction) -> int:
    sql = "SELECT count(*) FROM (SELECT 1 FROM history WHERE status <> 'sent' AND status = 'dead' LIMIT :most) AS dead"
    return int(tx.value(sql, most=MOST))


def waiting_events(tx: Transaction, webhook: str, priority: Priority) -> tuple[int, Instant | None]:
    """How many there are, and when the oldest was queued."""
    sql = f"""SELECT count(*), min(queued_at) FROM
              (SELECT queued_at FROM webhook_events WHERE {WAITING} ORDER BY queued_at LIMIT :most) AS waiting"""
    [(depth, oldest)] = tx.rows(sql, webhook=webhook, priority=priority, most=MOST)
    return depth, oldest


def dead_events(tx: Transaction, webhook: str) -> int:
    sql = f"SELECT count(*) FROM (SELECT 1 FROM webhook_events WHERE {DEAD} LIMIT :most) AS dead"
    return int(tx.value(sql, webhook=webhook, most=MOST))
