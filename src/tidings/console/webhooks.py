"""How each webhook is doing, and replaying its dead events."""

from urllib.parse import quote

from starlette.responses import Response

from tidings.api import webhooks
from tidings.console.display import counted
from tidings.console.overview import EVERYTHING
from tidings.console.routing import Pages
from tidings.console.visit import Visit
from tidings.pipeline.operating.webhooks import EventReplay

pages = Pages()


@pages("GET /console/webhooks")
async def show(visit: Visit) -> Response:
    return visit.page("webhooks", webhooks=(await visit.ask(webhooks.list_webhooks, EVERYTHING)).items)


@pages("GET /console/webhooks/{name}")
async def show_dead_events(visit: Visit, name: str) -> Response:
    search = webhooks.DeadEventSearch(cursor=visit.paging().cursor)
    return visit.page("dead_events", name=name, found=await visit.ask(webhooks.list_dead_events, name, search))


@pages("POST /console/webhooks/{name}")
async def replay(visit: Visit, name: str) -> Response:
    id = visit.field("id")
    request = EventReplay(ids=[id] if id else None, all=bool(visit.field("all")))
    count = (await visit.do(webhooks.replay_events, name=name, body=request)).replayed
    path = f"/console/webhooks/{quote(name, safe='')}"
    if not count:
        return visit.done(path, "Nothing was replayed. Someone may have done it already.", "warn")
    return visit.done(path, f"Replayed {counted(count, 'event')}.")
