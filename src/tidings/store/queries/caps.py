"""The deliveries that count against users' frequency caps."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.time import Instant
from tidings.store.database import Transaction


class CapUse(Struct, array_like=True, gc=False):
    user_id: str
    delivery_id: int
    cap: str
    channel: str
    at: Instant


def uses(tx: Transaction, user_ids: Collection[str], since: Instant) -> list[CapUse]:
    sql = "SELECT * FROM cap_uses WHERE user_id IN batch(:users, id text) AND at >= :since"
    return tx.all(CapUse, sql, users=user_ids, since=since)


def add(tx: Transaction, new: Sequence[CapUse]) -> None:
    if new:
        tx.run(
            """INSERT INTO cap_uses (user_id, delivery_id, cap, channel, at) SELECT * FROM
               batch(:rows, user_id text, delivery_id bigint, cap text, channel text, at bigint) AS b
               WHERE true ON CONFLICT (user_id, delivery_id) DO UPDATE SET at = excluded.at""",
            rows=new,
        )


def refund(tx: Transaction, keys: Sequence[tuple[str | None, int]]) -> None:
    if keys:
        sql = """DELETE FROM cap_uses WHERE user_id IN batch(:users, id text)
                 AND delivery_id + 0 IN batch(:ids, id bigint)"""  # The sum saves a look-up for every pair.
        tx.run(sql, users={user for user, _ in keys}, ids=[id for _, id in keys])
