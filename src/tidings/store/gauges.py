"""Counts for the metrics that no counter keeps. Each stops early, so that a scrape stays cheap."""

from tidings.store.database import Transaction

MOST = 100_000


def dead_letters(tx: Transaction) -> int:
    sql = "SELECT count(*) FROM (SELECT 1 FROM history WHERE status <> 'sent' AND status = 'dead' LIMIT :most) AS dead"
    return int(tx.value(sql, most=MOST))
