"""The hashing secret, and the signing secrets over time. A secret's id says when it was made."""

import secrets

from tidings.store.database import Transaction


def hashing(tx: Transaction) -> bytes:
    return bytes.fromhex(tx.value("SELECT secret FROM secrets WHERE purpose = 'hashing'"))


def every(tx: Transaction) -> list[tuple[int, bytes]]:
    """Those that sign, newest first, each after its id."""
    rows = tx.rows("SELECT id, secret FROM secrets WHERE purpose = 'signing' ORDER BY id DESC")
    return [(id, bytes.fromhex(secret)) for id, secret in rows]


def add(tx: Transaction) -> None:
    sql = "INSERT INTO secrets (id, purpose, secret) VALUES (:id, 'signing', :secret)"
    tx.run(sql, id=tx.reserve_ids(1)[0], secret=secrets.token_hex(32))


def remove(tx: Transaction, before_id: int) -> int:
    return tx.run("DELETE FROM secrets WHERE purpose = 'signing' AND id < :id", id=before_id)
