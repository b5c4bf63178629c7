"""How each webhook is doing, and replaying its dead events."""

from urllib.parse import quote

from starlette.responses import Response

from tidings.api.routes import webhooks
from tidings.console.display import counted
from tidings.console.overview import EVERYTHING
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.operations.webhooks import EventReplay

pages = Pages()


@pages("GET /console/webhooks")
async def show(call: PageCall) -> Response:
    return call.page("webhooks", webhooks=(await call.ask(webhooks.list_webhooks, EVERYTHING)).items)


@pages("GET /console/webhooks/{name}")
async def show_dead_events(call: PageCall, name: str) -> Response:
    search = webhooks.DeadEventSearch(cursor=call.paging().cursor)
    return call.page("dead_events", name=name, found=await call.ask(webhooks.list_dead_events, name, search))


@pages("POST /console/webhooks/{name}")
async def replay(call: PageCall, name: str) -> Response:
    id = call.field("id")
    request = EventReplay(ids=[id] if id else None, all=bool(call.field("all")))
    count = (await call.do(webhooks.replay_events, name=name, body=request)).replayed
    path = f"/console/webhooks/{quote(name, safe='')}"
    if not count:
        return call.done(path, "Nothing was replayed. Someone may have done it already.", "warn")
    return call.done(path, f"Replayed {counted(count, 'event')}.")
