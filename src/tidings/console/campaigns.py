"""Campaigns: a draft with its preflight, live progress, and why recipients were not reached."""

from collections import Counter
from datetime import datetime

from msgspec.structs import asdict, replace
from starlette.responses import RedirectResponse, Response

from tidings.api.http.paging import Paging
from tidings.api.routes import campaigns, templates
from tidings.console import stories
from tidings.console.causes import Cause
from tidings.console.dead_letters import cause_of_delivery
from tidings.console.display import counted, in_zone
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.model.campaigns import CampaignView, Counts, NewCampaign, Proof
from tidings.model.ids import parse_id
from tidings.model.problems import NotFound
from tidings.model.statuses import STANDS_FOR, NotificationStatus, Status
from tidings.model.time import to_instant
from tidings.model.views import TemplateView
from tidings.store import Transaction
from tidings.store.queries import search
from tidings.templates import authoring

pages = Pages()

QUICK_CHECK = 100  # A draft opens with a preflight of this many; one of everybody is a click away.
CAUSES_FROM = 200  # The newest deliveries in each status.

_ACTIONS = {
    "start": campaigns.start_campaign,
    "pause": campaigns.pause_campaign,
    "resume": campaigns.resume_campaign,
    "cancel": campaigns.cancel_campaign,
}
_ENDED_FIRST = ("delivered", "sent", "failed", "uncertain", "expired", "cancelled", "skipped", "queued", "scheduled")
_NOT_REACHED: tuple[NotificationStatus, ...] = ("failed", "uncertain", "expired", "skipped")


@pages("GET /console/campaigns")
async def list_campaigns(call: PageCall) -> Response:
    found = await call.ask(campaigns.list_campaigns, campaigns.CampaignSearch(cursor=call.paging().cursor))
    return call.page(
        "campaigns",
        found=found,
        progress={each.id: progress_of(each.counts) for each in found.items},
        audiences=await call.ask(campaigns.list_audiences, Paging(limit=5)),
    )


@pages("GET /console/campaigns/{id}")
async def show(call: PageCall, id: str) -> Response:
    campaign, preflight, newer = await call.ask(campaigns.get_campaign, id), None, None
    if campaign.status == "draft":
        options = campaigns.PreflightOptions(None if call.param("check") == "all" else QUICK_CHECK)
        preflight = await call.ask(campaigns.preflight_campaign, id, options)
        newer = await _newer_template(call, campaign)
    return call.page(
        "campaign",
        campaign=campaign,
        is_for_later=_is_for_later(call, campaign),
        local_time=_local_time(campaign),
        progress=progress_of(campaign.counts),
        causes=await call.runtime.db.read(lambda tx: _causes(tx, campaign), "bulk"),
        causes_from=CAUSES_FROM,
        preflight=preflight,
        newer=newer,
        test=await stories.of_test(call),
    )


@pages("GET /console/campaigns/{id}/results")
async def download_results(call: PageCall, id: str) -> Response:
    return await call.ask(campaigns.download_campaign_results, id)


@pages("POST /console/campaigns/{id}/test")
async def send_test(call: PageCall, id: str) -> Response:
    proof = Proof({call.field("channel"): call.field("address")})
    sent = await call.do(campaigns.send_campaign_test, id=id, body=proof)
    return RedirectResponse(f"/console/campaigns/{id}?test={sent.id}", 303)


@pages("POST /console/campaigns/{id}/renew")
async def renew(call: PageCall, id: str) -> Response:
    """A new draft takes this one's place, so that a Start from an older page cannot send what nobody has seen."""
    old = await call.ask(campaigns.get_campaign, id)
    if old.status != "draft" or not (newer := await _newer_template(call, old)):
        cause = "it has the template's current version" if old.status == "draft" else f"the campaign is {old.status}"
        return call.done(f"/console/campaigns/{id}", f"Nothing was done, since {cause}.", "warn")
    before = await call.runtime.db.read(lambda tx: authoring.get_version(tx, old.template, old.template_version))
    every_channel = before.document.channels.keys() & call.runtime.settings.channels.keys()
    request = NewCampaign(
        audience=old.audience,
        template=old.template,
        kind=None if newer.kind else old.kind,
        name=old.name,
        data=old.data,
        channels=None if every_channel == set(old.channels) else old.channels,
        send_at=old.send_at if _is_for_later(call, old) else None,
        send_at_local=old.send_at_local,
        rate=old.rate,
        tenant=old.tenant,
    )
    new = await call.do(campaigns.create_campaign, body=request)
    await call.do(campaigns.cancel_campaign, id=id)
    news = f"This draft has version {new.template_version}. The one with version {old.template_version} is cancelled."
    return call.done(f"/console/campaigns/{new.id}", news)


@pages("POST /console/campaigns/{id}/{action}")
async def act(call: PageCall, id: str, action: str) -> Response:
    if action not in _ACTIONS:
        raise NotFound("There is no such page.")
    path, campaign = f"/console/campaigns/{id}", await call.ask(campaigns.get_campaign, id)
    if call.field("for_later") and campaign.status == "draft" and not _is_for_later(call, campaign):
        return call.done(path, "It was not started, since its start time has passed. Start now sends at once.", "warn")
    campaign = await call.do(_ACTIONS[action], id=id)
    if not call.changed:
        status = "still a draft" if campaign.status == "draft" else f"{campaign.status} already"
        return call.done(path, f"Nothing was done, since the campaign is {status}.", "warn")
    return call.done(path, _news(call, campaign, action))


def _news(call: PageCall, campaign: CampaignView, action: str) -> str:
    if campaign.send_at_local and action == "start":
        return f"Each recipient will get it at {_local_time(campaign)}."
    if campaign.status == "scheduled" and campaign.send_at:
        return f"The campaign will start at {in_zone(campaign.send_at, call.runtime.settings.defaults.timezone)}."
    if campaign.status == "running":
        return "The campaign has started." if action == "start" else "The campaign is going again."
    left = campaign.counts.sent + campaign.counts.delivered
    return f"The campaign is {campaign.status}." + f" It had reached {counted(left, 'recipient')}." * bool(left)


def _local_time(campaign: CampaignView) -> str | None:
    local = campaign.send_at_local
    return local and f"{datetime.fromisoformat(local):%d %b %Y, %H:%M} in their own time zone".removeprefix("0")


def _is_for_later(call: PageCall, campaign: CampaignView) -> bool:
    return campaign.send_at is not None and to_instant(campaign.send_at) > call.runtime.clock.now()


async def _newer_template(call: PageCall, campaign: CampaignView) -> TemplateView | None:
    try:
        current = await call.ask(templates.get_template, campaign.template)
    except NotFound:
        return None
    return current if current.version != campaign.template_version else None


def _causes(tx: Transaction, campaign: CampaignView) -> list[tuple[tuple[Status, Cause], int]]:
    """The commonest, failures first. The campaign's own span of time keeps the search short."""
    filters = search.Filters(
        campaign=parse_id("cmp", campaign.id),
        since=to_instant(campaign.started_at or campaign.created_at),
        until=to_instant(campaign.ended_at) + 1 if campaign.ended_at else None,
    )
    causes = []
    for ending in (each for each in _NOT_REACHED if getattr(campaign.counts, each)):
        for status in sorted(STANDS_FOR[ending]):
            wanted = replace(filters, delivery_status=status)
            ended = search.ended(tx, wanted, beyond=None, limit=CAUSES_FROM, newest_first=True)
            causes += Counter((each.status, cause_of_delivery(each)) for each in ended).most_common(5)
    return causes


def progress_of(totals: Counts) -> list[tuple[str, int, int]]:
    """The bar's parts: each status that recipients have, how many come before it, and how many have it."""
    counts, parts, before = asdict(totals), [], 0
    for status in filter(counts.get, _ENDED_FIRST):
        parts.append((status, before, counts[status]))
        before += counts[status]
    return parts
