"""API keys, stored hashed, and the service's own secrets."""

import secrets
from hashlib import sha256

from tidings.model.keys import ApiKey, Scope
from tidings.model.problems import Invalid
from tidings.model.time import Instant
from tidings.store.database import Transaction


def create(tx: Transaction, name: str, scope: Scope) -> tuple[ApiKey, str]:
    """The key itself is returned once, here, and kept nowhere."""
    if not (0 < len(name) <= 100 and name.isprintable()):
        raise Invalid("A key's `name` must be 1 to 100 printable characters.")
    token = f"tid_{secrets.token_hex(24)}"
    key = ApiKey(tx.reserve_ids(1)[0], name, scope, token[:10], tx.now, None)
    sql = """INSERT INTO api_keys (id, name, scope, hash, hint, created_at, revoked_at)
             VALUES (:id, :name, :scope, :hash, :hint, :now, NULL)"""
    tx.run(sql, id=key.id, name=name, scope=scope, hash=hash_token(token), hint=key.hint, now=tx.now)
    return key, token


def find(tx: Transaction, token: str) -> ApiKey | None:
    sql = "SELECT * FROM api_keys WHERE hash = :hash AND (revoked_at IS NULL OR revoked_at > :now)"
    return tx.one(ApiKey, sql, hash=hash_token(token), now=tx.now)


def every(tx: Transaction) -> list[ApiKey]:
    return tx.all(ApiKey, "SELECT * FROM api_keys ORDER BY id")


def revoke(tx: Transaction, key_id: int, at: Instant) -> bool:
    sql = "UPDATE api_keys SET revoked_at = least(coalesce(revoked_at, :at), :at) WHERE id = :id"
    return bool(tx.run(sql, id=key_id, at=at))


def hash_token(token: str) -> str:
    # A slow hash protects guessable passwords. These are 192 random bits.
    return sha256(token.encode(errors="replace")).hexdigest()
