"""Who subscribes to each topic. A topic has a row, with its size, for as long as it has a subscriber."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.ids import LAST_ID
from tidings.store.database import Transaction


class Topic(Struct, array_like=True):
    tenant: str
    name: str
    size: int


class Subscription(Struct, array_like=True, frozen=True, gc=False):
    tenant: str
    topic: str
    user_id: str


class Subscriber(Struct, array_like=True, gc=False):
    user_id: str
    since: int


def subscribe(tx: Transaction, tenant: str, topic: str, user_ids: Collection[str]) -> None:
    sql = """INSERT INTO subscriptions (tenant, topic, user_id, since) SELECT :tenant, :topic, id, :since
             FROM batch(:users, id text) AS b WHERE true ON CONFLICT DO NOTHING"""
    if user_ids:
        added = tx.run(sql, tenant=tenant, topic=topic, users=sorted(user_ids), since=tx.reserve_ids(1)[0])
        _resize(tx, tenant, topic, added)


def unsubscribe(tx: Transaction, tenant: str, topic: str, user_ids: Collection[str]) -> int:
    sql = "DELETE FROM subscriptions WHERE tenant = :tenant AND topic = :topic AND user_id IN batch(:users, id text)"
    removed = tx.run(sql, tenant=tenant, topic=topic, users=user_ids)
    _resize(tx, tenant, topic, -removed)
    return removed


def erase_some(tx: Transaction, user_id: str, limit: int) -> bool:
    """Of a user's subscriptions. Returns whether there may be more."""
    found = of_user(tx, user_id, None, ("", ""), limit)
    for each in found:
        unsubscribe(tx, each.tenant, each.topic, [user_id])
    return len(found) == limit


def subscribers(
    tx: Transaction, tenant: str, topic: str, after: str, limit: int, before: int = LAST_ID
) -> list[Subscriber]:
    """Those who subscribed before the id `before`."""
    sql = """SELECT user_id, since FROM subscriptions WHERE tenant = :tenant AND topic = :topic AND user_id > :after
             AND since < :before ORDER BY user_id LIMIT :limit"""
    return tx.all(Subscriber, sql, tenant=tenant, topic=topic, after=after, before=before, limit=limit)


def existing(tx: Transaction, wanted: Collection[Subscription]) -> set[Subscription]:
    sql = """SELECT b.* FROM batch(:wanted, tenant text, topic text, user_id text) AS b CROSS JOIN subscriptions AS s
             ON (s.tenant = b.tenant AND s.topic = b.topic AND s.user_id = b.user_id)"""
    return set(tx.all(Subscription, sql, wanted=list(wanted))) if wanted else set()


def of_user(
    tx: Transaction, user_id: str, tenant: str | None, after: tuple[str, str], limit: int
) -> list[Subscription]:
    """With None, in every tenant. `after` is a tenant and a topic."""
    where = "user_id = :user AND (tenant, topic) > (:after_tenant, :after)" + " AND tenant = :tenant" * (
        tenant is not None
    )
    sql = f"SELECT * FROM subscriptions WHERE {where} ORDER BY tenant, topic LIMIT :limit"
    return tx.all(Subscription, sql, user=user_id, tenant=tenant, after_tenant=after[0], after=after[1], limit=limit)


def sizes(tx: Transaction, tenant: str, names: Sequence[str]) -> Counter[str]:
    sql = "SELECT name, size FROM topics WHERE tenant = :tenant AND name IN batch(:names, name text)"
    return Counter(dict(tx.rows(sql, tenant=tenant, names=names)))


def page(tx: Transaction, tenant: str, after: str, limit: int) -> list[Topic]:
    sql = "SELECT * FROM topics WHERE tenant = :tenant AND name > :after ORDER BY name LIMIT :limit"
    return tx.all(Topic, sql, tenant=tenant, after=after, limit=limit)


def _resize(tx: Transaction, tenant: str, name: str, change: int) -> None:
    if change:
        sql = """INSERT INTO topics (tenant, name, size) VALUES (:tenant, :name, :change)
                 ON CONFLICT (tenant, name) DO UPDATE SET size = topics.size + excluded.size"""
        tx.run(sql, tenant=tenant, name=name, change=change)
        tx.run("DELETE FROM topics WHERE tenant = :tenant AND name = :name AND size = 0", tenant=tenant, name=name)
