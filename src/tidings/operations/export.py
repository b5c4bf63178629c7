"""Everything that is held about a user, as one JSON document that is read and written a page at a time."""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from tidings.model.ids import public_id
from tidings.model.messages import Attachment
from tidings.model.notifications import Notification, Options, SendRequest
from tidings.model.templates import Content
from tidings.model.time import Timestamp, to_datetime
from tidings.model.topics import SubscriptionView
from tidings.model.users import WebPushKeys
from tidings.model.views import DeviceView, NotificationView, PreferencesView, UserView
from tidings.pipeline.ledger import history
from tidings.recipients import people, subscriptions
from tidings.recipients.consent import WHOLE_HISTORY
from tidings.recipients.inbox import InboxItem, describe
from tidings.recipients.profiles import get_user
from tidings.rules.decisions import is_sensitive
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import (
    campaigns,
    deliveries,
    erasure,
    events,
    inbox,
    notifications,
    runs,
    schedules,
    topics,
    users,
)

PAGE = 100

Page = tuple[Sequence[Struct], int] | None  # With the key of its last item. None after the last page.


class ExportedDevice(DeviceView):
    keys: WebPushKeys | None


class ExportedNotification(NotificationView, kw_only=True):
    """`data`, `content` and `attachments` are left empty for a sensitive kind."""

    to: dict[str, str] | None
    collapse_key: str | None
    data: dict[str, Any] | None
    content: dict[str, Content] | None
    attachments: list[Attachment]


class ExportedRun(Struct):
    id: str
    workflow: str
    status: str
    to: dict[str, str] | None
    data: dict[str, Any] | None  # Left empty for a sensitive one.
    created_at: Timestamp


class ExportedSchedule(Struct):
    name: str
    cron: str
    send: SendRequest


class FollowedLink(Struct):
    campaign: str
    url: str


class AudienceRow(Struct):
    id: str
    name: str | None
    variables: dict[str, str]


class ExportedEvent(Struct):
    id: str
    webhook: str
    body: dict[str, Any]


class _Person(Struct):
    user: UserView
    devices: list[ExportedDevice]
    preferences: PreferencesView
    topics: list[SubscriptionView]
    audiences: list[AudienceRow]
    links_followed: list[FollowedLink]
    schedules: list[ExportedSchedule]


class UserExport(_Person):
    notifications: list[ExportedNotification]  # Newest first, like the inbox.
    runs: list[ExportedRun]
    inbox: list[InboxItem]
    webhook_events: list[ExportedEvent]  # Those still to be posted, and dead ones.


async def export_user(runtime: Runtime, user_id: str) -> AsyncIterator[bytes]:
    """An unknown user is refused now, before anything has been sent."""
    person = await runtime.db.read(lambda tx: _person(tx, runtime, user_id), "bulk")
    return _document(runtime, user_id, person)


async def _document(runtime: Runtime, user_id: str, person: _Person) -> AsyncIterator[bytes]:
    yield msgspec.json.encode(person).removesuffix(b"}")
    lists: dict[bytes, Callable[..., Page]] = {
        b"notifications": partial(_notifications, runtime=runtime),
        b"runs": _runs,
        b"inbox": _inbox,
        b"webhook_events": _events,
    }
    for name, read in lists.items():
        yield b',"%s":[' % name
        comma, before = b"", None
        while page := await runtime.db.read(partial(read, user_id=user_id, before=before), "bulk"):
            items, before = page
            yield comma + msgspec.json.encode(items)[1:-1]
            comma = b","
        yield b"]"
    yield b"}"


def _person(tx: Transaction, runtime: Runtime, user_id: str) -> _Person:
    user = get_user(tx, user_id)
    return _Person(
        user=people.describe_users(tx, runtime, [user])[0],
        devices=[
            ExportedDevice(**asdict(people.describe_device(each)), keys=each.keys)
            for each in users.devices_of(tx, [user_id])[user_id]
        ],
        preferences=people.describe_preferences(tx, runtime, user, most=WHOLE_HISTORY),
        topics=subscriptions.describe(tx, topics.of_user(tx, user_id, None, ("", ""), WHOLE_HISTORY)),
        audiences=[
            AudienceRow(public_id("aud", each.id), each.name, dict(zip(each.variables, each.cells or (), strict=False)))
            for each in erasure.memberships(tx, user_id)
        ],
        links_followed=[
            FollowedLink(public_id("cmp", each.id), url)
            for each in campaigns.links_followed_by(tx, user_id)
            for url in each.links
            if url != campaigns.OTHER_LINKS
        ],
        schedules=[
            ExportedSchedule(each.name, each.cron, each.send)
            for each in schedules.find(tx, user=user_id, after="", limit=WHOLE_HISTORY)
        ],
    )


def _notifications(tx: Transaction, runtime: Runtime, user_id: str, before: int | None) -> Page:
    found = erasure.notifications_of(tx, user_id, before, PAGE)
    # Attachments can be megabytes each, so a page ends at the first that has any.
    found = found[: next((place for place, each in enumerate(found, start=1) if each.options.attachments), PAGE)]
    made, kinds = deliveries.of_notifications(tx, [each.id for each in found]), Kinds(tx, runtime.settings)
    items = [
        _notification(tx, each, view, is_sensitive(kinds.rules(each.kind), made[each.id]))
        for each, view in zip(found, history.describe(tx, runtime, found), strict=True)
    ]
    return (items, found[-1].id) if found else None


def _notification(tx: Transaction, found: Notification, view: NotificationView, hidden: bool) -> ExportedNotification:
    options = found.options
    return ExportedNotification(
        **asdict(view),
        to=_as_given(options),
        collapse_key=options.collapse_key,
        data=None if hidden else found.data,
        content=None if hidden else options.content,
        attachments=notifications.attachments(tx, found.id) if options.attachments and not hidden else [],
    )


def _as_given(options: Options) -> dict[str, str] | None:
    to = options.to
    return to | {"email": f"{options.name} <{to['email']}>"} if to and options.name else to


def _runs(tx: Transaction, user_id: str, before: int | None) -> Page:
    found = runs.find(tx, user=user_id, before=before, limit=PAGE, with_data=True)
    items = [
        ExportedRun(
            id=public_id("run", run.id),
            workflow=run.workflow,
            status=run.status,
            to=_as_given(run.options),
            data=None if run.options.sensitive else run.data,
            created_at=to_datetime(run.created_at),
        )
        for run in found
    ]
    return (items, found[-1].id) if found else None


def _inbox(tx: Transaction, user_id: str, before: int | None) -> Page:
    found = inbox.of_user(tx, user_id, before, PAGE)
    return (describe(found), found[-1].seq) if found else None


def _events(tx: Transaction, user_id: str, before: int | None) -> Page:
    found = events.of_user(tx, user_id, before, PAGE)
    items = [ExportedEvent(public_id("evt", each.id), each.webhook, msgspec.json.decode(each.body)) for each in found]
    return (items, found[-1].id) if found else None
