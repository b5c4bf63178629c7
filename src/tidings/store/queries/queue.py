"""Which live deliveries need attention: those ready to claim, those due to wake, and lapsed leases."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.deliveries import Delivery, Lane, size_of
from tidings.model.ids import STEP
from tidings.model.sizes import first_part
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.queries import counters
from tidings.store.queries.deliveries import held_topic
from tidings.store.verbs import FROM_QUEUE, IN_LANE, IS_READY

Fronts = dict[Lane, Instant]


class _Front(Struct, array_like=True):
    channel: str
    platform: str
    priority: Priority
    plain: Instant | None
    of_tenants: Instant | None


class TenantFront(Struct, array_like=True, gc=False):
    tenant: str
    due_at: Instant


def fronts_apart(tx: Transaction, lanes: Sequence[Lane]) -> tuple[Fronts, Fronts]:
    """When the first delivery of each lane is due: of those with no tenant, and of all the others."""
    first = f"""SELECT min(due_at) FROM queue WHERE {IS_READY} AND channel = b.channel
                AND platform = b.platform AND priority = b.priority"""
    sql = f"""SELECT b.*, ({first} AND tenant = '') AS plain, ({first} AND tenant <> '') AS of_tenants
              FROM batch(:lanes, channel text, platform text, priority text) AS b"""
    found = {Lane(each.channel, each.platform, each.priority): each for each in tx.all(_Front, sql, lanes=lanes)}
    return (
        {lane: each.plain for lane, each in found.items() if each.plain is not None},
        {lane: each.of_tenants for lane, each in found.items() if each.of_tenants is not None},
    )


def fronts(tx: Transaction, lanes: Sequence[Lane]) -> Fronts:
    """When the first delivery of each lane is due. Lanes with nothing to claim are left out."""
    plain, of_tenants = fronts_apart(tx, lanes)
    return plain | {lane: min(at, plain.get(lane, at)) for lane, at in of_tenants.items()}


def tenant_fronts(tx: Transaction, lane: Lane, after: str, limit: int) -> list[TenantFront]:
    """The next tenants that have work in the lane. Each is found by one look-up, however much work it has."""
    first = f"SELECT id FROM queue WHERE {IN_LANE} AND tenant > {{}} ORDER BY tenant, due_at, id LIMIT 1"
    sql = f"""WITH RECURSIVE hops(tenant, due_at, number) AS (
                  SELECT tenant, due_at, 1 FROM queue WHERE id = ({first.format(":after")})
                  UNION ALL SELECT q.tenant, q.due_at, number + 1 FROM hops
                  CROSS JOIN queue AS q ON (q.id = ({first.format("hops.tenant")})) WHERE number < :limit
              ) SELECT tenant, due_at FROM hops"""
    return tx.all(TenantFront, sql, **lane._asdict(), after=after, limit=limit)


def count_ready(tx: Transaction, lane: Lane, tenant: str, most: int, *, others: bool = False) -> int:
    """How many of a tenant's deliveries could be claimed now, up to `most`. Or of the `others`, due or not."""
    whose = ["tenant < :tenant", "tenant > :tenant"] if others else ["tenant = :tenant AND due_at <= :now"]
    counts = (
        tx.value(
            f"""SELECT count(*) FROM (SELECT 1 FROM queue WHERE {IN_LANE} AND {each}
                ORDER BY tenant, due_at LIMIT :most) AS ready""",
            **lane._asdict(),
            tenant=tenant,
            now=tx.now,
            most=most,
        )
        for each in whose
    )
    return min(most, sum(map(int, counts)))


def wake_capped(tx: Transaction, tenant: str, before: Instant, limit: int) -> int:
    """Have the scheduler look again at some of what a tenant's limit may be holding."""
    sql = """UPDATE queue SET wake_at = :before WHERE id IN (SELECT id FROM queue WHERE tenant <> ''
             AND reason = 'capped' AND tenant = :tenant AND wake_at > :before LIMIT :limit)"""
    for priority in PRIORITIES:
        tx.announce(held_topic(priority))
    return tx.run(sql, tenant=tenant, before=before, limit=limit)


def being_sent(tx: Transaction, origin_id: int) -> set[int]:
    """The notifications of this origin that a worker has claimed a delivery of."""
    sql = f"""SELECT n.id FROM queue AS q CROSS JOIN notifications AS n ON (n.id = q.id - q.id % {STEP})
              WHERE q.lease_until IS NOT NULL AND n.campaign_id + 0 = :origin"""
    return {id for (id,) in tx.rows(sql, origin=origin_id)}


def retrying_since(tx: Transaction, channel: str, priority: Priority) -> Instant | None:
    sql = """SELECT min(retrying_since) FROM queue
             WHERE channel = :channel AND priority = :priority AND retrying_since IS NOT NULL"""
    since: Instant | None = tx.value(sql, channel=channel, priority=priority)
    return since


def to_wake(tx: Transaction, priority: Priority, limit: int) -> list[Delivery]:
    sql = f"""{FROM_QUEUE} queue WHERE priority = :priority AND wake_at <= :now
              ORDER BY wake_at, id LIMIT :limit FOR UPDATE SKIP LOCKED"""
    return first_part(tx.all(Delivery, sql, priority=priority, now=tx.now, limit=limit), size_of)


def next_wake(tx: Transaction, priority: Priority) -> Instant | None:
    sql = "SELECT min(wake_at) FROM queue WHERE priority = :priority AND wake_at IS NOT NULL"
    wake_at: Instant | None = tx.value(sql, priority=priority)
    return wake_at


def wake_quiet(tx: Transaction, user_ids: Collection[str]) -> None:
    """Have the scheduler look again at what these users' quiet hours are holding."""
    sql = "UPDATE queue SET wake_at = :now WHERE reason = 'quiet_hours' AND user_id IN batch(:users, id text)"
    if tx.run(sql, users=user_ids, now=tx.now):
        for priority in PRIORITIES:
            tx.announce(held_topic(priority))


def lapsed(tx: Transaction, limit: int) -> list[Delivery]:
    sql = f"{FROM_QUEUE} queue WHERE lease_until <= :now ORDER BY lease_until LIMIT :limit FOR UPDATE SKIP LOCKED"
    return tx.all(Delivery, sql, now=tx.now, limit=limit)


def with_merge_keys(tx: Transaction, keys: Collection[int]) -> list[Delivery]:
    """Those whose hold has run out are left alone: a scheduler may hold them, and be waiting for their key."""
    sql = f"""{FROM_QUEUE} queue WHERE merge_key IN batch(:keys, key bigint)
              AND (due_at > :now OR priority = 'transactional' AND status <> 'scheduled')
              ORDER BY merge_key, id FOR UPDATE"""
    return tx.all(Delivery, sql, keys=keys, now=tx.now) if keys else []


def depths(tx: Transaction) -> dict[tuple[str, str], int]:
    """Deliveries on their way, by channel and priority. What is held for later does not count."""
    return {(name.split("/")[0], name.split("/")[1]): depth for name, depth in counters.under(tx, "depth").items()}


def deepest(tx: Transaction, saved: Sequence[Delivery]) -> int:
    """The depth of the deepest lane that any of these has joined."""
    lanes = {(each.channel, each.priority) for each in saved if each.status == "queued"}
    return max((depth for lane, depth in depths(tx).items() if lane in lanes), default=0) if lanes else 0
