"""Users: who they are, what they want, and what a send to them would do."""

from typing import Any
from urllib.parse import quote

from starlette.responses import Response

from tidings.api import me, notifications, suppressions, users
from tidings.console import stories
from tidings.console.drafts import parse_data
from tidings.console.overview import EVERYTHING
from tidings.console.routing import Pages
from tidings.console.visit import Visit, own_page
from tidings.model.problems import NotFound, Problem
from tidings.pipeline.recipients import profiles
from tidings.pipeline.recipients.switches import switches
from tidings.pipeline.routing.explaining import ExplainRequest
from tidings.pipeline.writing import previews
from tidings.rendering import RESERVED

pages = Pages()

RECENT = 15


@pages("GET /console/users")
async def list_users(visit: Visit) -> Response:
    query = users.UserSearch(cursor=visit.paging().cursor)
    return visit.page("users", found=await visit.ask(users.list_users, query))


@pages("GET /console/users/{id}")
async def show(visit: Visit, id: str) -> Response:
    core = visit.core
    return visit.page(
        "user",
        user=await visit.ask(users.get_user, id),
        devices=(await visit.ask(users.list_devices, id, EVERYTHING)).items,
        history=(await visit.ask(users.get_preferences, id)).history,
        table=await core.db.read(lambda tx: switches(tx, core, profiles.get_user(tx, id))),
        recent=await stories.find(visit, notifications.Search(user=id, limit=RECENT)),
        template_names=await core.db.read(core.catalog.names),
        **await _what_if(visit, id),
    )


@pages("POST /console/users/{id}/revoke")
async def revoke_tokens(visit: Visit, id: str) -> Response:
    await visit.do(me.revoke_user_tokens, id=id)
    return visit.done(f"/console/users/{quote(id, safe='')}", "The user's tokens are revoked.")


@pages("POST /console/suppressions/{id}/lift")
async def lift(visit: Visit, id: str) -> Response:
    back = own_page(visit.field("back")) or "/"
    try:
        await visit.do(suppressions.delete_suppression, id=id)
    except NotFound:
        return visit.done(back, "That suppression had been lifted already.", "warn")
    return visit.done(back, "The suppression is lifted.")


async def _what_if(visit: Visit, user_id: str) -> dict[str, Any]:
    name, outcome = visit.param("template"), dict[str, Any](predictions=[], error=None, data=None)
    if not name:
        return outcome
    try:
        if visit.param("data") and visit.param("data_for") == name:
            data = parse_data(visit.param("data"))
        else:
            data = await visit.core.db.read(lambda tx: previews.sample_for(tx, visit.core, name))
        outcome["data"] = data = {key: value for key, value in data.items() if key not in RESERVED}
        explanation = await visit.ask(notifications.explain, ExplainRequest(user=user_id, template=name, data=data))
    except Problem as problem:
        return outcome | {"error": problem.detail}
    return outcome | {"predictions": explanation.deliveries}
