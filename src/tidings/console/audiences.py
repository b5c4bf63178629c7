"""Audiences: uploading one, how its file was read, and making a draft campaign for it."""

from datetime import datetime
from zoneinfo import ZoneInfo

from starlette.responses import RedirectResponse, Response

from tidings.api import campaigns
from tidings.console import forms
from tidings.console.drafts import parse_data
from tidings.console.routing import Pages
from tidings.console.visit import Visit
from tidings.model.campaigns import NewCampaign
from tidings.model.parsing import convert
from tidings.model.problems import Invalid

pages = Pages()


@pages("GET /console/audiences")
async def list_audiences(visit: Visit) -> Response:
    return visit.page("audiences", found=await visit.ask(campaigns.list_audiences, visit.paging()))


@pages("POST /console/audiences")
async def upload(visit: Visit) -> Response:
    """The page's script posts the same body as the API takes."""
    given = {name: value for name in campaigns.AudienceOptions.__struct_fields__ if (value := visit.param(name))}
    options = convert(given, campaigns.AudienceOptions, from_text=True)
    audience = await visit.do(campaigns.create_audience, query=options)
    return RedirectResponse(f"/console/audiences/{audience.id}", 303)


@pages("GET /console/audiences/{id}")
async def show(visit: Visit, id: str) -> Response:
    return visit.page(
        "audience",
        audience=await visit.ask(campaigns.get_audience, id),
        template_names=await visit.core.db.read(visit.core.catalog.names),
        form_id=forms.id_for(visit),
        typed=await forms.kept(visit),
    )


@pages("POST /console/audiences/{id}")
async def make_draft(visit: Visit, id: str) -> Response:
    try:
        given = {name: visit.field(name).strip() or None for name in ("template", "kind", "name", "rate")}
        given_too = {"audience": id, "data": parse_data(visit.field("data")), "send_at": _send_at(visit)}
        campaign = await visit.do(campaigns.create_campaign, body=convert(given | given_too, NewCampaign))
    except Invalid as problem:
        form_id = await forms.keep(visit, forms.typed(visit.form))
        detail = problem.detail.replace("`send_at`", "The start time")
        return visit.done(f"/console/audiences/{id}?draft={form_id}", detail, "bad")
    return RedirectResponse(f"/console/campaigns/{campaign.id}", 303)


def _send_at(visit: Visit) -> datetime | None:
    if not (typed := visit.field("send_at")):
        return None
    try:
        return datetime.fromisoformat(typed).replace(tzinfo=ZoneInfo(visit.core.settings.defaults.timezone))
    except ValueError:
        raise Invalid("Write the start time like 2030-01-31T09:00.") from None
