"""Receipts that match no delivery, and each address's run of soft bounces."""

from collections.abc import Collection

from msgspec import Struct

from tidings.model.messages import Receipt
from tidings.store.database import Transaction


class Arrival(Struct):
    fingerprint: int
    provider: str
    receipt: Receipt


def deliveries_by_reference(tx: Transaction, references: Collection[str]) -> dict[tuple[str, str], int]:
    if not references:
        return {}
    tx.lock("references", references)
    sql = "SELECT provider, reference, id FROM history WHERE reference IN batch(:references, reference text)"
    return {(provider, reference): id for provider, reference, id in tx.rows(sql, references=references)}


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
