"""The counts that reports are read from. A change is appended as it happens, and added to its rows a little later."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from tidings.model.ids import LAST_ID, STEP
from tidings.model.reports import MEASURES
from tidings.store.database import Transaction

KEYS = ("tenant", "template", "kind", "channel", "provider", "campaign")

Key = tuple[str, int, str, str, str, str, str, int]  # A span and the hour at which it begins, and then KEYS.
# An hour, a channel, a provider, a status or a measure that is none, and 1 to count it or -1 to take it back.
Happening = tuple[int, str, str, str, int]
Sums = tuple[tuple[Any, ...], list[int]]  # The values of one or two columns, and the measures of their rows.


class Change(NamedTuple):
    hour: int
    template_id: int | None
    kind: str
    channel: str
    provider: str
    tenant: str
    origin_id: int | None
    what: str
    change: int


class _Sums(Struct, array_like=True, gc=False):
    first: str | int
    second: str | int
    sent: int
    delivered: int
    failed: int
    skipped: int
    read: int
    clicked: int
    unsubscribed: int
    complained: int


_CHANGE = ", ".join(Change._fields)
_APPEND = f"""INSERT INTO report_changes (at, {_CHANGE})
    SELECT :now, :hour, n.template_id, n.kind, :channel, :provider, n.tenant, n.campaign_id, :what, count(*) * :change
    FROM batch(:ids, id bigint) AS b CROSS JOIN notifications AS n ON (n.id = b.id - b.id % {STEP})
    GROUP BY n.template_id, n.kind, n.tenant, n.campaign_id"""
_ADD = f"""INSERT INTO reports (span, hour, {", ".join((*KEYS, *MEASURES))})
    SELECT * FROM batch(:rows, span text, hour bigint, tenant text, template text, kind text, channel text,
        provider text, campaign bigint, {", ".join(f"{name} bigint" for name in MEASURES)}) AS b
    WHERE true ON CONFLICT (span, hour, {", ".join(KEYS)})
    DO UPDATE SET {", ".join(f"{name} = reports.{name} + excluded.{name}" for name in MEASURES)}"""


def append(tx: Transaction, happened: Mapping[Happening, Sequence[int]]) -> None:
    """Each with its deliveries' ids. A batch has few, and bare ids cost half as much as a row for each delivery."""
    for (hour, channel, provider, what, change), ids in happened.items():
        tx.run(_APPEND, ids=ids, now=tx.now, hour=hour, channel=channel, provider=provider, what=what, change=change)


def has_changes(tx: Transaction) -> bool:
    return tx.value("SELECT min(at) FROM report_changes") is not None


def changes(tx: Transaction, start: int, stop: int | None) -> list[Change]:
    """Those of these hours, added up, since they are many if no scheduler has run for a while."""
    keys = ", ".join(Change._fields[:-1])
    sql = f"""SELECT {keys}, CAST(sum(change) AS bigint) FROM report_changes
              WHERE hour >= :start AND hour < :stop GROUP BY {keys}"""
    return [Change(*row) for row in tx.rows(sql, start=start, stop=LAST_ID if stop is None else stop)]


def template_names(tx: Transaction, ids: Collection[int]) -> dict[int, str]:
    sql = "SELECT id, name FROM template_versions WHERE id IN batch(:ids, id bigint)"
    return dict(tx.rows(sql, ids=ids)) if ids else {}


def take_changes(tx: Transaction, limit: int) -> list[Change]:
    """The oldest, which are then deleted. It may be a few more than `limit`."""
    tx.lock("reports", [0])
    last = "SELECT max(at) FROM (SELECT at FROM report_changes ORDER BY at LIMIT :limit) AS oldest"
    sql = f"DELETE FROM report_changes WHERE at <= ({last}) RETURNING {_CHANGE}"
    return [Change(*row) for row in tx.rows(sql, limit=limit)]


def add(tx: Transaction, counts: Mapping[Key, list[int]]) -> None:
    if counts:
        tx.run(_ADD, rows=[(*key, *values) for key, values in counts.items()])


def latest(tx: Transaction, span: str) -> int | None:
    hour: int | None = tx.value("SELECT max(hour) FROM reports WHERE span = :span", span=span)
    return hour


def sums(
    tx: Transaction, span: str, hours: Sequence[int], by: Sequence[str], only: Mapping[str, object], limit: int
) -> list[Sums]:
    """Of the spans that begin at these hours. `by` and `only` name KEYS, or `hour`.

    Each hour is looked up by itself, so that one tenant's report passes over no other's rows.
    """
    wanted = "".join(f" AND r.{name} = :{name}" for name in only)
    sql = f"""SELECT {by[0]} AS first, {by[-1]} AS second, {", ".join(f"sum({name}) AS {name}" for name in MEASURES)}
              FROM batch(:hours, start bigint) AS b
              CROSS JOIN reports AS r ON (r.span = :span AND r.hour = b.start{wanted})
              GROUP BY {", ".join(by)} LIMIT :limit"""
    found = tx.all(_Sums, sql, **only, span=span, hours=hours, limit=limit)
    return [((each.first, each.second)[: len(by)], [getattr(each, name) for name in MEASURES]) for each in found]


def prune(tx: Transaction, span: str, before_hour: int, limit: int) -> bool:
    """About `limit` of the oldest rows, a whole tenant's at a time. Returns whether there were any."""
    sql = "SELECT min(hour) FROM reports WHERE span = :span AND hour < :before"
    if (hour := tx.value(sql, span=span, before=before_hour)) is None:
        return False
    rows = "FROM reports WHERE span = :span AND hour = :hour"
    last = f"SELECT max(tenant) FROM (SELECT tenant {rows} ORDER BY tenant LIMIT :limit) AS first"
    tx.run(f"DELETE {rows} AND tenant <= ({last})", span=span, hour=hour, limit=limit)
    return True
