"""Saving, pausing and describing schedules."""

from collections.abc import Sequence
from itertools import islice

import msgspec
from msgspec.structs import replace

from tidings.features.schedules.times import plan_next, upcoming, zones_of
from tidings.features.sends import SendDrafter
from tidings.model.addresses import parse_timezone, parse_user_id
from tidings.model.notifications import MAX_DATA
from tidings.model.problems import Invalid, NotFound, Problem, TooLarge
from tidings.model.schedules import Schedule, ScheduleRequest, ScheduleView
from tidings.model.time import DAY, Instant, Timestamp, optional_datetime, to_datetime, to_instant
from tidings.pipeline.accept.drafts import FURTHEST, Draft
from tidings.pipeline.accept.trials import sharing_the_gil
from tidings.recipients.profiles import Roster
from tidings.rules.cron import parse_cron
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import schedules

SHOWN = 5

_NOT_IN_A_SCHEDULE = {
    "send_at": "`cron` says when",
    "idempotency_key": "Each occurrence is sent once without it",
    "attachments": "Send links to them in `data`",
    "mime_base64": "Mailboxes would take each occurrence for a copy of the first, so use a `template`",
}


async def save(runtime: Runtime, name: str, request: ScheduleRequest) -> ScheduleView:
    """Saving it again with the same times neither repeats nor skips an occurrence."""
    parse_user_id(name, "name")
    cron, now = parse_cron(request.cron), runtime.clock.now()
    zone = request.timezone and parse_timezone(request.timezone, "timezone")
    starts_at, ends_at = _instant(request.starts_at, "starts_at", now), _instant(request.ends_at, "ends_at", now)
    if ends_at is not None and ends_at < (starts_at or 0):
        raise Invalid("`ends_at` is before `starts_at`. Correct one of them.")
    draft = await runtime.db.read(sharing_the_gil()(lambda tx: _try_out(tx, runtime, request)))
    user_id, tenant = draft.notification.user_id, draft.notification.tenant
    send = replace(request.send, user=user_id)  # Or each occurrence would undo later changes to the user.

    def work(tx: Transaction) -> ScheduleView:
        if draft.changes and user_id is not None:
            roster = Roster(tx, [user_id])
            roster.change(user_id, draft.changes)
            roster.save()
        tx.lock("schedules", [name])
        new = Schedule(name, cron, zone or None, starts_at, ends_at, user_id, send, tx.now, since=tx.now, tenant=tenant)
        old = schedules.get(tx, name, to_change=True)
        if old and _times(old) == _times(new):
            new = replace(old, send=send, tenant=tenant)
        else:
            new = replace(new, created_at=old.created_at, paused=old.paused) if old else new
            plan_next(new, zones_of(tx, runtime.settings, [new])[name], tx.now)
        schedules.save(tx, [new])
        return describe(tx, runtime, [new])[0]

    return await runtime.db.write(work)


def get(tx: Transaction, name: str, *, to_change: bool = False) -> Schedule:
    if found := schedules.get(tx, name, to_change=to_change):
        return found
    raise NotFound(f"There is no schedule {name[:100]!r}.")


def set_paused(tx: Transaction, runtime: Runtime, name: str, paused: bool) -> tuple[ScheduleView, bool]:
    """Also returns whether that changed it. What falls due during a pause is never sent."""
    schedule = get(tx, name, to_change=True)
    if has_changed := schedule.paused != paused:
        schedule.paused, schedule.since = paused, tx.now
        plan_next(schedule, zones_of(tx, runtime.settings, [schedule])[name], tx.now)
        schedules.save(tx, [schedule])
    return describe(tx, runtime, [schedule])[0], has_changed


def describe(tx: Transaction, runtime: Runtime, found: Sequence[Schedule]) -> list[ScheduleView]:
    zones = zones_of(tx, runtime.settings, found)
    return [
        ScheduleView(
            name=each.name,
            cron=each.cron,
            send=each.send,
            timezone=each.timezone,
            starts_at=optional_datetime(each.starts_at),
            ends_at=optional_datetime(each.ends_at),
            paused=each.paused,
            upcoming=[]
            if each.paused
            else [*map(to_datetime, islice(upcoming(each, zones[each.name], tx.now), SHOWN))],
            last_at=optional_datetime(each.last_at),
            last_id=each.last_id,
            last_error=each.last_error,
            created_at=to_datetime(each.created_at),
        )
        for each in found
    ]


def _try_out(tx: Transaction, runtime: Runtime, request: ScheduleRequest) -> Draft:
    for name, why in _NOT_IN_A_SCHEDULE.items():
        if getattr(request.send, name):
            raise Invalid(f"`send.{name}` cannot be in a schedule. {why}.")
    if len(msgspec.json.encode(request.send)) > MAX_DATA:
        raise TooLarge(f"`send` is over {MAX_DATA // 1024} KB. Put its words in a template.")
    try:
        draft = SendDrafter(tx, runtime, [request.send]).draft(request.send)
    except Problem as problem:
        problem.detail = f"In `send`: {problem.detail}"
        raise
    if runtime.settings.kind(draft.notification.kind).sensitive or draft.notification.options.sensitive:
        raise Invalid("A sensitive kind cannot be in a schedule, which would keep its data.")
    return draft


def _instant(moment: Timestamp | None, field: str, now: Instant) -> Instant | None:
    if moment and not DAY <= to_instant(moment) <= now + 10 * FURTHEST:
        raise Invalid(f"`{field}` must lie between 1970 and a hundred years from now.")
    return to_instant(moment) if moment else None


def _times(schedule: Schedule) -> tuple[object, ...]:
    return schedule.cron, schedule.timezone, schedule.starts_at, schedule.ends_at, schedule.user_id
