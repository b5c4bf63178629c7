"""From a rule in someone's local time to an instant."""

from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

from tidings.model.time import HOUR, Instant, to_datetime, to_instant
from tidings.model.users import QuietHours, parse_local_time, parse_time_of_day

Period = Literal["hour", "day", "week"]


def next_at(local_time: str, zone: str, now: Instant) -> Instant:
    """The next such time, such as 09:00 or mon 09:00. It comes once on each local date."""
    (weekday, at), today = parse_local_time(local_time), _local(now, zone).date()
    days = (today + timedelta(days=days) for days in range(9))
    candidates = (_instant(day, at, zone) for day in days if weekday in (None, day.weekday()))
    return next(instant for instant in candidates if instant > now)


def on_the_clock(instant: Instant, zone: str) -> datetime:
    return _local(instant, zone).replace(tzinfo=None)


def instant_of(local: datetime, zone: str) -> Instant:
    """A time that the clocks skip is moved forward by the gap. Of one that comes twice, this is the first."""
    return _instant(local.date(), local.time().replace(fold=0), zone)


def quiet_until(hours: QuietHours, zone: str, now: Instant) -> Instant | None:
    """When the quiet hours end, if they are in force now."""
    start, end = parse_time_of_day(hours.start), parse_time_of_day(hours.end)
    local = _local(now, zone)
    clock = local.time()
    if not (start <= clock < end if start <= end else clock >= start or clock < end):
        return None
    day = local.date() + timedelta(days=1 if clock >= end else 0)
    # In an hour that comes twice, the end may have passed once already.
    first, second = _instant(day, end, zone), _instant(day, end.replace(fold=1), zone)
    return first if first > now else second


@lru_cache(maxsize=1024)  # A batch has one moment and few zones.
def period_around(per: Period, zone: str, now: Instant) -> tuple[Instant, Instant]:
    """The start and end of the local hour, day or week. Weeks start on Monday."""
    local = _local(now, zone)
    if per == "hour":
        start = to_instant(local.replace(minute=0, second=0, microsecond=0))
        return start, start + HOUR
    first = local.date() - timedelta(days=local.weekday() if per == "week" else 0)
    following = first + timedelta(days=7 if per == "week" else 1)
    return _instant(first, time(), zone), _instant(following, time(), zone)


@lru_cache(maxsize=1024)
def _local(instant: Instant, zone: str) -> datetime:
    return to_datetime(instant).astimezone(ZoneInfo(zone))


def _instant(day: date, at: time, zone: str) -> Instant:
    return to_instant(datetime.combine(day, at, ZoneInfo(zone)))
