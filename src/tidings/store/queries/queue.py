"""Which live deliveries need attention: those ready to claim, those due to wake, and lapsed leases."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.deliveries import Delivery, Lane, size_of
from tidings.model.sizes import first_part
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.queries import counters
from tidings.store.queries.deliveries import held_topic
from tidings.store.verbs import FROM_QUEUE, IS_READY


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
