"""The front page: traffic, alerts, lanes and providers."""

from starlette.responses import RedirectResponse, Response

from tidings.api import operating
from tidings.api.paging import Paging
from tidings.console import charts
from tidings.console.routing import Pages
from tidings.console.visit import Visit
from tidings.pipeline.recording import traffic

pages = Pages()

EVERYTHING = Paging(limit=1000)


@pages("GET /")
async def show(visit: Visit) -> Response:
    if not visit.may("list_lanes"):
        return RedirectResponse("/console/notifications", 303)
    return visit.page(
        "overview",
        lanes=(await visit.ask(operating.list_lanes, EVERYTHING)).items,
        providers=(await visit.ask(operating.list_providers, EVERYTHING)).items,
        alerts=(await visit.ask(operating.list_alerts, EVERYTHING)).items,
        charts=charts.last_hour(await visit.core.db.read(traffic.last_hour)),
    )


@pages("POST /console/lanes/{channel}/{priority}")
async def switch_lane(visit: Visit, channel: str, priority: str) -> Response:
    handler = operating.pause_lane if visit.field("action") == "pause" else operating.resume_lane
    lane = await visit.do(handler, channel=channel, priority=priority)
    effect = "It still accepts messages, and holds them."
    return _switched(visit, f"The {priority} lane of {channel}", lane.paused, effect)


@pages("POST /console/providers/{name}")
async def switch_provider(visit: Visit, name: str) -> Response:
    handler = operating.pause_provider if visit.field("action") == "pause" else operating.resume_provider
    provider = await visit.do(handler, name=name)
    effect = "Its channels use their other providers, or wait."
    return _switched(visit, f"The provider {name}", provider.paused, effect)


def _switched(visit: Visit, subject: str, paused: bool, effect_of_pause: str) -> Response:
    if not visit.changed:
        return visit.done("/", f"{subject} was {'paused already' if paused else 'not paused'}.", "warn")
    return visit.done("/", f"{subject} is paused. {effect_of_pause}" if paused else f"{subject} is no longer paused.")
