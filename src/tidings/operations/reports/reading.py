"""Answers a report: from the fewest rows that cover its time, and from the changes that are not in them yet."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tidings.model.ids import public_id
from tidings.model.problems import Invalid
from tidings.model.reports import MEASURES, Dimension, Report, ReportItem, ReportQuery, Totals
from tidings.model.time import HOUR, to_datetime
from tidings.operations.reports import spans
from tidings.operations.reports.asking import Question, question
from tidings.operations.reports.folding import add_to, as_counts, no_counts
from tidings.store import Transaction
from tidings.store.queries import reports
from tidings.store.queries.reports import Sums
from tidings.tables import csv_lines

MAX_ITEMS = 100_000

_TIMES = ("day", "hour")  # Both are read from the column `hour`.


def read(tx: Transaction, query: ReportQuery) -> Report:
    asked = question(query, tx.now)
    found, totals = defaultdict[tuple[Any, ...], list[int]](no_counts), no_counts()
    for values, counts in (*_folded(tx, asked), *_not_folded(tx, asked)):
        add_to(found[values], counts)
        add_to(totals, counts)
    if len(found) > MAX_ITEMS:
        raise Invalid(f"That report has over {MAX_ITEMS:,} items. Ask for a shorter time, or add a filter.")
    return Report(
        by=list(asked.by),
        since=to_datetime(asked.start * HOUR),
        until=None if asked.stop is None else to_datetime(asked.stop * HOUR),
        items=[_item(asked.by, values, counts) for values, counts in sorted(found.items()) if any(counts)],
        totals=Totals(**dict(zip(MEASURES, totals, strict=True))),
    )


def as_csv(report: Report) -> bytes:
    columns = [*report.by, *MEASURES]
    rows = ([getattr(item, name) for name in columns] for item in report.items)
    cells = (["" if value is None else str(value) for value in row] for row in rows)
    return BOM_UTF8 + csv_lines([columns, *cells])  # Without the mark, Excel reads UTF-8 as Windows-1252.


def _folded(tx: Transaction, asked: Question) -> Iterator[Sums]:
    if (last_day := reports.latest(tx, spans.WITHOUT_TENANTS["day"])) is None:
        return
    stop = spans.end_of(asked.lengths[0], last_day + 23)
    starts = defaultdict[spans.Length, list[int]](list)
    for length, start in spans.cover(range(asked.start, min(stop, asked.stop or stop)), asked.lengths):
        starts[length].append(start)
    names = _spans_for(asked)
    columns = ["hour" if each in _TIMES else each for each in asked.by]
    for length, hours in starts.items():
        yield from reports.sums(tx, names[length], hours, columns, asked.only, MAX_ITEMS + 1)


def _spans_for(asked: Question) -> dict[spans.Length, str]:
    if asked.has_tenants:
        return spans.WITH_TENANTS
    if {"template", "campaign"} & {*asked.by, *asked.only}:
        return spans.WITHOUT_TENANTS
    return spans.WITHOUT_TENANTS | spans.WITHOUT_TEMPLATES


def _not_folded(tx: Transaction, asked: Question) -> Iterator[Sums]:
    for hour, whole, counts in as_counts(tx, reports.changes(tx, asked.start, asked.stop)):
        keys = whole if asked.has_tenants else whole.without_tenant()
        if all(getattr(keys, name) == value for name, value in asked.only.items()):
            start = spans.start_of(asked.lengths[-1], hour)
            yield tuple(start if each in _TIMES else getattr(keys, each) for each in asked.by), counts


def _item(by: list[Dimension], values: tuple[Any, ...], counts: list[int]) -> ReportItem:
    fields: dict[str, Any] = dict(zip(MEASURES, counts, strict=True))
    for name, value in zip(by, values, strict=True):
        fields[name] = _shown(name, value)
    return ReportItem(**fields)


def _shown(name: Dimension, value: Any) -> str | None:
    if name in _TIMES:
        return to_datetime(value * HOUR).strftime("%Y-%m-%d" if name == "day" else "%Y-%m-%dT%H:00:00Z")
    if not value:
        return None
    return public_id("cmp", value) if name == "campaign" else str(value)
