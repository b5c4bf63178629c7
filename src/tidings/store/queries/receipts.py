"""The references that receipts go by, receipts that match no delivery, and each address's run of soft bounces."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from tidings.model.deliveries import Delivery
from tidings.model.messages import Receipt
from tidings.model.statuses import LIVE
from tidings.store.database import Transaction


class Arrival(Struct):
    fingerprint: int
    provider: str
    receipt: Receipt


def deliveries_by_reference(tx: Transaction, references: Collection[str]) -> list[int]:
    """Those with an attempt that has one of these references, from whichever provider."""
    if not references:
        return []
    tx.lock("references", references)
    sql = """SELECT id FROM history WHERE reference IN batch(:references, reference text) UNION ALL
             SELECT delivery_id FROM attempt_references WHERE reference IN batch(:references, reference text)"""
    return [id for (id,) in tx.rows(sql, references=references)]


def keep_references(tx: Transaction, deliveries: Iterable[Delivery]) -> None:
    """So that their attempts can still be found once their rows hold a later reference, or have left `history`."""
    rows = {
        (attempt.reference, each.id)
        for each in deliveries
        if each.reference and (each.notes.attempts or each.status in LIVE)
        for attempt in each.attempted
        if attempt.reference
    }
    if rows:
        tx.run(
            """INSERT INTO attempt_references (reference, delivery_id)
               SELECT * FROM batch(:rows, reference text, delivery_id bigint) AS b WHERE true ON CONFLICT DO NOTHING""",
            rows=sorted(rows),
        )


def keep_early(tx: Transaction, arrival: Arrival) -> None:
    tx.run(
        """INSERT INTO receipts (fingerprint, provider, reference, receipt, at)
           VALUES (:fingerprint, :provider, :reference, :receipt, :now) ON CONFLICT DO NOTHING""",
        fingerprint=arrival.fingerprint,
        provider=arrival.provider,
        reference=arrival.receipt.reference,
        receipt=arrival.receipt,
        now=tx.now,
    )


def take_early(tx: Transaction, references: Collection[str]) -> list[Arrival]:
    tx.lock("references", references)
    where = "WHERE reference IN batch(:references, reference text)"
    if early := tx.all(Arrival, f"SELECT * FROM receipts {where} ORDER BY at", references=references):
        tx.run(f"DELETE FROM receipts {where}", references=references)
    return early


def first_seen(tx: Transaction, arrival: Arrival) -> bool:
    sql = """INSERT INTO receipts (fingerprint, provider, reference, receipt, at)
             VALUES (:fingerprint, :provider, NULL, NULL, :now) ON CONFLICT DO NOTHING"""
    return bool(tx.run(sql, fingerprint=arrival.fingerprint, provider=arrival.provider, now=tx.now))


def soft_bounces(tx: Transaction, keys: Collection[int]) -> dict[int, int]:
    tx.lock("soft_bounces", keys)
    return dict(tx.rows("SELECT key, in_a_row FROM soft_bounces WHERE key IN batch(:keys, key bigint)", keys=keys))


def save_soft_bounces(tx: Transaction, runs: dict[int, int]) -> None:
    if runs:
        tx.run("DELETE FROM soft_bounces WHERE key IN batch(:keys, key bigint)", keys=list(runs))
        tx.run(
            """INSERT INTO soft_bounces (key, in_a_row, at) SELECT key, in_a_row, :now
               FROM batch(:rows, key bigint, in_a_row integer) AS b WHERE in_a_row > 0""",
            rows=list(runs.items()),
            now=tx.now,
        )
