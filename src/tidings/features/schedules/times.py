"""When a schedule falls due."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from tidings.config import Settings
from tidings.model.schedules import Schedule
from tidings.model.time import Instant
from tidings.rules import cron
from tidings.rules.local_time import instant_of
from tidings.store import Transaction
from tidings.store.queries import users


def zones_of(tx: Transaction, settings: Settings, found: Sequence[Schedule]) -> Mapping[str, str]:
    """By name."""
    people = users.by_id(tx, {each.user_id for each in found if each.user_id is not None and not each.timezone})
    own = {user.id: user.profile.timezone for user in people.values()}
    return {each.name: each.timezone or own.get(each.user_id or "") or settings.defaults.timezone for each in found}


def upcoming(schedule: Schedule, zone: str, now: Instant) -> Iterator[Instant]:
    # A user who has moved west must not get again what they had this morning.
    done = instant_of(datetime.fromisoformat(schedule.last_local), zone) if schedule.last_local else 0
    at: Instant | None = max(now, (schedule.starts_at or 0) - 1, done)
    while at is not None and (at := cron.first_after(schedule.cron, zone, at)) and at <= (schedule.ends_at or at):
        yield at


def plan_next(schedule: Schedule, zone: str, now: Instant) -> None:
    schedule.next_at = None if schedule.paused else next(upcoming(schedule, zone, now), None)


def occurrence_due(schedule: Schedule, zone: str, now: Instant) -> tuple[str, Instant] | None:
    """The latest that has not been sent, on the local clock and as an instant. Any before it are left out."""
    if not (found := cron.last_by(schedule.cron, zone, min(now, schedule.ends_at or now))):
        return None
    local, at = found[0].isoformat(), found[1]
    is_new = local > schedule.last_local and at > max(schedule.since, (schedule.starts_at or 0) - 1)
    return (local, at) if is_new else None
