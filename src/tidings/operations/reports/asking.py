"""From the query of a report to the hours and keys that it means."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from tidings.model.ids import parse_id
from tidings.model.problems import Invalid, suggest
from tidings.model.reports import DIMENSIONS, HOURS_KEPT, Dimension, ReportQuery
from tidings.model.tenants import owner_of
from tidings.model.time import DAY, HOUR, Duration, Instant, to_instant
from tidings.operations.reports.spans import Length, end_of, oldest_kept, start_of
from tidings.store.queries.reports import KEYS

USUAL_DAYS = 30
_LAST = to_instant(datetime(9000, 1, 1, tzinfo=UTC))  # So that rounding up stays within the calendar.


class Question(NamedTuple):
    by: list[Dimension]
    only: dict[str, str | int]
    has_tenants: bool
    lengths: list[Length]  # Those that it can be answered from, longest first.
    start: int  # In hours, as is `stop`.
    stop: int | None


def question(query: ReportQuery, now: Instant) -> Question:
    by, only = _dimensions(query.by), _filters(query)
    has_tenants = "tenant" in by or "tenant" in only or bool(owner_of(query.provider))
    until = _moment("until", query.until, now) if query.until else None
    since = _moment("since", query.since, now) if query.since else _usual_start(by, until, now)
    if until is not None and until <= since:
        raise Invalid("`until` must be after `since`. A date means its start, so for one day give the next as `until`.")
    lengths = _lengths(by, has_tenants, has_hours=since // HOUR >= oldest_kept("hour", now))
    start = max(start_of(lengths[-1], since // HOUR), oldest_kept("day", now))
    stop = None if until is None else end_of(lengths[-1], (until - 1) // HOUR)
    return Question(by, only, has_tenants, lengths, start, stop)


def _dimensions(text: str) -> list[Dimension]:
    names = dict.fromkeys(re.findall(r"[^\s,]+", text.lower()))
    for name in names.keys() - set(DIMENSIONS):
        raise Invalid(f"`by` cannot be {name[:100]!r}. {suggest(name, DIMENSIONS)}")
    if not 1 <= len(names) <= 2:
        raise Invalid("`by` takes one or two keys, like `template` or `day,channel`. Filter by any others.")
    return [known for name in names for known in DIMENSIONS if known == name]


def _filters(query: ReportQuery) -> dict[str, str | int]:
    only: dict[str, str | int] = {name: value for name in KEYS if (value := getattr(query, name)) is not None}
    if query.campaign is not None:
        if (id := parse_id("cmp", query.campaign)) is None:
            raise Invalid("`campaign` must be a campaign's id, which starts with cmp_. GET /v1/campaigns lists them.")
        only["campaign"] = id
    return only


def _usual_start(by: list[Dimension], until: Instant | None, now: Instant) -> Instant:
    last = now if until is None else min(until - 1, now)
    return last - 23 * HOUR if "hour" in by else last - last % DAY - (USUAL_DAYS - 1) * DAY


def _lengths(by: list[Dimension], has_tenants: bool, *, has_hours: bool) -> list[Length]:
    if "hour" in by:
        if has_tenants:
            raise Invalid("Tenants are counted by the day, and not by the hour. Use `by=day`.")
        if not has_hours:
            raise Invalid(f"Hours are kept for {HOURS_KEPT // DAY} days. Use `by=day`, or a later `since`.")
        return ["hour"]
    if "day" in by:
        return ["day"]
    return ["month", "day", "hour"] if has_hours and not has_tenants else ["month", "day"]


def _moment(name: str, text: str, now: Instant) -> Instant:
    """A date, a time, or how long ago. Without an offset it is in UTC, as the days of a report are."""
    try:
        if text.strip()[-1:].lower() in "smhd":
            return max(now - Duration.parse(text), 0)
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        spellings = "2030-01-31, 2030-01-31T09:00:00Z, or 7d for so long ago. In a URL, a + is %2B"
        raise Invalid(f"`{name}` cannot be {text[:100]!r}. Write it like {spellings}.") from None
    return min(max(to_instant(moment if moment.tzinfo else moment.replace(tzinfo=UTC)), 0), _LAST)
