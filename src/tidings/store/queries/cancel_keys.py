"""What was accepted under each `cancel_key`."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tidings.store.database import Transaction


class Keyed(NamedTuple):
    key: int
    recipient: int
    id: int


_ROWS = "batch(:rows, key bigint, recipient bigint, id bigint) AS b"


def add(tx: Transaction, new: Sequence[Keyed]) -> None:
    tx.run(f"INSERT INTO cancel_keys (key, recipient, id) SELECT * FROM {_ROWS}", rows=new)


def take_of_recipients(tx: Transaction, pairs: Collection[tuple[int, int]]) -> list[int]:
    """The ids under each key for its recipient, which are then forgotten."""
    tx.lock("cancel_keys", pairs)
    sql = "DELETE FROM cancel_keys WHERE key = :key AND recipient = :recipient RETURNING id"
    found = """SELECT DISTINCT c.key, c.recipient FROM batch(:pairs, key bigint, recipient bigint) AS b
               CROSS JOIN cancel_keys AS c ON (c.key = b.key AND c.recipient = b.recipient)"""
    in_use = tx.rows(found, pairs=list(pairs))
    return [id for key, recipient in in_use for (id,) in tx.rows(sql, key=key, recipient=recipient)]


def take_some(tx: Transaction, key: int, recipient: int | None, before: int, limit: int) -> list[int]:
    """Of the ids under a key, which are then forgotten. One that another transaction is taking is waited for."""
    where = "key = :key AND id < :before" + " AND recipient = :recipient" * (recipient is not None)
    sql = f"SELECT recipient, id FROM cancel_keys WHERE {where} ORDER BY recipient, id LIMIT :limit FOR UPDATE"
    if not (found := tx.rows(sql, key=key, recipient=recipient, before=before, limit=limit)):
        return []
    sql = f"""DELETE FROM cancel_keys WHERE {where} AND recipient <= :last AND id IN batch(:ids, id bigint)"""
    ids = [id for _, id in found]
    tx.run(sql, key=key, recipient=recipient, before=before, last=found[-1][0], ids=ids)
    return ids
