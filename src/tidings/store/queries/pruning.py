"""Deleting what is old, a slice at a time. Each walk keeps its place in the store, so none starts over."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from tidings.model.ids import MAX_DELIVERIES, first_id_at
from tidings.model.time import Instant
from tidings.store.database import Id, Transaction
from tidings.store.queries import counters


class Table(NamedTuple):
    """One with no index by time, which would cost every insert. Walking it in key order also writes fewer pages."""

    name: str
    key: dict[str, int | str]  # Each column, with a value below all others.
    expired: str  # May use :before, :before_id and :webhooks.
    slice: int = 2000


def _is_gone(id: str) -> str:
    """Of what a request made, whichever sort that is."""
    return " AND ".join(
        f"(SELECT 1 FROM {table} AS t WHERE t.id = {id}) IS NULL" for table in ("notifications", "runs", "broadcasts")
    )


IDEMPOTENCY_KEYS = Table("idempotency_keys", {"key": -1}, f"created_at < :before AND {_is_gone('notification_id')}")
CANCEL_KEYS = Table(
    "cancel_keys", {"key": -1, "recipient": -1, "id": -1}, f"id < :before_id AND {_is_gone('cancel_keys.id')}"
)
ENGAGEMENTS = Table(
    "engagements", {"notification_id": -1, "action": ""}, f"at < :before AND {_is_gone('notification_id')}"
)
RUNS = Table("runs", {"id": -1}, "ended_at < :before", slice=1000)
CAP_USES = Table("cap_uses", {"user_id": "", "delivery_id": -1}, "at < :before")
EARLY_RECEIPTS = Table("receipts", {"fingerprint": -1}, "at < :before AND reference IS NOT NULL")
RECEIPTS = Table("receipts", {"fingerprint": -1}, "at < :before")
ATTEMPT_REFERENCES = Table(
    "attempt_references",
    {"reference": "", "delivery_id": -1},
    "delivery_id < :before_id AND (SELECT 1 FROM deliveries WHERE id = delivery_id) IS NULL",
)
RECEIPT_POLLS = Table("receipt_polls", {"reference": "", "provider": ""}, "sent_at < :before")
THREADS = Table("threads", {"key": -1}, "used_at < :before")
SOFT_BOUNCES = Table("soft_bounces", {"key": -1}, "at < :before")
INBOX = Table("inbox", {"user_id": "", "seq": -1}, "seq < :before_id", slice=1000)
INBOX_MARKS = Table("inbox_marks", {"user_id": "", "tenant": ""}, "seq < :before_id")
REVOCATIONS = Table("revocations", {"key": -1}, "at < :before")
ALERTS = Table("alerts", {"subject": ""}, "active_until < :before")
STRAY_EVENTS = Table(  # Those that no sender will post: dead ones, and those of a webhook that is gone.
    "webhook_events",
    {"id": -1},
    "(dead_at < :before OR (id < :before_id AND webhook NOT IN batch(:webhooks, name text)))",
)


class Sweep(Struct):
    name: str
    position: list[int | str] = []
    due_at: Instant = 0


class _Moment(Struct, array_like=True, gc=False):
    at: Instant


class _Merge(Struct, gc=False):
    merged_into: int | None = None


class Ending(Struct, array_like=True, gc=False):
    """As much of a delivery as says when it last changed. A live one has no timeline here."""

    id: int
    timeline: list[_Moment] | None
    notes: _Merge = field(default_factory=_Merge)


def sweeps(tx: Transaction) -> dict[str, Sweep]:
    return {each.name: each for each in tx.all(Sweep, "SELECT * FROM sweeps")}


def sweep_to_change(tx: Transaction, name: str) -> Sweep:
    tx.lock("sweeps", [name])
    return sweeps(tx).get(name) or Sweep(name)


def save_sweep(tx: Transaction, sweep: Sweep) -> None:
    sql = """INSERT INTO sweeps (name, position, due_at) VALUES (:name, :position, :due_at)
             ON CONFLICT (name) DO UPDATE SET position = excluded.position, due_at = excluded.due_at"""
    tx.run(sql, name=sweep.name, position=sweep.position, due_at=sweep.due_at)


def prune_slice(
    tx: Transaction, table: Table, after: Sequence[int | str], before: Instant, webhooks: Collection[str]
) -> list[int | str]:
    """Delete what has expired in the slice after this key. Returns its last key, or nothing at the table's end."""
    columns = ", ".join(table.key)

    def bound(sign: str, prefix: str) -> str:
        return f"({columns}) {sign} ({', '.join(f':{prefix}_{column}' for column in table.key)})"

    def named(prefix: str, key: Collection[int | str]) -> dict[str, int | str]:
        return {f"{prefix}_{column}": value for column, value in zip(table.key, key, strict=True)}

    where, params = bound(">", "after"), named("after", after or table.key.values())
    sql = f"SELECT {columns} FROM {table.name} WHERE {where} ORDER BY {columns} LIMIT 1 OFFSET {table.slice - 1}"
    if last := [value for row in tx.rows(sql, **params) for value in row]:
        where, params = f"{where} AND {bound('<=', 'last')}", params | named("last", last)
    sql = f"DELETE FROM {table.name} WHERE {where} AND {table.expired}"
    tx.run(sql, **params, before=before, before_id=first_id_at(before), webhooks=list(webhooks))
    return last


def prune_segment_counts(tx: Transaction, before: Instant) -> None:
    for day in counters.under(tx, "segments"):
        if int(day) < before:
            tx.run("DELETE FROM counters WHERE name = :name", name=f"segments/{day}")


def next_notifications(tx: Transaction, before: Instant, limit: int) -> list[int]:
    """The oldest that were accepted before then and have never been looked at. None is given twice."""
    sweep = sweep_to_change(tx, "notifications")
    sql = "SELECT id FROM notifications WHERE id > :after AND id < :before ORDER BY id LIMIT :limit"
    found = tx.all(Id, sql, after=max(sweep.position, default=0), before=first_id_at(before), limit=limit)
    if found:
        save_sweep(tx, Sweep(sweep.name, [found[-1].id]))
    return [each.id for each in found]


def reprieve(tx: Transaction, until: dict[int, Instant]) -> None:
    if until:
        sql = "INSERT INTO reprieves (until, id) SELECT until, id FROM batch(:rows, id bigint, until bigint) AS b"
        tx.run(sql, rows=list(until.items()))


def end_reprieves(tx: Transaction, limit: int) -> list[int]:
    """The notifications whose reprieve is over."""
    sql = "SELECT until, id FROM reprieves WHERE until <= :now ORDER BY until, id LIMIT :limit"
    if not (over := tx.rows(sql, now=tx.now, limit=limit)):
        return []
    tx.run("DELETE FROM reprieves WHERE (until, id) <= (:until, :id)", until=over[-1][0], id=over[-1][1])
    return [id for _, id in over]


def endings(tx: Transaction, notification_ids: Collection[int]) -> list[Ending]:
    # One statement, so that a delivery that moves between the tables meanwhile is seen once.
    belongs = f"d.id BETWEEN b.id AND b.id + {MAX_DELIVERIES}"
    sql = f"""SELECT d.id, d.timeline, d.notes FROM batch(:ids, id bigint) AS b CROSS JOIN history AS d ON ({belongs})
              UNION ALL
              SELECT d.id, NULL, d.notes FROM batch(:ids, id bigint) AS b CROSS JOIN queue AS d ON ({belongs})"""
    return tx.all(Ending, sql, ids=notification_ids) if notification_ids else []


def existing(tx: Transaction, notification_ids: Collection[int]) -> list[int]:
    sql = "SELECT id FROM notifications WHERE id IN batch(:ids, id bigint)"
    return [each.id for each in tx.all(Id, sql, ids=notification_ids)] if notification_ids else []


def delete_history(tx: Transaction, delivery_ids: Collection[int]) -> int:
    return tx.run("DELETE FROM history WHERE id IN batch(:ids, id bigint)", ids=delivery_ids)


def delete_notifications(tx: Transaction, ids: Collection[int]) -> None:
    tx.run("DELETE FROM attachments WHERE notification_id IN batch(:ids, id bigint)", ids=ids)
    tx.run("DELETE FROM notifications WHERE id IN batch(:ids, id bigint)", ids=ids)
