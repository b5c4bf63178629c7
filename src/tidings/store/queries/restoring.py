"""What a restore reads from the store that it replaces, a page at a time, and writes to the restored one."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from msgspec import Raw, Struct

from tidings.model.time import Instant
from tidings.model.users import Preference, Suppression, User
from tidings.store.database import Transaction

S = TypeVar("S", bound=Struct)

PAGE = 500


class Kept(Struct):
    key: int
    choices: list[Preference]
    tenant: str


class Erasure(Struct, array_like=True):
    key: int
    addresses: Raw
    at: Instant


class Revocation(Struct, array_like=True):
    key: int
    at: Instant


class _Choice(Preference):
    user_id: str = ""


def users(tx: Transaction, last: User | None) -> list[User]:
    return _page(tx, User, "users", "id", last)


def users_who_chose(tx: Transaction, last: User | None) -> list[User]:
    return _page(tx, User, "users", "id", last, "CAST(preferences AS varchar) <> '[]'")


def suppressions(tx: Transaction, last: Suppression | None) -> list[Suppression]:
    return _page(tx, Suppression, "suppressions", "key", last)


def kept_opt_outs(tx: Transaction, last: Kept | None) -> list[Kept]:
    return _page(tx, Kept, "opt_outs", "key", last)


def erasures(tx: Transaction, last: Erasure | None) -> list[Erasure]:
    return _page(tx, Erasure, "erasures", "key", last)


def revocations(tx: Transaction, last: Revocation | None) -> list[Revocation]:
    return _page(tx, Revocation, "revocations", "key", last)


def _page(tx: Transaction, shape: type[S], table: str, key: str, last: S | None, where: str = "true") -> list[S]:
    start = "true" if last is None else f"{key} > :after"
    sql = f"SELECT * FROM {table} WHERE {start} AND {where} ORDER BY {key} LIMIT {PAGE}"
    return tx.all(shape, sql, after=getattr(last, key, None))


def histories(tx: Transaction, user_ids: Collection[str]) -> list[tuple[str, Preference]]:
    sql = "SELECT * FROM preference_history WHERE user_id IN batch(:ids, id text)"
    return [(each.user_id, each) for each in tx.all(_Choice, sql, ids=user_ids)]


def erased_at(tx: Transaction, keys: Collection[int]) -> dict[int, Instant]:
    return dict(tx.rows("SELECT key, at FROM erasures WHERE key IN batch(:keys, key bigint)", keys=keys))


def latest_notifications(tx: Transaction) -> list[int]:
    return [id for (id,) in tx.rows(f"SELECT id FROM notifications ORDER BY id DESC LIMIT {PAGE}")]


def last_accepted_among(tx: Transaction, ids: Collection[int]) -> Instant:
    return tx.value("SELECT max(created_at) FROM notifications WHERE id IN batch(:ids, id bigint)", ids=ids) or 0


def channels_with_work(tx: Transaction) -> list[str]:
    return [channel for (channel,) in tx.rows("SELECT DISTINCT channel FROM queue")]


def add_erasures(tx: Transaction, rows: Sequence[Erasure]) -> None:
    tx.run(
        """INSERT INTO erasures (key, addresses, at)
           SELECT * FROM batch(:rows, key bigint, addresses json, at bigint) AS b
           WHERE true ON CONFLICT (key) DO UPDATE SET addresses = excluded.addresses, at = excluded.at""",
        rows=rows,
    )


def add_revocations(tx: Transaction, rows: Sequence[Revocation]) -> int:
    """Returns how many were new, or later."""
    return tx.run(
        """INSERT INTO revocations (key, at) SELECT * FROM batch(:rows, key bigint, at bigint) AS b
           WHERE true ON CONFLICT (key) DO UPDATE SET at = excluded.at WHERE revocations.at < excluded.at""",
        rows=rows,
    )


def add_signing_secrets(tx: Transaction, secrets: Sequence[tuple[int, bytes]]) -> int:
    return tx.run(
        """INSERT INTO secrets (id, purpose, secret)
           SELECT id, 'signing', secret FROM batch(:rows, id bigint, secret text) AS b
           WHERE true ON CONFLICT DO NOTHING""",
        rows=[(id, secret.hex()) for id, secret in secrets],
    )
