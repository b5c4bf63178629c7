"""The front page: traffic, alerts, lanes and providers."""

from starlette.responses import RedirectResponse, Response

from tidings.api.http.paging import Paging
from tidings.api.routes import operating
from tidings.console import charts
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.pipeline.ledger import traffic

pages = Pages()

EVERYTHING = Paging(limit=1000)


@pages("GET /")
async def show(call: PageCall) -> Response:
    if not call.may("list_lanes"):
        return RedirectResponse("/console/notifications", 303)
    return call.page(
        "overview",
        lanes=(await call.ask(operating.list_lanes, EVERYTHING)).items,
        providers=(await call.ask(operating.list_providers, EVERYTHING)).items,
        alerts=(await call.ask(operating.list_alerts, EVERYTHING)).items,
        charts=charts.last_hour(await call.runtime.db.read(traffic.last_hour)),
    )


@pages("POST /console/lanes/{channel}/{priority}")
async def switch_lane(call: PageCall, channel: str, priority: str) -> Response:
    handler = operating.pause_lane if call.field("action") == "pause" else operating.resume_lane
    lane = await call.do(handler, channel=channel, priority=priority)
    effect = "It still accepts messages, and holds them."
    return _switched(call, f"The {priority} lane of {channel}", lane.paused, effect)


@pages("POST /console/providers/{name}")
async def switch_provider(call: PageCall, name: str) -> Response:
    handler = operating.pause_provider if call.field("action") == "pause" else operating.resume_provider
    provider = await call.do(handler, name=name)
    effect = "Its channels use their other providers, or wait."
    return _switched(call, f"The provider {name}", provider.paused, effect)


def _switched(call: PageCall, subject: str, paused: bool, effect_of_pause: str) -> Response:
    if not call.changed:
        return call.done("/", f"{subject} was {'paused already' if paused else 'not paused'}.", "warn")
    return call.done("/", f"{subject} is paused. {effect_of_pause}" if paused else f"{subject} is no longer paused.")
