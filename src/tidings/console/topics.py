"""Topics with their subscribers, and broadcasts with their progress."""

from starlette.responses import Response

from tidings.api.routes import notifications, tenants, topics, workflows
from tidings.console import stories
from tidings.console.campaigns import progress_of
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.store.queries import topics as stored

pages = Pages()

RECENT = 15


@pages("GET /console/topics")
async def list_topics(call: PageCall) -> Response:
    tenant = await _tenant(call)
    return call.page(
        "topics",
        tenant=tenant,
        broadcasts=await call.ask(topics.list_broadcasts, topics.BroadcastSearch(tenant=tenant, limit=RECENT)),
        found=await call.ask(topics.list_topics, topics.TenantPaging(tenant=tenant, cursor=call.paging().cursor)),
    )


@pages("GET /console/topics/{name}")
async def show_topic(call: PageCall, name: str) -> Response:
    tenant = await _tenant(call)
    sent = topics.BroadcastSearch(tenant=tenant or "", topic=name, limit=RECENT)
    following = topics.TenantPaging(tenant=tenant, cursor=call.paging().cursor)
    return call.page(
        "topic",
        name=name,
        tenant=tenant,
        broadcasts=await call.ask(topics.list_broadcasts, sent),
        found=await call.ask(topics.list_subscribers, name, following),
        size=await call.runtime.db.read(lambda tx: stored.sizes(tx, tenant or "", [name])[name]),
    )


@pages("GET /console/broadcasts")
async def list_broadcasts(call: PageCall) -> Response:
    query = topics.BroadcastSearch(**call.given("tenant", "topic"), cursor=call.paging().cursor)
    return call.page("broadcasts", found=await call.ask(topics.list_broadcasts, query))


@pages("GET /console/broadcasts/{id}")
async def show_broadcast(call: PageCall, id: str) -> Response:
    broadcast = await call.ask(topics.get_broadcast, id)
    made: object = None
    if broadcast.workflow and call.may("list_runs"):
        made = await call.ask(workflows.list_runs, workflows.RunSearch(broadcast=id, cursor=call.paging().cursor))
    elif call.may("list_notifications"):
        made = await stories.find(call, notifications.Search(broadcast=id, cursor=call.paging().cursor))
    return call.page("broadcast", broadcast=broadcast, progress=progress_of(broadcast.counts), made=made)


@pages("POST /console/broadcasts/{id}/cancel")
async def cancel_broadcast(call: PageCall, id: str) -> Response:
    broadcast = await call.do(topics.cancel_broadcast, id=id)
    if call.changed:
        return call.done(f"/console/broadcasts/{id}", "The broadcast is cancelled.")
    return call.done(f"/console/broadcasts/{id}", f"The broadcast was {broadcast.status} already.", "warn")


async def _tenant(call: PageCall) -> str | None:
    """A mistyped one gets a page that says so, and not an empty list."""
    tenant = call.param("tenant")
    return (await call.ask(tenants.get_tenant, tenant)).id if tenant else None
