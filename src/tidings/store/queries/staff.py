"""The keys that stand for people who sign in by OpenID Connect."""

from tidings.model.keys import ApiKey, Scope
from tidings.store.database import Transaction
from tidings.store.queries import keys

HINT = "oidc"


def save(tx: Transaction, subject: str, name: str, scope: Scope) -> ApiKey:
    """A key that was revoked works again, but the sessions that it had stay ended."""
    sql = """DELETE FROM console_sessions
             WHERE key_id IN (SELECT id FROM api_keys WHERE hash = :hash AND revoked_at IS NOT NULL)"""
    tx.run(sql, hash=_hash(subject))
    sql = """INSERT INTO api_keys (id, name, scope, hash, hint, created_at, revoked_at)
             VALUES (:id, :name, :scope, :hash, :hint, :now, NULL)
             ON CONFLICT (hash) DO UPDATE SET name = excluded.name, scope = excluded.scope, revoked_at = NULL"""
    tx.run(sql, id=tx.reserve_ids(1)[0], name=name, scope=scope, hash=_hash(subject), hint=HINT, now=tx.now)
    [key] = tx.all(ApiKey, "SELECT * FROM api_keys WHERE hash = :hash", hash=_hash(subject))
    return key


def revoke(tx: Transaction, subject: str) -> None:
    if id := tx.value("SELECT id FROM api_keys WHERE hash = :hash", hash=_hash(subject)):
        keys.revoke(tx, id, tx.now)


def _hash(subject: str) -> str:
    """No token's hash has this prefix, so such a key cannot be used for the API."""
    return f"{HINT}:{keys.hash_token(subject)}"
