"""Users: who they are, what they want, and what a send to them would do."""

from typing import Any
from urllib.parse import quote

from starlette.responses import Response

from tidings.api.routes import me, notifications, suppressions, tenants, topics, users, workflows
from tidings.console import stories
from tidings.console.drafts import parse_data
from tidings.console.overview import EVERYTHING
from tidings.console.page_call import PageCall, own_page
from tidings.console.routing import Pages
from tidings.model.problems import NotFound, Problem
from tidings.operations import previews
from tidings.pipeline.accept.explaining import ExplainRequest
from tidings.recipients import profiles
from tidings.recipients.switches import switches
from tidings.rendering import RESERVED

pages = Pages()

RECENT = 15


@pages("GET /console/users")
async def list_users(call: PageCall) -> Response:
    query = users.UserSearch(cursor=call.paging().cursor)
    return call.page("users", found=await call.ask(users.list_users, query))


@pages("GET /console/users/{id}")
async def show(call: PageCall, id: str) -> Response:
    runtime, choices = call.runtime, await call.ask(users.get_preferences, id)
    tenant = call.param("tenant") and (await call.ask(tenants.get_tenant, call.param("tenant"))).id
    return call.page(
        "user",
        user=await call.ask(users.get_user, id),
        devices=(await call.ask(users.list_devices, id, EVERYTHING)).items,
        history=choices.history,
        scoped=[each for each in choices.preferences if each.tenant or each.topic],
        topics=await call.ask(topics.list_user_topics, id, topics.TenantPaging(tenant=tenant or None)),
        tenant=tenant,
        table=await runtime.db.read(lambda tx: switches(tx, runtime, profiles.get_user(tx, id), tenant_id=tenant)),
        recent=await stories.find(call, notifications.Search(user=id, limit=RECENT)),
        runs=await call.ask(workflows.list_runs, workflows.RunSearch(user=id, status="running", limit=RECENT)),
        template_names=await runtime.db.read(runtime.catalog.names),
        **await _what_if(call, id),
    )


@pages("POST /console/users/{id}/revoke")
async def revoke_tokens(call: PageCall, id: str) -> Response:
    await call.do(me.revoke_user_tokens, id=id)
    return call.done(f"/console/users/{quote(id, safe='')}", "The user's tokens are revoked.")


@pages("POST /console/suppressions/{id}/lift")
async def lift(call: PageCall, id: str) -> Response:
    back = own_page(call.field("back")) or "/"
    try:
        await call.do(suppressions.delete_suppression, id=id)
    except NotFound:
        return call.done(back, "That suppression had been lifted already.", "warn")
    return call.done(back, "The suppression is lifted.")


async def _what_if(call: PageCall, user_id: str) -> dict[str, Any]:
    name, outcome = call.param("template"), dict[str, Any](predictions=[], error=None, data=None)
    if not name:
        return outcome
    left_out = {*RESERVED, *call.given("tenant")}  # A made-up `tenant` in the data would hide the real one.
    try:
        if call.param("data") and call.param("data_for") == name:
            data = parse_data(call.param("data"))
        else:
            data = await call.runtime.db.read(lambda tx: previews.sample_for(tx, call.runtime, name))
        outcome["data"] = data = {key: value for key, value in data.items() if key not in left_out}
        request = ExplainRequest(user=user_id, template=name, data=data, **call.given("tenant"))
        explanation = await call.ask(notifications.explain, request)
    except Problem as problem:
        return outcome | {"error": problem.detail}
    return outcome | {"predictions": explanation.deliveries}
