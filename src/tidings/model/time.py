"""Instants and durations are whole milliseconds; instants count from the Unix epoch, in UTC."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Self

from msgspec import Meta

Instant = int
Timestamp = Annotated[datetime, Meta(tz=True)]  # An instant as the API spells it.

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LEAST_STEP = 3 * SECOND  # Readings of the clock by different transactions may cross by less, with no step made.

_UNITS = {"ms": 1, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}
_DURATION = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(ms|s|m|h|d)")
_LONGEST = 36_500 * DAY
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class Duration(int):
    @classmethod
    def parse(cls, text: str) -> Self:
        match = _DURATION.fullmatch(text.strip().lower())
        length = round(float(match[1]) * _UNITS[match[2]]) if match else None
        if length is None or length > _LONGEST:
            raise ValueError(f"{text!r} is not a duration. Write it like 250ms, 5s, 2m, 1h or 30d")
        return cls(length)

    @property
    def seconds(self) -> float:
        return self / SECOND


def to_instant(moment: datetime) -> Instant:
    return (moment - _EPOCH) // _MILLISECOND


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + instant * _MILLISECOND


def optional_datetime(instant: Instant | None) -> datetime | None:
    return None if instant is None else to_datetime(instant)


@lru_cache(maxsize=8)  # A batch asks for the same moment many times.
def to_text(instant: Instant) -> str:
    return to_datetime(instant).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Clock:
    """The one source of time and of waiting, so that tests can stand in for both."""

    ahead = 0  # How far the store's clock is ahead of this machine's.

    _nanoseconds: Callable[[], int] = time.time_ns

    def now(self) -> Instant:
        return self._nanoseconds() // 1_000_000 + self.ahead

    def skew(self) -> int:
        """How far it is from a clock that nobody can set. A change in this is a step, and not time passing."""
        return (self._nanoseconds() - time.monotonic_ns()) // 1_000_000 + self.ahead

    def follow(self, reading: Instant, asked_at: float) -> None:
        """Agree with a clock that was read since `asked_at` (monotonic), by moving as little as that takes."""
        least = reading - self._nanoseconds() // 1_000_000
        most = least + round((time.monotonic() - asked_at) * SECOND) + 1
        self.ahead = min(max(self.ahead, least), most)

    async def wait(self, event: asyncio.Event, until: Instant) -> None:
        """Return once the event is set or the instant has come."""
        with suppress(TimeoutError):
            async with asyncio.timeout((until - self.now()) / SECOND):
                await event.wait()
