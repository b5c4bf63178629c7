"""Which live deliveries need attention: those ready to claim, those due to wake, and lapsed leases."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.deliveries import Delivery, Lane, size_of
from tidings.model.sizes import first_part
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import Instant
from tidings.store import counters
from tidings.store.database import Id, Transaction
from tidings.store.deliveries import FROM_QUEUE, held_topic, live

IS_READY = "NOT blocked AND (status = 'queued' OR status = 'retrying')"  # Word for word as in its index.


class _Front(Struct, array_like=True):
    channel: str
    platform: str
    priority: Priority
    due_at: Instant | None


def fronts(tx: Transaction, lanes: Sequence[Lane]) -> dict[Lane, Instant]:
    """When the first delivery of each lane is due. Lanes with nothing to claim are left out."""
    sql = f"""SELECT b.*, (SELECT min(due_at) FROM queue WHERE {IS_READY} AND channel = b.channel
                           AND platform = b.platform AND priority = b.priority) AS due_at
              FROM batch(:lanes, channel text, platform text, priority text) AS b"""
    found = tx.all(_Front, sql, lanes=lanes)
    return {Lane(each.channel, each.platform, each.priority): each.due_at for each in found if each.due_at is not None}


def retrying_since(tx: Transaction, channel: str, priority: Priority) -> Instant | None:
    sql = """SELECT min(retrying_since) FROM queue
             WHERE channel = :channel AND priority = :priority AND retrying_since IS NOT NULL"""
    since: Instant | None = tx.value(sql, channel=channel, priority=priority)
    return since


def ready(tx: Transaction, lane: Lane, due_by: Instant, limit: int) -> list[Delivery]:
    source = f"""queue WHERE {IS_READY} AND channel = :channel AND platform = :platform AND priority = :priority
                 AND due_at <= :due_by ORDER BY due_at, id LIMIT :limit FOR UPDATE SKIP LOCKED"""
    params = {**lane._asdict(), "due_by": due_by, "limit": limit}
    if not (recalled := tx.recall.cases):
        return tx.all(Delivery, f"{FROM_QUEUE} {source}", **params)
    ids = [each.id for each in tx.all(Id, f"SELECT id FROM {source}", **params)]
    read = {each.id: each for each in live(tx, [id for id in ids if id not in recalled])}
    found = [read.get(id) or recalled[id].delivery.as_stored() for id in ids]
    for delivery in found:
        delivery.blocked = False  # It may have been promoted since it was kept.
    return found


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


def renew(tx: Transaction, attempts: Sequence[tuple[int, int]], until: Instant) -> None:
    tx.run(
        """UPDATE queue SET lease_until = :until FROM batch(:attempts, id bigint, attempt integer) AS b
           WHERE queue.id = b.id AND attempts = b.attempt AND status = 'sending'""",
        attempts=attempts,
        until=until,
    )


def with_merge_keys(tx: Transaction, keys: Collection[int]) -> list[Delivery]:
    """Those whose hold has run out are left alone: a scheduler may hold them, and be waiting for their key."""
    sql = f"""{FROM_QUEUE} queue WHERE merge_key IN batch(:keys, key bigint)
              AND (due_at > :now OR priority = 'transactional' AND status <> 'scheduled')
              ORDER BY merge_key, id FOR UPDATE"""
    return tx.all(Delivery, sql, keys=keys, now=tx.now) if keys else []


def depths(tx: Transaction) -> dict[tuple[str, str], int]:
    """Deliveries on their way, by channel and priority. What is held for later does not count."""
    return {(name.split("/")[0], name.split("/")[1]): depth for name, depth in counters.under(tx, "depth").items()}
