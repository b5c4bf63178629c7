"""Tenants, their own providers, and finding what is theirs."""

from collections import defaultdict
from collections.abc import Collection

from tidings.model.notifications import Notification
from tidings.model.tenants import Tenant, TenantProvider
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.queries import counters
from tidings.store.queries.deliveries import READY
from tidings.store.verbs import names

_COLUMNS = """id text, name text, data json, sender text, preferences json, daily_limit bigint, pools json,
              deleting boolean, created_at bigint"""
_PROVIDER = "tenant text, name text, pools json, common json, sealed text, created_at bigint"
# Each with the columns that tell a tenant's rows apart, or nearly so.
_OWN = {
    "schedules": "name",
    "subscriptions": "topic, user_id",
    "topics": "name",
    "scoped_choices": "user_id",
    "inbox": "user_id, seq",
    "suppressions": "key",
    "opt_outs": "key",
}


def by_id(tx: Transaction, ids: Collection[str]) -> dict[str, Tenant]:
    sql = "SELECT * FROM tenants WHERE id IN batch(:ids, id text)"
    return {each.id: each for each in tx.all(Tenant, sql, ids=wanted)} if (wanted := {*ids} - {""}) else {}


def page(tx: Transaction, after: str, limit: int) -> list[Tenant]:
    sql = "SELECT * FROM tenants WHERE id > :after ORDER BY id LIMIT :limit"
    return tx.all(Tenant, sql, after=after, limit=limit)


def save(tx: Transaction, tenant: Tenant) -> None:
    tx.run(_upsert("tenants", _COLUMNS, "id"), rows=[tenant])


def delete(tx: Transaction, id: str) -> None:
    tx.run("DELETE FROM tenants WHERE id = :id", id=id)


def providers_of(tx: Transaction, ids: Collection[str]) -> defaultdict[str, list[TenantProvider]]:
    """In order of preference, which is that in which they were added."""
    sql = "SELECT * FROM tenant_providers WHERE tenant IN batch(:ids, id text) ORDER BY created_at, name"
    found = defaultdict[str, list[TenantProvider]](list)
    for each in tx.all(TenantProvider, sql, ids=ids) if ids else ():
        found[each.tenant].append(each)
    return found


def provider(tx: Transaction, full_name: str) -> TenantProvider | None:
    tenant, _, name = full_name.rpartition("/")
    return next((each for each in providers_of(tx, [tenant])[tenant] if each.name == name), None)


def with_providers(tx: Transaction) -> list[str]:
    return [id for (id,) in tx.rows("SELECT DISTINCT tenant FROM tenant_providers")]


def providers_to_poll(tx: Transaction, limit: int) -> list[TenantProvider]:
    """Some that are due to be asked for receipts."""
    sql = """SELECT * FROM tenant_providers AS p WHERE (SELECT min(due_at) FROM receipt_polls
             WHERE provider = p.tenant || '/' || p.name) <= :now LIMIT :limit"""
    return tx.all(TenantProvider, sql, now=tx.now, limit=limit)


def save_provider(tx: Transaction, new: TenantProvider) -> None:
    tx.run(_upsert("tenant_providers", _PROVIDER, "tenant, name"), rows=[new])
    tx.announce(READY)


def delete_provider(tx: Transaction, old: TenantProvider) -> None:
    tx.run("DELETE FROM tenant_providers WHERE tenant = :tenant AND name = :name", tenant=old.tenant, name=old.name)
    tx.announce(READY)


def sent_on(tx: Transaction, day: Instant, ids: Collection[str]) -> dict[str, int]:
    """What each has sent against its `daily_limit`."""
    found = counters.named(tx, [day_counter(day, id) for id in ids])
    return {id: found.get(day_counter(day, id), 0) for id in ids}


def day_counter(day: Instant, id: str) -> str:
    return f"tenant_days/{day:015d}/{id}"


def prune_days(tx: Transaction, before: Instant) -> None:
    tx.run("DELETE FROM counters WHERE name > 'tenant_days/' AND name < :last", last=day_counter(before, ""))


def notifications_of(tx: Transaction, id: str, limit: int) -> list[Notification]:
    sql = """SELECT * FROM notifications AS n
             WHERE any_segment(n, tenant) AND tenant <> '' AND tenant = :id LIMIT :limit"""
    return tx.all(Notification, sql, id=id, limit=limit)


def delete_some(tx: Transaction, id: str, limit: int) -> bool:
    """Of the rows that a tenant can have any number of. Returns whether there may be more."""
    for table, key in _OWN.items():
        own = f"{table} WHERE tenant <> '' AND tenant = :id"
        sql = f"DELETE FROM {own} AND ({key}) IN (SELECT {key} FROM {own} ORDER BY {key} LIMIT :limit)"
        if tx.run(sql, id=id, limit=limit):
            return True
    return False


def _upsert(table: str, columns: str, key: str) -> str:
    changes = ", ".join(f"{name} = excluded.{name}" for name in names(columns))
    return f"""INSERT INTO {table} ({", ".join(names(columns))}) SELECT * FROM batch(:rows, {columns}) AS b
               WHERE true ON CONFLICT ({key}) DO UPDATE SET {changes}"""
