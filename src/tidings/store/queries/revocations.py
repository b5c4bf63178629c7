"""When each user's tokens were last revoked, by the keyed hash of their id. A token carries that moment as it stood."""

from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.queries import inbox


def last(tx: Transaction, key: int) -> Instant:
    return tx.value("SELECT at FROM revocations WHERE key = :key", key=key) or 0


def add(tx: Transaction, key: int, user_id: str) -> None:
    """Always later than the last, even within a millisecond. It wakes the user's streams, so that they end."""
    sql = """INSERT INTO revocations (key, at) VALUES (:key, :now)
             ON CONFLICT (key) DO UPDATE SET at = greatest(excluded.at, revocations.at + 1)"""
    tx.run(sql, key=key, now=tx.now)
    tx.announce(inbox.topic(user_id))
