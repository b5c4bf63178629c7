"""Audiences: uploading one, how its file was read, and making a draft campaign for it."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from starlette.responses import RedirectResponse, Response

from tidings.api.routes import campaigns
from tidings.console import forms
from tidings.console.drafts import parse_data
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.model.campaigns import NewCampaign
from tidings.model.parsing import convert
from tidings.model.problems import Invalid

pages = Pages()


@pages("GET /console/audiences")
async def list_audiences(call: PageCall) -> Response:
    return call.page("audiences", found=await call.ask(campaigns.list_audiences, call.paging()))


@pages("POST /console/audiences")
async def upload(call: PageCall) -> Response:
    """The page's script posts the same body as the API takes."""
    given = {name: value for name in campaigns.AudienceOptions.__struct_fields__ if (value := call.param(name))}
    options = convert(given, campaigns.AudienceOptions, from_text=True)
    audience = await call.do(campaigns.create_audience, query=options)
    return RedirectResponse(f"/console/audiences/{audience.id}", 303)


@pages("GET /console/audiences/{id}")
async def show(call: PageCall, id: str) -> Response:
    return call.page(
        "audience",
        audience=await call.ask(campaigns.get_audience, id),
        template_names=await call.runtime.db.read(call.runtime.catalog.names),
        form_id=forms.id_for(call),
        typed=await forms.kept(call) or call.given("tenant"),
    )


@pages("POST /console/audiences/{id}")
async def make_draft(call: PageCall, id: str) -> Response:
    try:
        given = {name: call.field(name).strip() or None for name in ("template", "kind", "name", "rate", "tenant")}
        given_too = {"audience": id, "data": parse_data(call.field("data")), **_time(call)}
        campaign = await call.do(campaigns.create_campaign, body=convert(given | given_too, NewCampaign))
    except Invalid as problem:
        form_id = await forms.keep(call, forms.typed(call.form))
        detail = re.sub(r"`send_at(_local)?`", "The start time", problem.detail)
        return call.done(f"/console/audiences/{id}?draft={form_id}", detail, "bad")
    return RedirectResponse(f"/console/campaigns/{campaign.id}", 303)


def _time(call: PageCall) -> dict[str, object]:
    if call.field("zone") != "own":
        return {"send_at": _send_at(call)}
    if not call.field("send_at"):
        raise Invalid("Give a start time, for each recipient to get it then in their own zone.")
    return {"send_at_local": call.field("send_at")}


def _send_at(call: PageCall) -> datetime | None:
    if not (typed := call.field("send_at")):
        return None
    try:
        return datetime.fromisoformat(typed).replace(tzinfo=ZoneInfo(call.runtime.settings.defaults.timezone))
    except ValueError:
        raise Invalid("Write the start time like 2030-01-31T09:00.") from None
