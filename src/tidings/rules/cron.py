"""When a cron expression falls due. The library counts on the local clock, and our own rule handles its changes."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from cronsim import CronSim, CronSimError

from tidings.model.problems import Invalid
from tidings.model.time import Instant
from tidings.rules.local_time import instant_of, on_the_clock

_SHIFT = timedelta(hours=2)  # The most by which clocks change for the summer.
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * sun", "@monthly": "0 0 1 * *"}
_FIX = "Write minute, hour, day, month and weekday, like `0 9 * * mon`."


def parse_cron(text: str) -> str:
    cron = _NICKNAMES.get(text.strip().lower(), " ".join(text.split()))
    if len(cron.split()) != 5:
        raise Invalid(f"`cron` must have five parts. {_FIX}")
    try:
        next(CronSim(cron, datetime.fromisoformat("2000-01-01")))
    except CronSimError as error:
        raise Invalid(f"`cron`: {error}. {_FIX}") from None
    except StopIteration:
        raise Invalid("`cron` names a day that never comes. Correct its day or its month.") from None
    return cron


def first_after(cron: str, zone: str, now: Instant) -> Instant | None:
    """Around a change of the clocks, a later local time may be the earlier instant, so its neighbours are tried too."""
    found: list[tuple[datetime, Instant]] = []
    for local, instant in _occurrences(cron, zone, on_the_clock(now, zone) - _SHIFT):
        if found and local > found[0][0] + _SHIFT:
            break
        found += [(local, instant)] if instant > now else []
    return min((instant for _, instant in found), default=None)


def last_by(cron: str, zone: str, now: Instant) -> tuple[datetime, Instant] | None:
    """The latest that has fallen due, on the local clock and as an instant."""
    earlier = _occurrences(cron, zone, on_the_clock(now, zone) + _SHIFT, reverse=True)
    return next((each for each in earlier if each[1] <= now), None)


def _occurrences(cron: str, zone: str, start: datetime, *, reverse: bool = False) -> Iterator[tuple[datetime, Instant]]:
    return ((local, instant_of(local, zone)) for local in CronSim(cron, start, reverse=reverse))
