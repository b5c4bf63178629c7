"""What the store must know when the clock has been set back. Ids never go back, so they then run ahead of it."""

from tidings.model.ids import STEP, first_id_at
from tidings.model.statuses import PRIORITIES
from tidings.model.time import LEAST_STEP, MINUTE, Instant
from tidings.store.database import Transaction
from tidings.store.queries import campaigns
from tidings.store.queries.deliveries import READY, held_topic

_MARGIN = first_id_at(MINUTE)  # For the ids that are given out until the clock catches up: 60 million of them.
_IS_COLLAPSING = f"""reason = 'merging'
    AND (SELECT options ->> 'digest' FROM notifications AS n WHERE n.id = queue.id - queue.id % {STEP}) IS NULL"""


def unrecorded(tx: Transaction) -> int:
    """How far the clock is behind the newest id, unless a step on record explains that."""
    newest, recorded = _newest_id(tx), tx.value("SELECT max(last_id) FROM clock_steps")
    lead = newest // first_id_at(1) - tx.now
    return lead if lead > LEAST_STEP and (recorded is None or newest > recorded + _MARGIN) else 0


def record(tx: Transaction, length: int) -> None:
    """Also moves each campaign's pace."""
    sql = """INSERT INTO clock_steps (last_id, at) VALUES (:last_id, :now)
             ON CONFLICT (last_id) DO UPDATE SET at = least(clock_steps.at, excluded.at)"""
    tx.run(sql, last_id=max(_newest_id(tx), first_id_at(tx.now + length)), now=tx.now)
    tx.run("UPDATE campaigns SET next_at = next_at - :length WHERE ended_at IS NULL", length=length)
    tx.announce(campaigns.CHANGED)


def id_after(tx: Transaction, moment: Instant) -> int:
    """One that is greater than the id of all that was accepted by then."""
    recorded = tx.value("SELECT max(last_id) FROM clock_steps WHERE at < :moment", moment=moment + MINUTE) or 0
    # Under load, too, ids run a moment ahead of the clock. They are never behind it.
    return max(first_id_at(moment), recorded, _newest_id(tx) if unrecorded(tx) else 0) + _MARGIN


def move_waits(tx: Transaction, before: int, length: int, lease: int, limit: int) -> int | None:
    """Of some live deliveries, newest first. Returns the last one's id, or None if no more are left."""
    sql = "SELECT id FROM queue WHERE id < :before ORDER BY id DESC LIMIT 1 OFFSET :others"
    last: int | None = tx.value(sql, before=before, others=limit - 1)
    moved = "greatest(:now, due_at - :length)"
    for change, which in (
        ("due_at = :now", "status = 'queued' AND due_at > :now"),
        (f"due_at = {moved}", "status = 'retrying' AND due_at > :now"),
        ("lease_until = :now + :lease", "lease_until > :now + :lease"),
        (f"due_at = {moved}, wake_at = least(wake_at, {moved})", f"due_at > :now AND {_IS_COLLAPSING}"),
    ):
        sql = f"UPDATE queue SET {change} WHERE id >= :last AND id < :before AND {which}"
        tx.run(sql, last=last or 0, before=before, now=tx.now, length=length, lease=lease)
    for topic in (READY, *map(held_topic, PRIORITIES)):
        tx.announce(topic)
    return last


def _newest_id(tx: Transaction) -> int:
    return int(tx.value("SELECT max(id) FROM notifications") or 0)
