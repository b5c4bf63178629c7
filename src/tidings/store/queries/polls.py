"""Messages whose provider must be asked for their receipts."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import astuple

from tidings.model.time import Instant
from tidings.store.database import Transaction

_NAMED = "provider = :provider AND reference IN batch(:references, reference text)"


class Poll(Struct, array_like=True, gc=False):
    reference: str
    provider: str
    delivery_id: int
    sent_at: Instant
    due_at: Instant


def add(tx: Transaction, polls: Collection[Poll]) -> None:
    tx.run(
        """INSERT INTO receipt_polls (reference, provider, delivery_id, sent_at, due_at)
           SELECT * FROM batch(:rows, reference text, provider text, delivery_id bigint, sent_at bigint,
               due_at bigint) AS b WHERE true ON CONFLICT DO NOTHING""",
        rows=list(map(astuple, polls)),
    )


def next_due(tx: Transaction, provider: str) -> Instant | None:
    due_at: Instant | None = tx.value("SELECT min(due_at) FROM receipt_polls WHERE provider = :name", name=provider)
    return due_at


def take(tx: Transaction, provider: str, limit: int, again_at: Instant) -> list[Poll]:
    """Those that are due. Nobody else takes them before `again_at`."""
    sql = """SELECT * FROM receipt_polls WHERE provider = :provider AND due_at <= :now
             ORDER BY due_at LIMIT :limit FOR UPDATE SKIP LOCKED"""
    if due := tx.all(Poll, sql, provider=provider, now=tx.now, limit=limit):
        sql = f"UPDATE receipt_polls SET due_at = :again_at WHERE {_NAMED}"
        tx.run(sql, again_at=again_at, provider=provider, references=[each.reference for each in due])
    return due


def remove(tx: Transaction, provider: str, references: Collection[str]) -> None:
    tx.run(f"DELETE FROM receipt_polls WHERE {_NAMED}", provider=provider, references=references)
