"""Audiences and their members."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from tidings.model.campaigns import Audience, Member
from tidings.model.ids import LAST_ID
from tidings.model.time import Instant
from tidings.store.database import Transaction

DISCARDED = "audiences/discarded"  # The topic on which the sweeper hears of something to clear away.


class Owner(Struct, array_like=True, gc=False):
    id: str
    email_key: str | None
    phone: str | None


def begin(tx: Transaction, name: str | None, variables: list[str], discard_at: Instant) -> Audience:
    """An audience that nobody sees until it is published."""
    audience = Audience(tx.reserve_ids(1)[0], name, variables, tx.now)
    sql = """INSERT INTO audiences (id, name, variables, created_at, size, duplicates, invalid, problems, discard_at)
             VALUES (:id, :name, :variables, :created_at, :size, :duplicates, :invalid, :problems, :discard_at)"""
    tx.run(sql, **asdict(audience), discard_at=discard_at)
    return audience


def keep(tx: Transaction, id: int, until: Instant) -> bool:
    """False if it is too late: the sweeper may have begun."""
    sql = "UPDATE audiences SET discard_at = :until WHERE id = :id AND discard_at > :now"
    return bool(tx.run(sql, id=id, until=until, now=tx.now))


def publish(tx: Transaction, audience: Audience) -> None:
    sql = """UPDATE audiences SET discard_at = NULL, duplicates = :duplicates, invalid = :invalid, problems = :problems
             WHERE id = :id"""
    tx.run(sql, id=audience.id, duplicates=audience.duplicates, invalid=audience.invalid, problems=audience.problems)


def discard(tx: Transaction, id: int) -> None:
    tx.run("UPDATE audiences SET discard_at = 0 WHERE id = :id", id=id)
    tx.announce(DISCARDED)


def get(tx: Transaction, id: int, *, to_change: bool = False) -> Audience | None:
    sql = "SELECT * FROM audiences WHERE id = :id AND discard_at IS NULL"
    return tx.one(Audience, sql + " FOR UPDATE" * to_change, id=id)


def page(tx: Transaction, before: int | None, limit: int) -> list[Audience]:
    sql = "SELECT * FROM audiences WHERE discard_at IS NULL AND id < :before ORDER BY id DESC LIMIT :limit"
    return tx.all(Audience, sql, before=before or LAST_ID, limit=limit)


def add_members(tx: Transaction, id: int, members: Sequence[Member]) -> None:
    if members:
        sql = """INSERT INTO members (audience_id, user_id, line, cells)
                 SELECT :id, b.* FROM batch(:rows, user_id text, line bigint, cells json) AS b"""
        tx.run(sql, id=id, rows=members)
        tx.run("UPDATE audiences SET size = size + :added WHERE id = :id", id=id, added=len(members))


def members(tx: Transaction, id: int, after: str, limit: int) -> list[Member]:
    sql = "SELECT * FROM members WHERE audience_id = :id AND user_id > :after ORDER BY user_id LIMIT :limit"
    return tx.all(Member, sql, id=id, after=after, limit=limit)


def among(tx: Transaction, id: int, user_ids: Collection[str]) -> list[Member]:
    sql = "SELECT * FROM members WHERE audience_id = :id AND user_id IN batch(:users, id text)"
    return tx.all(Member, sql, id=id, users=user_ids) if user_ids else []


def owners(tx: Transaction, email_keys: Collection[str], phones: Collection[str]) -> list[Owner]:
    """The users who have any of these addresses."""
    sql = """SELECT id, email_key, phone FROM users WHERE email_key IN batch(:emails, email text)
             UNION SELECT id, email_key, phone FROM users WHERE phone IN batch(:phones, phone text)"""
    return tx.all(Owner, sql, emails=email_keys, phones=phones)


def remove_user(tx: Transaction, user_id: str) -> list[int]:
    """Take a user out of every audience, with one look-up in each. Returns those that they were in."""
    sql = (
        "DELETE FROM members WHERE user_id = :user AND audience_id IN (SELECT id FROM audiences) RETURNING audience_id"
    )
    ids = [id for (id,) in tx.rows(sql, user=user_id)]
    tx.run("UPDATE audiences SET size = size - 1 WHERE id IN batch(:ids, id bigint)", ids=ids)
    return ids


def next_discarded(tx: Transaction) -> int | None:
    id: int | None = tx.value("SELECT min(id) FROM audiences WHERE discard_at <= :now", now=tx.now)
    return id


def sweep(tx: Transaction, id: int, limit: int) -> None:
    """Delete some members of a discarded audience, and the audience with the last of them."""
    if not tx.run("UPDATE audiences SET discard_at = 0 WHERE id = :id AND discard_at <= :now", id=id, now=tx.now):
        return
    sql = """DELETE FROM members WHERE audience_id = :id AND user_id IN
             (SELECT user_id FROM members WHERE audience_id = :id ORDER BY user_id LIMIT :limit)"""
    if tx.run(sql, id=id, limit=limit) < limit:
        tx.run("DELETE FROM audiences WHERE id = :id", id=id)
