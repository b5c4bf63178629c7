"""Webhooks, and their dead events."""

from tidings.api.http.access import READ, SUPPORT
from tidings.api.http.paging import DEFAULT_LIMIT, Limit, Paging
from tidings.api.http.routing import Call, Routes
from tidings.model.views import Page, Replayed
from tidings.model.webhooks import DeadEvent, WebhookView
from tidings.operations import webhooks
from tidings.store.queries import dead_events

routes = Routes("Webhooks")


class DeadEventSearch(webhooks.EventSelection, kw_only=True):
    limit: Limit = DEFAULT_LIMIT
    cursor: str | None = None


@routes("GET /v1/webhooks", READ)
async def list_webhooks(call: Call, query: Paging) -> Page[WebhookView]:
    """List the webhooks, with how many events wait for each, for how long, and its last error."""
    return query.page_of(await call.runtime.db.read(lambda tx: webhooks.list_webhooks(tx, call.runtime)))


@routes("GET /v1/webhooks/{name}/dead-events", READ)
async def list_dead_events(call: Call, name: str, query: DeadEventSearch) -> Page[DeadEvent]:
    """List the events that ran out of tries, newest first."""
    paging, filters = Paging(limit=query.limit, cursor=query.cursor), query.filters(call.runtime, name)
    before = paging.last_number()
    found = await call.runtime.db.read(lambda tx: dead_events.newest(tx, filters, before, paging.fetch), "bulk")
    return paging.page(found, lambda each: each.id, lambda shown: [webhooks.describe(each) for each in shown])


@routes("POST /v1/webhooks/{name}/dead-events/replay", SUPPORT)
async def replay_events(call: Call, name: str, body: webhooks.EventReplay) -> Replayed:
    """Post dead events again, under the same ids."""
    count = await webhooks.replay(call.runtime, name, body)
    call.changed, call.detail = bool(count) and not body.dry_run, f"Replayed {count:,}."
    return Replayed(count)
