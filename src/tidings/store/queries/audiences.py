"""Audiences and their members."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.campaigns import Audience, FileReport, Member
from tidings.model.cells import Notation
from tidings.model.ids import LAST_ID
from tidings.model.time import Instant
from tidings.store.database import Transaction

DISCARDED = "audiences/discarded"  # The topic on which the sweeper hears of something to clear away.


class Owner(Struct, array_like=True, gc=False):
    id: str
    email_key: str | None
    phone: str | None


class _Columns(Struct):
    variables: list[str]
    notations: list[Notation | None] | None


def begin(tx: Transaction, name: str | None, variables: list[str], discard_at: Instant) -> Audience:
    """An audience that nobody sees until it is published."""
    audience = Audience.of_nothing(id=tx.reserve_ids(1)[0], name=name, variables=variables, created_at=tx.now)
    sql = """INSERT INTO audiences (id, name, variables, created_at, size, duplicates, invalid, problems, discard_at)
             VALUES (:id, :name, :variables, :now, 0, 0, 0, '[]', :discard_at)"""
    tx.run(sql, id=audience.id, name=name, variables=variables, now=tx.now, discard_at=discard_at)
    return audience


def keep(tx: Transaction, id: int, until: Instant) -> bool:
    """False if it is too late: the sweeper may have begun."""
    sql = "UPDATE audiences SET discard_at = :until WHERE id = :id AND discard_at > :now"
    return bool(tx.run(sql, id=id, until=until, now=tx.now))


def publish(tx: Transaction, id: int, report: FileReport, notations: list[Notation | None]) -> None:
    learnt = {name: getattr(report, name) for name in FileReport.__struct_fields__} | {"notations": notations}
    settings = ", ".join(f"{name} = :{name}" for name in learnt)
    tx.run(f"UPDATE audiences SET discard_at = NULL, {settings} WHERE id = :id", id=id, **learnt)


def notations(tx: Transaction, id: int) -> list[Notation | None]:
    """One for each variable. In an audience that was not surveyed, each cell must speak for itself."""
    found = tx.one(_Columns, "SELECT variables, notations FROM audiences WHERE id = :id", id=id)
    return (found.notations or [Notation() for _ in found.variables]) if found else []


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


def owners_by_address(
    tx: Transaction, email_keys: Collection[str], phones: Collection[str]
) -> defaultdict[str | None, list[Owner]]:
    """The users who have any of these addresses."""
    sql = """SELECT id, email_key, phone FROM users WHERE email_key IN batch(:emails, email text)
             UNION SELECT id, email_key, phone FROM users WHERE phone IN batch(:phones, phone text)"""
    owners = defaultdict[str | None, list[Owner]](list)
    for owner in tx.all(Owner, sql, emails=email_keys, phones=phones):
        for address in filter(None, (owner.email_key, owner.phone)):
            owners[address].append(owner)
    return owners


def first_lines_of_shared(tx: Transaction, id: int, column: str, addresses: Collection[str]) -> dict[str, int]:
    """For those of the addresses that several users have, the line of the first member among them."""
    sql = f"""SELECT u.{column}, min(m.line) FROM (
                  SELECT {column} FROM users WHERE {column} IN batch(:addresses, address text)
                  GROUP BY {column} HAVING count(*) > 1) AS shared
              CROSS JOIN users AS u ON (u.{column} = shared.{column})
              CROSS JOIN members AS m ON (m.audience_id = :id AND m.user_id = u.id) GROUP BY u.{column}"""
    return dict(tx.rows(sql, id=id, addresses=addresses)) if addresses else {}


def remove_user(tx: Transaction, user_id: str) -> list[int]:
    """Take a user out of every audience, with one look-up in each. Returns those that they were in."""
    sql = (
        "DELETE FROM members WHERE user_id = :user AND audience_id IN (SELECT id FROM audiences) RETURNING audience_id"
    )
    ids = [id for (id,) in tx.rows(sql, user=user_id)]
    tx.run("UPDATE audiences SET size = size - 1 WHERE id IN batch(:ids, id bigint)", ids=ids)
    # These may quote their name, even from a row that was left out, and they matter only just after an upload.
    tx.run("UPDATE audiences SET non_ascii = '[]' WHERE CAST(non_ascii AS text) <> '[]'")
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
