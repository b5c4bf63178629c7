"""When a campaign starts, and when each recipient's time comes in one with `send_at_local`."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tidings.config import Settings
from tidings.model.campaigns import Campaign, Member, NewCampaign
from tidings.model.problems import Invalid
from tidings.model.time import HOUR, MINUTE, Instant, to_instant
from tidings.pipeline.accept.drafts import FURTHEST
from tidings.rules.local_time import instant_of
from tidings.store import Transaction
from tidings.store.queries import users

STILL_NOW = 5 * MINUTE  # A caller may give the present, by a clock that is a little behind.
_FIRST_ZONE, _LAST_ZONE = 14 * HOUR, -12 * HOUR  # Their offsets from UTC.


class LocalTime(NamedTuple):
    zone: str
    at: Instant
    is_next_day: bool


def checked_local_time(request: NewCampaign, now: Instant) -> str | None:
    """Checks both ways to give a time, and returns `send_at_local` as it is kept."""
    if request.send_at and request.send_at_local is not None:
        raise Invalid("Give either `send_at` or `send_at_local`, and not both.")
    if request.send_at and to_instant(request.send_at) < now - STILL_NOW:
        raise Invalid("`send_at` is in the past. Give a later time, or leave it out to send as soon as it is started.")
    if request.send_at_local is None:
        return None
    local = _parse(request.send_at_local.strip())
    text = local.isoformat(timespec="seconds" if local.second else "minutes")
    if has_passed_everywhere(text, now):
        raise Invalid("`send_at_local` has passed in every time zone. Give a later time.")
    if _as_if_utc(text) > now + FURTHEST:
        raise Invalid("`send_at_local` must lie within ten years from now.")
    return text


def has_passed_everywhere(local: str, now: Instant) -> bool:
    return _as_if_utc(local) - _LAST_ZONE < now - STILL_NOW


def start_of(local: str, now: Instant) -> Instant:
    """When that time first comes anywhere, or now if it has."""
    return max(now, _as_if_utc(local) - _FIRST_ZONE)


def local_times(
    tx: Transaction, settings: Settings, campaign: Campaign, members: Sequence[Member]
) -> dict[str, LocalTime]:
    """By user. What has passed is judged as of the campaign's start, so that a zone is never split over two days."""
    if campaign.send_at_local is None:
        return {}
    own = {id: user.profile.timezone for id, user in users.by_id(tx, [each.user_id for each in members]).items()}
    zones = {each.user_id: own.get(each.user_id) or settings.defaults.timezone for each in members}
    local, start = datetime.fromisoformat(campaign.send_at_local), campaign.send_at or tx.now
    times = {zone: _next_in(zone, local, start) for zone in set(zones.values())}
    return {user_id: times[zone] for user_id, zone in zones.items()}


def _next_in(zone: str, local: datetime, start: Instant) -> LocalTime:
    days = 0
    while (at := instant_of(local + timedelta(days=days), zone)) < start - STILL_NOW:
        days += 1
    return LocalTime(zone, max(at, start), days > 0)


def _parse(text: str) -> datetime:
    try:
        local = datetime.fromisoformat(text.upper())
    except ValueError:
        local = None
    if local is None or ":" not in text:
        raise Invalid("`send_at_local` must be a date and a time of day, like 2030-01-31T10:00.")
    if local.tzinfo:
        raise Invalid("`send_at_local` is in each recipient's own zone. Remove its offset, or give it as `send_at`.")
    return local


def _as_if_utc(local: str) -> Instant:
    return to_instant(datetime.fromisoformat(local).replace(tzinfo=UTC))
