"""What an end user's browser or app may do: their inbox, preferences, topics and devices."""

from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from tidings.api.http.access import ANYONE, SEND, USER, UserToken, issue_user_token
from tidings.api.http.bodies import read_body
from tidings.api.http.paging import Paging
from tidings.api.http.routing import MB, Call, Routes
from tidings.api.routes import users
from tidings.api.routes.streams import InboxStream
from tidings.api.routes.topics import followed
from tidings.model.addresses import parse_user_id
from tidings.model.ids import parse_id, public_id
from tidings.model.parsing import Input, decode
from tidings.model.problems import Forbidden, Invalid, NotFound
from tidings.model.tenants import tenant_id
from tidings.model.time import DAY, HOUR, SECOND, Duration, Timestamp, to_datetime
from tidings.model.topics import Mute, SubscriptionView
from tidings.model.users import Choice, Choices, NewDevice, UserChanges
from tidings.model.views import DeviceView, Page, PreferencesView
from tidings.pipeline.feedback import engagement
from tidings.recipients import consent, people, profiles, tokens
from tidings.recipients.inbox import Follower, InboxItem, Unread, describe, describe_unread, parse_item_id
from tidings.recipients.tenants import known_tenant
from tidings.store import Transaction
from tidings.store.queries import inbox, notifications, revocations, topics
from tidings.store.queries.users import by_id
from tidings.web import static_file

routes = Routes("End user")

_TOKEN_FIELDS = {"expires_in": {"type": "string", "default": "1h"}, "tenant": {"type": "string"}}
_TOKEN_BODY = {"type": "object", "properties": _TOKEN_FIELDS}


class TokenRequest(Input):
    expires_in: Duration = Duration(HOUR)
    tenant: str | int | None = None


class IssuedToken(Struct):
    token: str
    expires_at: Timestamp


class InboxPage(Struct):
    items: list[InboxItem]
    next: str | None
    unread: int
    owner: Annotated[str, Meta(description="Opaque. When it changes, drop all that is held of the inbox.")]


class MarkRead(Input):
    ids: Annotated[list[str], Meta(max_length=1000)] | None = None
    up_to: str | None = None


class Items(Input):
    ids: Annotated[list[str], Meta(max_length=1000)]


class InboxSearch(Paging):
    archived: bool = False


class StreamOptions(Input):
    unread: bool = False


@routes(
    "POST /v1/users/{id}/tokens",
    SEND,
    openapi={"requestBody": {"required": False, "content": {"application/json": {"schema": _TOKEN_BODY}}}},
)
async def create_user_token(call: Call, id: str) -> IssuedToken:
    """Make a short-lived token with which a browser or an app can call /v1/me as this user, known or not."""
    parse_user_id(id, "id")
    request = decode(await read_body(call.request, MB) or b"{}", TokenRequest)
    if not SECOND <= request.expires_in <= DAY:
        raise Invalid("`expires_in` must lie between 1s and 24h. Ask for a new token when one has run out.")
    runtime = call.runtime

    def work(tx: Transaction) -> UserToken:
        known_tenant(tx, request.tenant)
        last_revoked = tokens.last_revoked(tx, runtime.keyring, inbox.Box(id, tenant_id(request.tenant)))
        return UserToken(id, tx.now + request.expires_in, last_revoked, tenant_id(request.tenant))

    token = await runtime.db.read(work)
    return IssuedToken(issue_user_token(runtime, token), to_datetime(token.expires_at))


@routes("DELETE /v1/users/{id}/tokens", SEND)
async def revoke_user_tokens(call: Call, id: str) -> None:
    """Revoke every token that has been made for this user so far, and end their open streams."""
    key = call.runtime.keyring.user(parse_user_id(id, "id"))
    await call.runtime.db.write(lambda tx: revocations.add(tx, key, id), "transactional")


@routes("GET /v1/me/inbox", USER)
async def list_inbox(call: Call, query: InboxSearch) -> InboxPage:
    """List my inbox, newest first, with how many items are unread. With `archived`, list those that I have put away."""
    me = _me(call).box
    # It changes with a revocation too, so that an erased user's items do not outlive them in an open page.
    owner = public_id("own", call.runtime.keyring.hash(f"\ninbox\n{_me(call).last_revoked}\n{me.user_id}\n{me.tenant}"))

    def work(tx: Transaction) -> InboxPage:
        found = inbox.before(tx, me, query.last_number(), query.fetch, archived=query.archived)
        page = query.page(found, lambda item: item.seq, describe)
        return InboxPage(page.items, page.next, inbox.count_unread(tx, me), owner)

    return await call.runtime.db.read(work)


@routes("POST /v1/me/inbox/read", USER)
async def mark_read(call: Call, body: MarkRead) -> Unread:
    """Mark items read: those in `ids`, or `up_to` and all before it."""
    if (body.ids is None) == (body.up_to is None):
        raise Invalid("Give either `ids`, a list of items, or `up_to`, the newest item that was seen.")
    return await _mark(call, "read", body.ids or [], 0 if body.up_to is None else parse_item_id(body.up_to, "up_to"))


@routes("POST /v1/me/inbox/unread", USER)
async def mark_unread(call: Call, body: Items) -> Unread:
    """Mark items unread again. Their notifications stay read, and nothing is sent because of it."""
    return await _mark(call, "unread", body.ids)


@routes("POST /v1/me/inbox/archive", USER)
async def archive(call: Call, body: Items) -> Unread:
    """Put items away, and mark them read."""
    return await _mark(call, "archived", body.ids)


@routes("POST /v1/me/inbox/unarchive", USER)
async def unarchive(call: Call, body: Items) -> Unread:
    """Bring items back."""
    return await _mark(call, "unarchived", body.ids)


@routes("POST /v1/me/notifications/{id}/read", USER)
async def read_my_notification(call: Call, id: str) -> None:
    """Say that I have seen a notification, as when I have opened its push."""

    def work(tx: Transaction) -> None:
        found = notifications.by_id(tx, [number := parse_id("ntf", id) or 0]).get(number)
        if found is None or (found.user_id, found.tenant) != _me(call).box:
            raise NotFound(f"You have no notification {id[:100]!r}.")
        engagement.read_everywhere(tx, call.runtime, found)

    await call.runtime.db.write(work)


@routes(
    "GET /v1/me/inbox/stream",
    USER,
    headers={"Last-Event-ID": "The last item that was seen, or 0 for all. Without it, only new items are sent."},
    openapi={"responses": {"200": {"description": "Events.", "content": {"text/event-stream": {}}}}},
)
async def stream_inbox(call: Call, query: StreamOptions) -> Response:
    """Follow my inbox as server-sent events. With `unread`, events of that name report what is unread."""
    me, last = _me(call), call.request.headers.get("last-event-id")
    if last:
        cursor = 0 if last == "0" else parse_item_id(last, "Last-Event-ID")
    else:
        cursor = await call.runtime.db.read(lambda tx: inbox.revision(tx, me.box))
    follower = Follower(me.box, cursor, me.expires_at, me.last_revoked, query.unread)
    return InboxStream(call.service.inbox_watch, follower)


@routes("GET /v1/me/preferences", USER)
async def get_my_preferences(call: Call) -> PreferencesView:
    """Read my preferences."""
    if not await _is_known(call):
        return PreferencesView([], [])
    return await call.runtime.db.read(lambda tx: _preferences(tx, call))


@routes("PUT /v1/me/preferences", USER)
async def put_my_preferences(call: Call, body: Choices) -> PreferencesView:
    """Set the preferences given, leaving the others."""
    me = _me(call)
    for index, choice in enumerate(body.preferences):
        if choice.tenant is not None and tenant_id(choice.tenant) != me.tenant:
            raise Forbidden(f"`preferences[{index}].tenant` is not this token's. Ask for a token of that tenant.")
        choice.tenant = me.tenant or None

    def work(tx: Transaction) -> PreferencesView:
        consent.set_preferences(tx, call.runtime, me.user_id, body.preferences, body.source or "user")
        return _preferences(tx, call)

    await _make_known(call)
    return await call.runtime.db.write(work)


@routes("GET /v1/me/topics", USER)
async def list_my_topics(call: Call, query: Paging) -> Page[SubscriptionView]:
    """List the topics that I follow."""
    return await call.runtime.db.read(lambda tx: followed(tx, *_me(call).box, query))


@routes("PUT /v1/me/topics/{name}", USER)
async def mute_my_topic(call: Call, name: str, body: Mute) -> SubscriptionView:
    """Mute a topic, or hear of it again. A mute also stops what is only `about` it."""
    await put_my_preferences(call, Choices([Choice(topic=parse_user_id(name, "name"), enabled=not body.muted)]))
    return SubscriptionView(name, _me(call).tenant or None, body.muted)


@routes("DELETE /v1/me/topics/{name}", USER)
async def leave_my_topic(call: Call, name: str) -> None:
    """Stop following a topic."""
    await call.runtime.db.write(lambda tx: topics.unsubscribe(tx, _me(call).tenant, name, [_me(call).user_id]))


@routes("GET /v1/me/devices", USER)
async def list_my_devices(call: Call, query: Paging) -> Page[DeviceView]:
    """List my devices."""
    if not await _is_known(call):
        return Page([], None)
    return await users.list_devices(call, _me(call).user_id, query)


@routes("POST /v1/me/devices", USER, status=201)
async def add_my_device(call: Call, body: NewDevice) -> DeviceView:
    """Register a device as mine."""
    await _make_known(call)
    return await users.add_device(call, _me(call).user_id, body)


@routes("DELETE /v1/me/devices/{device}", USER)
async def delete_my_device(call: Call, device: str) -> None:
    """Remove one of my devices."""
    await users.delete_device(call, _me(call).user_id, device)


@routes("GET /tidings-inbox.js", ANYONE)
async def inbox_element(call: Call) -> Response:
    """The ES module that defines <tidings-inbox>."""
    response = static_file(call.request, "tidings-inbox.js")
    response.headers["Access-Control-Allow-Origin"] = "*"  # Browsers fetch modules under CORS.
    return response


async def _mark(call: Call, how: inbox.Mark, ids: list[str], up_to: int = 0) -> Unread:
    me, seqs = _me(call).box, [parse_item_id(id, "ids") for id in ids]

    def work(tx: Transaction) -> Unread | None:
        has_more = engagement.mark_items(tx, call.runtime, me, seqs, up_to, how)
        return None if has_more else describe_unread(tx, me)

    while (unread := await call.runtime.db.write(work)) is None:
        pass
    return unread


def _preferences(tx: Transaction, call: Call) -> PreferencesView:
    return people.describe_preferences(tx, call.runtime, profiles.get_user(tx, _me(call).user_id), _me(call).tenant)


def _me(call: Call) -> UserToken:
    assert isinstance(call.caller, UserToken)
    return call.caller


async def _is_known(call: Call) -> bool:
    return bool(await call.runtime.db.read(lambda tx: by_id(tx, [_me(call).user_id])))


async def _make_known(call: Call) -> None:
    """Only once there is something to keep. A token alone makes no user, or an open bell would undo an erasure."""
    me = _me(call)

    def work(tx: Transaction) -> None:
        roster = profiles.Roster(tx, [me.user_id])
        if tokens.last_revoked(tx, call.runtime.keyring, me.box) <= me.last_revoked:
            roster.change(me.user_id, UserChanges())
            roster.save()

    if not await _is_known(call):
        await call.runtime.db.write(work)
