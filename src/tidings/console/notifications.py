"""Search, and the story of one notification."""

from starlette.responses import RedirectResponse, Response

from tidings.api.routes import notifications, suppressions, users
from tidings.console import stories
from tidings.console.page_call import PageCall, Tone
from tidings.console.routing import Pages
from tidings.model.ids import notification_of, parse_id, public_id
from tidings.model.parsing import convert
from tidings.model.problems import NotFound
from tidings.model.statuses import LIVE
from tidings.model.views import NotificationView, Page, UserView
from tidings.operations import previews
from tidings.runtime.kinds import Kinds

pages = Pages()

# Statuses of deliveries rather than of notifications, since an index finds those. `sent` has none.
FILTERS = ("queued", "scheduled", "retrying", "skipped", "failed", "dead", "uncertain", "expired", "cancelled")

_TOO_LATE = {
    "sending": "The {} message is with its provider, and cannot be recalled.",
    "sent": "The {} message had left.",
    "delivered": "The {} message had arrived.",
    "uncertain": "The {} message may have left.",
}


@pages("GET /console/notifications")
async def search(call: PageCall) -> Response:
    typed = call.param("q")
    if path := _page_of(typed):
        return RedirectResponse(path, 303)
    if not call.may("list_notifications"):
        return call.page("lookup")
    blocked = suppressions.SuppressionSearch(address=typed)
    return call.page(
        "notifications",
        found=await _find(call, typed),
        users=await _find_users(call, typed) if typed else [],
        suppressions=(await call.ask(suppressions.list_suppressions, blocked)).items if typed else [],
        filters=FILTERS,
    )


@pages("GET /console/notifications/{id}")
async def show(call: PageCall, id: str) -> Response:
    runtime, notification = call.runtime, await stories.get(call, id)
    # A key that can only send is meant for a backend, and must not read what others have sent.
    readable = call.may("list_notifications")
    return call.page(
        "notification",
        notification=notification,
        sensitive=await runtime.db.read(lambda tx: Kinds(tx, runtime.settings).rules(notification.kind).sensitive),
        messages=await runtime.db.read(lambda tx: previews.as_sent(tx, runtime, id)) if readable else {},
        is_live=notification.status in LIVE,
    )


@pages("POST /console/notifications/{id}/cancel")
async def cancel(call: PageCall, id: str) -> Response:
    notification = await stories.told(call, await call.do(notifications.cancel, id=id))
    cancelled = ", ".join(dict.fromkeys(each.channel for each in notification.deliveries if each.status == "cancelled"))
    too_late = dict.fromkeys(
        _TOO_LATE[each.status].format(each.channel) for each in notification.deliveries if each.status in _TOO_LATE
    )
    if call.changed:
        news = f"Cancelled: {cancelled}."
    else:
        news = "It had been cancelled already." if cancelled else "Nothing was waiting, so nothing was cancelled."
    tone: Tone = "good" if call.changed and not too_late else "warn"
    return call.done(f"/console/notifications/{id}", " ".join([news, *too_late]), tone)


def _page_of(id: str) -> str | None:
    if number := parse_id("ntf", id) or parse_id("dlv", id):
        return f"/console/notifications/{public_id('ntf', notification_of(number))}"
    if parse_id("run", id):
        return f"/console/runs/{id}"
    if parse_id("brd", id):
        return f"/console/broadcasts/{id}"
    if parse_id("aud", id):
        return f"/console/audiences/{id}"
    return f"/console/campaigns/{id}" if parse_id("cmp", id) else None


async def _find(call: PageCall, typed: str) -> Page[NotificationView]:
    """Text may be a user, an address or a key. Each has its own index, and one cursor serves for all."""
    paging, found = call.paging(), dict[str, NotificationView]()
    common = call.given("cursor", "campaign", "broadcast", "delivery_status", "tenant", "topic", "template")
    for match in [{field: typed} for field in ("user", "address", "idempotency_key")] if typed else [{}]:
        query = convert({**common, **match, "limit": paging.fetch}, notifications.Search)
        found |= {each.id: each for each in (await stories.find(call, query)).items}
    newest_first = [found[id] for id in sorted(found, reverse=True)]
    return paging.page(newest_first, lambda each: parse_id("ntf", each.id) or 0, list)


async def _find_users(call: PageCall, typed: str) -> list[UserView]:
    query = users.UserSearch(email=typed) if "@" in typed else users.UserSearch(phone=typed)
    by_address = (await call.ask(users.list_users, query)).items
    try:
        return [await call.ask(users.get_user, typed), *(each for each in by_address if each.id != typed)]
    except NotFound:
        return by_address
