"""Campaigns: from a file to an audience, a draft with its preflight, and live progress."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from msgspec.structs import asdict
from starlette.responses import RedirectResponse, Response

from tidings.api import campaigns
from tidings.api.paging import Paging
from tidings.console.drafts import parse_data
from tidings.console.routing import Pages
from tidings.console.visit import Flash, Visit
from tidings.model.campaigns import CampaignView, NewCampaign, Proof
from tidings.model.parsing import convert
from tidings.model.problems import Invalid, NotFound, Problem

pages = Pages()

QUICK_CHECK = 100  # A draft opens with a preflight of this many; one of everybody is a click away.

_ACTIONS = {
    "start": (campaigns.start_campaign, "The campaign has started."),
    "pause": (campaigns.pause_campaign, "The campaign is paused, with what it had queued already."),
    "resume": (campaigns.resume_campaign, "The campaign is going again."),
    "cancel": (campaigns.cancel_campaign, "The campaign is cancelled."),
}
_ENDED_FIRST = ("delivered", "sent", "failed", "uncertain", "expired", "cancelled", "skipped", "queued", "scheduled")


@pages("GET /console/campaigns")
async def list_campaigns(visit: Visit) -> Response:
    found = await visit.ask(campaigns.list_campaigns, campaigns.CampaignSearch(cursor=visit.paging().cursor))
    return visit.page(
        "campaigns",
        found=found,
        progress={each.id: _progress(each) for each in found.items},
        audiences=(await visit.ask(campaigns.list_audiences, Paging(limit=5))).items,
    )


@pages("POST /console/audiences")
async def upload(visit: Visit) -> Response:
    """The page's script posts the same body as the API takes."""
    given = {name: value for name in campaigns.AudienceOptions.__struct_fields__ if (value := visit.param(name))}
    options = convert(given, campaigns.AudienceOptions, from_text=True)
    audience = await visit.do(campaigns.create_audience, query=options)
    return RedirectResponse(f"/console/audiences/{audience.id}", 303)


@pages("GET /console/audiences/{id}")
async def show_audience(visit: Visit, id: str) -> Response:
    return await _audience_page(visit, id)


@pages("POST /console/audiences/{id}")
async def create(visit: Visit, id: str) -> Response:
    try:
        given = {name: visit.field(name).strip() or None for name in ("template", "kind", "name", "rate")}
        given_too = {"audience": id, "data": parse_data(visit.field("data")), "send_at": _send_at(visit)}
        campaign = await visit.do(campaigns.create_campaign, body=convert(given | given_too, NewCampaign))
    except Problem as problem:
        return await _audience_page(visit, id, status=problem.status, flash=Flash("bad", problem.detail))
    return RedirectResponse(f"/console/campaigns/{campaign.id}", 303)


@pages("GET /console/campaigns/{id}")
async def show(visit: Visit, id: str) -> Response:
    campaign, preflight = await visit.ask(campaigns.get_campaign, id), None
    if campaign.status == "draft":
        options = campaigns.PreflightOptions(None if visit.param("check") == "all" else QUICK_CHECK)
        preflight = await visit.ask(campaigns.preflight_campaign, id, options)
    return visit.page("campaign", campaign=campaign, progress=_progress(campaign), preflight=preflight)


@pages("GET /console/campaigns/{id}/results")
async def download_results(visit: Visit, id: str) -> Response:
    return await visit.ask(campaigns.download_campaign_results, id)


@pages("POST /console/campaigns/{id}/test")
async def send_test(visit: Visit, id: str) -> Response:
    proof = Proof({visit.field("channel"): visit.field("address")})
    try:
        await visit.do(campaigns.send_campaign_test, id=id, body=proof)
    except Invalid as problem:
        return visit.done(f"/console/campaigns/{id}", problem.detail, "bad")
    return visit.done(f"/console/campaigns/{id}", "The test is on its way.")


@pages("POST /console/campaigns/{id}/{action}")
async def act(visit: Visit, id: str, action: str) -> Response:
    if action not in _ACTIONS:
        raise NotFound("There is no such page.")
    handler, news = _ACTIONS[action]
    campaign = await visit.do(handler, id=id)
    return visit.done(f"/console/campaigns/{id}", "It is scheduled." if campaign.status == "scheduled" else news)


async def _audience_page(visit: Visit, id: str, **values: Any) -> Response:
    audience = await visit.ask(campaigns.get_audience, id)
    names = await visit.core.db.read(visit.core.catalog.names)
    return visit.page("audience", audience=audience, template_names=names, **values)


def _send_at(visit: Visit) -> datetime | None:
    if not (typed := visit.field("send_at")):
        return None
    try:
        return datetime.fromisoformat(typed).replace(tzinfo=ZoneInfo(visit.core.settings.defaults.timezone))
    except ValueError:
        raise Invalid("Write the time to send at like 2030-01-31T09:00.") from None


def _progress(campaign: CampaignView) -> list[tuple[str, int, int]]:
    """The bar's parts: each status that recipients have, how many come before it, and how many have it."""
    counts, parts, before = asdict(campaign.counts), [], 0
    for status in filter(counts.get, _ENDED_FIRST):
        parts.append((status, before, counts[status]))
        before += counts[status]
    return parts
