"""Addresses that must not be written to."""

from collections.abc import Collection, Sequence

from tidings.model.users import Suppression
from tidings.store.database import Transaction


def by_key(tx: Transaction, keys: Collection[int]) -> dict[int, Suppression]:
    sql = "SELECT * FROM suppressions WHERE key IN batch(:keys, key bigint)"
    return {each.key: each for each in tx.all(Suppression, sql, keys=keys)} if keys else {}


def add(tx: Transaction, suppressions: Sequence[Suppression]) -> None:
    """An address keeps its first suppression, unless a later one is wider, or the first is one that a link can lift."""
    strongest_last = sorted(suppressions, key=lambda each: (each.scope != "all", each.reason == "unsubscribed"))[::-1]
    rows = {
        each.key: (
            each.key,
            each.channel,
            each.address,
            each.reason,
            each.scope,
            each.created_at,
            each.source,
            each.tenant,
        )
        for each in strongest_last
    }
    tx.run(
        """INSERT INTO suppressions (key, channel, address, reason, scope, created_at, source, tenant)
           SELECT * FROM batch(:rows, key bigint, channel text, address text,
               reason text, scope text, created_at bigint, source text, tenant text) AS b
           WHERE true ON CONFLICT (key) DO UPDATE
           SET reason = excluded.reason, scope = excluded.scope, created_at = excluded.created_at, source = NULL
           WHERE suppressions.scope = 'optional' AND (excluded.scope = 'all' OR (suppressions.reason = 'unsubscribed'
               AND excluded.reason <> 'unsubscribed'))""",
        rows=sorted(rows.values()),
    )
    # A no that was also given in another way is no longer the first source's to take back.
    tx.run(
        """UPDATE suppressions SET source = NULL WHERE key IN (
               SELECT b.key FROM batch(:pairs, key bigint, source text) AS b
               CROSS JOIN suppressions AS s ON (s.key = b.key AND s.source <> coalesce(b.source, '')))""",
        pairs=[(each.key, each.source) for each in suppressions],
    )


def page(
    tx: Transaction,
    *,
    keys: list[int] | None,
    channel: str | None,
    reason: str | None,
    tenant: str | None,
    after: int | None,
    limit: int,
) -> list[Suppression]:
    given = {
        "key IN batch(:keys, key bigint)": keys,
        "channel = :channel": channel,
        "reason = :reason": reason,
        "tenant <> '' AND tenant = :tenant": tenant,
        "key > :after": after,
    }
    where = " AND ".join(["true", *(condition for condition, value in given.items() if value is not None)])
    sql = f"SELECT * FROM suppressions WHERE {where} ORDER BY key LIMIT :limit"
    return tx.all(Suppression, sql, keys=keys, channel=channel, reason=reason, tenant=tenant, after=after, limit=limit)


def of_tenants(tx: Transaction, addresses: Collection[str]) -> list[int]:
    """The keys of those that hold for one tenant alone. They cannot be worked out without knowing which."""
    sql = """SELECT s.key FROM batch(:addresses, address text) AS b
             CROSS JOIN suppressions AS s ON (s.tenant <> '' AND lower(s.address) = lower(b.address))"""
    return [key for (key,) in tx.rows(sql, addresses=list(addresses))]


def take_back(tx: Transaction, key: int, source: str) -> None:
    tx.run("DELETE FROM suppressions WHERE key = :key AND source = :source", key=key, source=source)


def remove(tx: Transaction, key: int) -> bool:
    return bool(tx.run("DELETE FROM suppressions WHERE key = :key", key=key))
