"""Tenants: each with its limit, its own providers, its topics and what it has sent."""

from starlette.responses import RedirectResponse, Response

from tidings.api.http.access import READ, check_access
from tidings.api.routes import notifications, tenants, topics
from tidings.console import stories
from tidings.console.display import segment
from tidings.console.overview import EVERYTHING
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages

pages = Pages()

RECENT = 15


@pages("GET /console/tenants")
async def list_tenants(call: PageCall) -> Response:
    check_access(call.session.key, READ)
    if id := call.param("id"):
        await call.ask(tenants.get_tenant, id)
        return RedirectResponse(f"/console/tenants/{segment(id)}", 303)
    return call.page("tenants", found=await call.ask(tenants.list_tenants, call.paging()))


@pages("GET /console/tenants/{id}")
async def show(call: PageCall, id: str) -> Response:
    return call.page(
        "tenant",
        tenant=await call.ask(tenants.get_tenant, id),
        providers=(await call.ask(tenants.list_tenant_providers, id, EVERYTHING)).items,
        topics=await call.ask(topics.list_topics, topics.TenantPaging(tenant=id, limit=RECENT)),
        recent=await stories.find(call, notifications.Search(tenant=id, limit=RECENT)),
    )
