"""Counts are kept by the hour, the day and the month, so that a long report reads few rows. All are in UTC.

Times here are hours since 1970.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from tidings.model.reports import HOURS_KEPT, KEPT
from tidings.model.time import HOUR, Instant, to_datetime, to_instant

Length = Literal["hour", "day", "month"]

# Tenants may be many thousands, so they are in rows of their own, which other reports never read.
WITHOUT_TENANTS: dict[Length, str] = {"hour": "hour", "day": "day", "month": "month"}
WITH_TENANTS: dict[Length, str] = {"day": "tenant day", "month": "tenant month"}
# A year by day cannot use months. Without templates and campaigns, it reads a sixth as many rows in the benchmark.
WITHOUT_TEMPLATES: dict[Length, str] = {"day": "brief day"}


@lru_cache(maxsize=4096)
def start_of(length: Length, hour: int) -> int:
    if length == "hour":
        return hour
    day = hour - hour % 24
    return day if length == "day" else to_instant(to_datetime(day * HOUR).replace(day=1)) // HOUR


def end_of(length: Length, hour: int) -> int:
    """Where the next one starts."""
    return start_of(length, start_of(length, hour) + {"hour": 1, "day": 24, "month": 31 * 24}[length])


def oldest_kept(length: Length, now: Instant) -> int:
    return start_of("day", (now - (HOURS_KEPT if length == "hour" else KEPT)) // HOUR)


def cover(hours: range, lengths: list[Length]) -> Iterator[tuple[Length, int]]:
    """The fewest spans that make up these hours, each with its start. `lengths` has the longest first."""
    hour = hours.start
    while hour < hours.stop:
        fits = (each for each in lengths if start_of(each, hour) == hour and end_of(each, hour) <= hours.stop)
        yield (length := next(fits)), hour
        hour = end_of(length, hour)
