"""What lanes outside the store ask of it: which heads to publish, and which of those can still be claimed."""

from collections.abc import Collection

from tidings.model.deliveries import Delivery, Lane
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.verbs import FROM_QUEUE, HEAD_OF_LINE, IN_LANE

_DUE = f"{IN_LANE} AND tenant = '' AND due_at <= :now"
# The CASE hides the lane's index from the planner, which might otherwise read the whole backlog.
_HINTED = f"queue WHERE id IN batch(:ids, id bigint) AND CASE WHEN {_DUE} THEN true ELSE false END"


def heads(tx: Transaction, lines: Collection[int | None]) -> list[Delivery]:
    sql = f"{FROM_QUEUE} queue WHERE id IN (SELECT ({HEAD_OF_LINE}) FROM batch(:lines, line bigint) AS b)"
    return tx.all(Delivery, sql, lines=lines) if lines else []


def claimable(tx: Transaction, lane: Lane, ids: Collection[int]) -> list[Delivery]:
    sql = f"{FROM_QUEUE} {_HINTED} FOR UPDATE SKIP LOCKED"
    return tx.all(Delivery, sql, **lane._asdict(), ids=ids, now=tx.now) if ids else []


def still_ready(tx: Transaction, lane: Lane, ids: Collection[int]) -> set[int]:
    return {id for (id,) in tx.rows(f"SELECT id FROM {_HINTED}", **lane._asdict(), ids=ids, now=tx.now)}


def overlooked(tx: Transaction, lane: Lane, due_by: Instant, limit: int, besides: Collection[int]) -> list[Delivery]:
    """Heads whose hint should have come by now, and retries, whose wait ends in the store."""
    sql = f"""{FROM_QUEUE} queue WHERE {_DUE} AND (due_at <= :due_by OR status = 'retrying')
              AND id NOT IN batch(:besides, id bigint) ORDER BY due_at, id LIMIT :limit FOR UPDATE SKIP LOCKED"""
    return tx.all(Delivery, sql, **lane._asdict(), now=tx.now, due_by=due_by, besides=besides, limit=limit)
