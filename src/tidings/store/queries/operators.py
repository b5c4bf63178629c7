"""The console's sessions, and the record of what operators have done."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from tidings.model.ids import LAST_ID, first_id_at
from tidings.model.keys import ApiKey
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.queries.keys import hash_token

Via = Literal["api", "console"]


class Action(Struct):
    id: int
    key_name: str
    key_hint: str
    via: Via
    action: str
    target: str
    detail: str
    at: Instant


def open_session(tx: Transaction, token: str, key_id: int, expires_at: Instant) -> None:
    sql = "INSERT INTO console_sessions (hash, key_id, expires_at) VALUES (:hash, :key, :expires_at)"
    tx.run(sql, hash=hash_token(token), key=key_id, expires_at=expires_at)


def key_of_session(tx: Transaction, token: str) -> ApiKey | None:
    sql = """SELECT k.* FROM console_sessions AS s JOIN api_keys AS k ON k.id = s.key_id
             WHERE s.hash = :hash AND s.expires_at > :now AND (k.revoked_at IS NULL OR k.revoked_at > :now)"""
    return tx.one(ApiKey, sql, hash=hash_token(token), now=tx.now)


def close_session(tx: Transaction, token: str) -> None:
    tx.run("DELETE FROM console_sessions WHERE hash = :hash", hash=hash_token(token))


def record(tx: Transaction, key_id: int, via: Via, action: str, target: str, detail: str) -> None:
    sql = """INSERT INTO actions (id, key_id, via, action, target, detail, at)
             VALUES (:id, :key, :via, :action, :target, :detail, :now)"""
    tx.run(sql, id=tx.reserve_ids(1)[0], key=key_id, via=via, action=action, target=target, detail=detail, now=tx.now)


def actions(tx: Transaction, targets: Collection[str], before: int | None, limit: int) -> list[Action]:
    """Newest first: those on one of these targets, or all if none is given."""
    wanted = "a.target IN batch(:targets, target text)" if targets else "true"
    sql = f"""SELECT a.*, k.name AS key_name, k.hint AS key_hint FROM actions AS a CROSS JOIN api_keys AS k
              WHERE k.id = a.key_id AND {wanted} AND a.id < :before ORDER BY a.id DESC LIMIT :limit"""
    return tx.all(Action, sql, targets=list(targets), before=before or LAST_ID, limit=limit)


def prune(tx: Transaction, actions_before: Instant) -> None:
    tx.run("DELETE FROM console_sessions WHERE expires_at <= :now", now=tx.now)
    tx.run("DELETE FROM actions WHERE id < :id", id=first_id_at(actions_before))
